"""A Ray that is slow to start, and one that the caller has started."""

import importlib.util
import os
import socket
from unittest.mock import patch

import pytest
import ray

from a3net.errors import InputError
from pipeline.cluster.private import environment, private_ray
from pipeline.cluster.resources import plan
from pipeline.cluster.session import ray_session
from pipeline.storage import Location

TIMEOUT = Exception("The current node timed out during startup.")


def test_a_start_that_keeps_timing_out_is_explained():
    with patch("ray.init", side_effect=TIMEOUT), pytest.raises(InputError, match="too busy"):
        private_ray().__enter__()


@pytest.fixture(scope="module")
def callers_ray():
    """Private, but no session knows of it. It has a GPU, and started at the second try."""
    start, failures = ray.init, [TIMEOUT]

    def slow(*arguments, **keywords):
        if failures:
            raise failures.pop()
        return start(*arguments, **keywords, num_gpus=1)

    with patch("ray.init", slow), private_ray(), environment({"A3NET_PRIVATE_RAY": None}):
        yield


@pytest.mark.usefixtures("callers_ray")
def test_a_gpu_that_this_torch_cannot_use_is_not_chosen(tmp_path):
    with ray_session(Location(tmp_path)), patch("pipeline.cluster.resources.cuda_problem") as check:
        check.return_value = "PyTorch is a CPU build."
        assert plan("auto", workers=1).device == "cpu"


@pytest.mark.usefixtures("callers_ray")
def test_an_address_must_be_that_of_the_callers_ray(tmp_path):
    port = ray.get_runtime_context().gcs_address.rpartition(":")[2]
    with ray_session(Location(tmp_path), f"localhost:{port}"):
        pass
    with socket.create_server(("127.0.0.1", 0)) as other:
        session = ray_session(Location(tmp_path), f"127.0.0.1:{other.getsockname()[1]}")
        with pytest.raises(InputError, match="asks for another"):
            session.__enter__()
    assert ray.is_initialized()


@pytest.mark.usefixtures("callers_ray")
def test_the_callers_other_nodes_must_have_the_code_and_the_workspace(tmp_path):
    def enter(patched, stand_in):
        nodes = [ray.get_runtime_context().get_node_id()]
        with (
            patch("pipeline.cluster.sharing._other_nodes", return_value=nodes),
            patch(f"pipeline.cluster.sharing.{patched}", stand_in),
        ):
            ray_session(Location(tmp_path)).__enter__()

    driver, find_spec = os.getpid(), importlib.util.find_spec
    with pytest.raises(InputError, match="version"):
        enter("find_spec", lambda name: find_spec(name) if os.getpid() == driver else None)
    with pytest.raises(InputError, match="not see"):
        enter("_blind_node", lambda path: "10.0.0.2")
