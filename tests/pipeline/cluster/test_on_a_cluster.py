"""A real autoscaling cluster with logical GPUs: a CPU head, and workers scaled to zero."""

import json
import shutil
from collections import Counter

import pytest

from tests.hosts import HOME, PROJECT, Host, needs_hosts, wait_until

pytestmark = needs_hosts

HEAD_ID = "f" * 51 + "00000"
AUTOSCALER = {
    "cluster_name": "test",
    "max_workers": 2,
    "idle_timeout_minutes": 10,
    "provider": {
        "type": "external",
        "module": "provider.Provider",
        "use_node_id_as_ip": True,
        "disable_node_updaters": True,
        "disable_launch_config_check": True,
        "launch_multiple": True,
        "head_node_id": HEAD_ID,
    },
    "head_node_type": "ray.head.default",
    "available_node_types": {
        "ray.head.default": {"resources": {"CPU": 1}, "node_config": {}, "max_workers": 0},
        "gpu": {"resources": {"CPU": 1, "GPU": 1}, "node_config": {}, "max_workers": 2},
    },
    "auth": {},
    "file_mounts": {},
    "cluster_synced_files": [],
    "initialization_commands": [],
    "setup_commands": [],
    "head_setup_commands": [],
    "worker_setup_commands": [],
    "upscaling_speed": 1,
    "docker": {},
    "head_start_ray_commands": [],
    "worker_start_ray_commands": [],
}
# Ray's stand-in for a cloud, which refuses as Ray's AWS provider does while a file exists.
PROVIDER = """
import os
from ray.autoscaler._private.fake_multi_node.node_provider import FakeMultiNodeProvider
from ray.autoscaler.node_launch_exception import NodeLaunchException

class Provider(FakeMultiNodeProvider):
    def create_node_with_resources_and_labels(self, *request):
        if os.path.exists(os.path.expanduser("~/no-quota")):
            raise NodeLaunchException("MaxSpotInstanceCountExceeded", "Too many.", None)
        super().create_node_with_resources_and_labels(*request)
"""
PLANNER = """
import json, ray
from a3net.errors import InputError
from pipeline.cluster.resources import plan
from pipeline.cluster.session import ray_session
from pipeline.storage import Location

def on_head():
    here = ray.get_runtime_context().get_node_id()
    node = next(node for node in ray.nodes() if node["NodeID"] == here)
    return "node:__internal_head__" in node["Resources"]

with ray_session(Location("s3://never-opened"), "auto"):
    found = {"gpus_at_first": ray.cluster_resources().get("GPU", 0)}
    placement = plan("auto", workers=1, trials=5)
    try:
        plan("auto", workers=3)
    except InputError as error:
        found["refusal"] = str(error)
with ray_session(Location("shared"), "auto"):
    trial = ray.remote(num_cpus=placement.cpus, num_gpus=placement.gpus)(on_head)
    found["on_head"] = ray.get(trial.remote())
print(json.dumps(found | vars(placement)), file=open("found.json", "w"), flush=True)
"""
# The driver alone gets a disk of its own at the path `work`.
OWN_DISK = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none work && exec "$@"', "-"]
OPEN_SESSION = """
import sys
from a3net.errors import InputError
from pipeline.cluster.session import ray_session
from pipeline.storage import Location
try:
    with ray_session(Location("work"), sys.argv[1]):
        pass
except InputError as error:
    print(error)
"""
COMMANDS = """
import sys
from jobs.cli import main
for command in sys.argv[1:]:
    sys.argv[1:] = command.split()
    try:
        main()
    except SystemExit as end:
        print(end.code)
"""


@pytest.fixture(scope="module")
def head(tmp_path_factory):
    with Host(tmp_path_factory.mktemp("cluster") / "head", {"RAY_AUTH_TOKEN": "a" * 64}) as host:
        (host.home / "ray_bootstrap_config.yaml").write_text(json.dumps(AUTOSCALER))
        (host.home / "provider.py").write_text(PROVIDER)
        host.run(
            *("ray", "start", "--head", "--num-cpus=1", "--object-store-memory=100000000"),
            "--autoscaling-config=~/ray_bootstrap_config.yaml",
            env={
                "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
                "PYTHONPATH": f"{PROJECT}:{HOME}",
                "RAY_FAKE_CLUSTER": "1",
                "RAY_enable_autoscaler_v2": "1",
                "RAY_CLOUD_INSTANCE_ID": HEAD_ID,
                "RAY_OVERRIDE_NODE_ID_FOR_TESTING": HEAD_ID,
                "AUTOSCALER_UPDATE_INTERVAL_S": "1",
                "RAY_worker_niceness": "0",
            },
        )
        yield host


