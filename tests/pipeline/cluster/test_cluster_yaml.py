"""cluster.yaml passes Ray's validation, and avoids the defaults that validation lets through."""

import re
import shlex
import shutil
import subprocess

import botocore.session
import pytest
import yaml
from botocore.validate import validate_parameters
from moto.ec2.models.instance_types import INSTANCE_TYPES
from ray.autoscaler._private.util import prepare_config, validate_config

from pipeline.cluster.nodes import Node, startable
from pipeline.cluster.resources import Placement, fit
from tests.hosts import PROJECT


@pytest.fixture(scope="module")
def config():
    """With Ray's defaults filled in, as `ray up` sees it."""
    return prepare_config(yaml.safe_load((PROJECT / "cluster.yaml").read_text()))


@pytest.fixture(params=["head", "gpu_worker"])
def machine(request, config):
    return config["available_node_types"][request.param]["node_config"]


def test_ray_accepts_it(config):
    validate_config(config)
    assert set(config["available_node_types"]) == {"head", "gpu_worker"}


def test_machines_are_valid_requests_to_ec2(machine):
    request = botocore.session.Session().get_service_model("ec2").operation_model("RunInstances")
    validate_parameters(machine | {"MinCount": 1, "MaxCount": 1}, request.input_shape)
    assert machine["InstanceType"] in INSTANCE_TYPES


def test_machines_avoid_rays_old_image_open_group_and_missing_role(machine, tmp_path):
    assert machine["ImageId"].startswith("ami-")
    assert machine["SecurityGroupIds"]
    prepare = f"{shlex.quote(str(PROJECT))}/examples/prepare_aws.sh region bucket 203.0.113.7"
    calls = on_a_node(f"{prepare} && echo prepared", tmp_path, aws='echo "$@"').splitlines()
    profile = machine["IamInstanceProfile"]["Name"]
    assert f"iam create-instance-profile --instance-profile-name {profile}" in calls
    assert calls[-1] == "prepared"


def test_workers_are_spot_gpus_from_zero_and_the_head_is_neither(config):
    head, worker = (config["available_node_types"][name] for name in ("head", "gpu_worker"))
    assert "InstanceMarketOptions" not in head["node_config"]
    assert head["resources"] == {"CPU": 0}
    assert worker["node_config"]["InstanceMarketOptions"]["MarketType"] == "spot"
    assert worker["min_workers"] == 0
    assert config["provider"]["cache_stopped_nodes"] is False
    hardware = INSTANCE_TYPES[worker["node_config"]["InstanceType"]]
    assert worker["resources"] == {
        "CPU": hardware["VCpuInfo"]["DefaultVCpus"],
        "GPU": hardware["GpuInfo"]["Gpus"][0]["Count"],
    }
    assert fit([Node(0, 0), *startable(config, [])], "auto", 1, 99) == Placement("cuda", 4, 1, 4)


def test_the_dashboard_is_on_loopback_and_wants_a_token(config):
    start = " ".join(config["head_start_ray_commands"])
    assert re.findall(r"--dashboard-host=(\S+)", start) == ["127.0.0.1"]
    assert config["auth_mode"] == "token"


@pytest.mark.parametrize("role", ["head", "worker"])
def test_every_node_installs_the_project_pinned_and_nothing_else(config, role):
    (install,) = [line for line in config[f"{role}_setup_commands"] if "pip install" in line]
    assert install.endswith("-c constraints.txt '.[aws]'")
    pins = (PROJECT / "constraints.txt").read_text()
    assert "://" not in pins, "a node cannot reach a path on the machine that froze the versions"
    for package in ("ray", "torch", "boto3"):
        assert re.search(rf"^{package}==[\d.]+$", pins, re.MULTILINE), package


def test_mounted_files_exist(config):
    assert [path for path in config["file_mounts"].values() if not (PROJECT / path).exists()] == []


def on_a_node(command, folder, **programs):
    """What `command` prints in a shell where each of `programs` is the script given."""
    for name, script in programs.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    env = {"PATH": f"{folder}:/usr/bin:/bin", "LD_LIBRARY_PATH": "/usr/local/cuda/lib64"}
    return subprocess.run(["bash", "-c", command], env=env, capture_output=True, text=True).stdout


@pytest.mark.parametrize("role", ["head", "worker"])
def test_ray_starts_without_the_images_library_path(config, role, tmp_path):
    start = config[f"{role}_start_ray_commands"][-1]
    assert on_a_node(start, tmp_path, ray='echo "$1 ${LD_LIBRARY_PATH-unset}"') == "start unset\n"


@pytest.mark.skipif(not shutil.which("gcc", path="/usr/bin"), reason="needs gcc")
@pytest.mark.parametrize("missing", [None, "compiler", "headers", "venv"])
def test_set_up_installs_what_triton_needs_unless_it_is_there(config, missing, tmp_path):
    if missing != "headers":
        (tmp_path / "Python.h").touch()
    programs = {
        "sudo": 'echo "$@"',
        "python3": f"exit {int(missing == 'venv')}",
        "python3-config": f"echo -I{tmp_path}",
        **({"gcc": "exit 127"} if missing == "compiler" else {}),
    }
    installed = on_a_node(config["worker_setup_commands"][0], tmp_path, **programs).split()
    wanted = {"gcc", "libc6-dev", "python3-dev", "python3-venv"}
    assert wanted <= set(installed) if missing else installed == []
