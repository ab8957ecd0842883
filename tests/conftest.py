import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Test files run side by side, and a thread that spins while it waits would starve the others.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
# The user's own server, cluster and workspace are none of the tests' business.
for name in "MLFLOW_TRACKING_URI", "A3NET_ADDRESS", "A3NET_WORKSPACE", "A3NET_WEBQA_MD5":
    os.environ.pop(name, None)
os.environ["A3NET_MIRROR"] = "http://127.0.0.1:9"  # no test may reach a real download address

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

LONG_FIXTURES = {"local_ray", "real_data", "page"}
LONG_PLACES = {"end_to_end", "cluster", "tracking", "web", "gpu", "test_released_formats.py"}


def pytest_itemcollected(item):
    places = item.path.relative_to(Path(__file__).parent).parts
    if LONG_FIXTURES & set(item.fixturenames) or LONG_PLACES & set(places):
        item.add_marker("long")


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


@pytest.fixture(scope="session")
def sample_dataset(tmp_path_factory):
    """The built-in sample with 200, 40 and 60 questions, named "sample". Shared: only read it."""
    from pipeline.data.preprocess.stage import preprocess
    from pipeline.data.synthetic.sample import write_sample
    from pipeline.storage import Location

    folder = tmp_path_factory.mktemp("sample")
    write_sample(folder / "sample", questions=200)
    return preprocess(Location(folder / "workspace"), folder / "sample")


@pytest.fixture
def sample_workspace(sample_dataset, tmp_path):
    """The path of a fresh workspace that holds a copy of `sample_dataset`."""
    import shutil

    shutil.copytree(sample_dataset.location.local.parent, tmp_path / "workspace" / "data")
    return tmp_path / "workspace"