def test_auto_counts_gpus_that_are_yet_to_start_and_spares_the_head(head):
    no_quota, result = head.home / "no-quota", head.home / "found.json"
    no_quota.touch()
    log = head.start("python", "-c", PLANNER)
    refusal = "could not start a gpu node, and keeps trying: Node Launch Exception (MaxSpotInstance"
    wait_until(lambda: refusal in log.read_text(), "the cause of the refusal", 120)
    assert log.read_text().count(refusal) == 1
    no_quota.unlink()
    found = json.loads(wait_until(lambda: result.exists() and result.read_text(), "a node", 120))
    assert found["gpus_at_first"] == 0
    assert (found["device"], found["gpus"], found["concurrent"]) == ("cuda", 1, 2)
    assert found["on_head"] is False
    assert "the cluster has 2 at its largest" in found["refusal"]
    assert "Waiting for the autoscaler: there is room for 0 of 2 workers" in log.read_text()
    assert f"to check that it shares {HOME}/shared" in log.read_text()


@pytest.mark.slow  # the kernels compile afresh in the uploaded code
def test_doctor_starts_workers_and_names_each_nodes_problems(head):
    (head.home / "work").mkdir(exist_ok=True)
    command = ["a3net-pipeline", "doctor", "--address", "auto", "--workspace", "work", "--json"]
    result = head.run(*OWN_DISK, *command, check=False)
    assert result.returncode == 1, result.stderr
    found = Counter((row["check"], row["ok"]) for row in json.loads(result.stdout)["checks"])
    assert found == {
        ("start", True): 1,
        **{(check, True): 3 for check in ("versions", "all-reduce")},
        ("kernels", True): 1,
        ("card", True): 1,
        ("card", False): 2,
        ("workspace", False): 3,
    }, result.stdout
    for message in "Yet Ray counts 1", "gloo between 3 workers", "does not see the driver's":
        assert message in result.stdout


def test_a_folder_that_other_nodes_do_not_see_is_refused(head):
    (head.home / "work").mkdir(exist_ok=True)
    result = head.run(*OWN_DISK, "python", "-c", OPEN_SESSION, "auto")
    assert f"{HOME}/work is a folder that other nodes of the cluster do not see" in result.stdout
    assert list((head.home / "work").iterdir()) == []


def test_a_job_runs_local_edits_on_local_files_and_can_be_followed_again(head):
    for package in ("a3net", "pipeline", "jobs"):
        shutil.copytree(PROJECT / package, head.home / "edited" / package)
    with (head.home / "edited/jobs/__init__.py").open("a") as file:
        file.write("import os\nif 'RAY_JOB_CONFIG_JSON_ENV_VAR' in os.environ:\n")
        file.write("    print('My edit', os.environ['A3NET_MIRROR'])\n")
    (head.home / "it's $HOME.json").write_text("not JSON")
    (head.home / ".gitignore").write_text("*.json")

    command = ["score", "it's $HOME.json", "it's $HOME.json"]
    edited = {"PYTHONPATH": f"{HOME}/edited", "A3NET_MIRROR": "http://127.0.0.1:9/data"}
    result = head.run("python", "-m", "jobs", "submit", "--", *command, env=edited, check=False)
    assert "My edit http://127.0.0.1:9/data" in result.stdout
    assert "it's $HOME.json" in result.stdout.partition("Error: ")[2]
    assert "does not exist" not in result.stdout
    assert result.returncode == 2

    again = head.run("a3net-pipeline", "logs", check=False)
    assert (again.returncode, again.stdout) == (2, result.stdout)


def test_trouble_with_an_address_or_a_token_is_explained(head):
    causes = {
        "logs": "wants its token",
        "logs --address http://127.0.0.1:9": "ray dashboard cluster.yaml",
        "doctor --address 127.0.0.1:9": "No Ray cluster answers",
        "doctor --address http://127.0.0.1:8265": "a3net-pipeline submit",
        "doctor --address 127.0.0.1:6379": "wants its token",
    }
    result = head.run("python", "-c", COMMANDS, *causes, env={"RAY_AUTH_TOKEN": "b" * 64})
    assert "Traceback" not in result.stderr
    told = result.stderr.split("Error: ")[-len(causes) :]
    for cause, message in zip(causes.values(), told, strict=True):
        assert cause in message, result.stderr
    assert result.stdout.split() == ["2"] * len(causes)
