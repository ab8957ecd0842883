import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data, which the project may not ship."""
    folder = os.environ.get("A3NET_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set A3NET_TEST_DATA to the folder of real data")
    return Path(folder).resolve()


@pytest.fixture(scope="module")
def local_ray(tmp_path_factory):
    """A private Ray, shared by a module's tests. Sessions opened inside it join it."""
    from pipeline.cluster.session import ray_session
    from pipeline.storage import Location

    with ray_session(Location(tmp_path_factory.mktemp("ray"))):
        yield
