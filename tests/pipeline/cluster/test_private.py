"""A local Ray is private, silent and short-lived. Each test runs a driver of its own."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from pipeline.data.synthetic.sample import write_sample
from tests.pipeline.cluster.isolation import attempts_to_leave, needs_isolation

DRIVER = """
import os, sys, time
from pipeline.cluster.private import private_folder
from pipeline.cluster.session import ray_session
from pipeline.console import warn
from pipeline.storage import Location

def work():
    print("printed by a worker")
    warn("from a worker")
    return os.environ["HOME"]

try:
    with ray_session(Location("work")), ray_session(Location("work")):
        import ray
        assert ray.get(ray.remote(work).remote()) == os.environ["HOME"]
        busy = ray.remote(lambda: time.sleep(600)).remote()
        time.sleep(1)  # Workers' lines are relayed in the background.
        cores = int(ray.cluster_resources()["CPU"])
        print(private_folder(), cores, file=sys.__stdout__, flush=True)
        sys.stdin.readline()
except KeyboardInterrupt:
    sys.exit(130)
"""


def start_driver(home, prefix=()):
    home.mkdir()
    return subprocess.Popen(
        [*prefix, sys.executable, "-c", DRIVER],
        cwd=home,
        env=os.environ | {"HOME": str(home), "RAY_ADDRESS": "127.0.0.1:9"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # `&` ignores it
    )


def still_there(processes, folder, patience):
    deadline = time.monotonic() + patience
    while True:
        left = [folder] if Path(folder).exists() else []
        for process in processes:
            try:
                if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    left.append(process)
            except psutil.NoSuchProcess:
                pass
        if not left or time.monotonic() > deadline:
            return left
        time.sleep(0.2)


@pytest.mark.skipif(sys.platform != "linux", reason="uses taskset")
def test_sessions_run_side_by_side_and_leave_nothing_however_they_end(tmp_path):
    one_core = ("taskset", "-c", str(min(os.sched_getaffinity(0))))
    drivers = {
        "exit": start_driver(tmp_path / "exit", one_core),
        "ctrl-c": start_driver(tmp_path / "ctrl-c"),
        "kill": start_driver(tmp_path / "kill"),
    }
    try:
        started = {end: driver.stdout.readline().split() for end, driver in drivers.items()}
        trees = {
            end: psutil.Process(driver.pid).children(recursive=True)
            for end, driver in drivers.items()
        }
        assert started["exit"][1] == "1"
        assert all("raylet" in [process.name() for process in tree] for tree in trees.values())

        os.killpg(drivers["ctrl-c"].pid, signal.SIGINT)
        drivers["kill"].kill()
        assert drivers["ctrl-c"].wait(60) == 130
        for end, driver in drivers.items():
            out, err = driver.communicate("\n", timeout=60)
            assert out == ""
            assert set(err.splitlines()) <= {"printed by a worker", "Warning: from a worker"}
            assert still_there(trees[end], started[end][0], patience=30) == []
            assert list((tmp_path / end).iterdir()) == []
            if end == "exit":
                assert driver.returncode == 0
                assert len(err.splitlines()) == 2
    finally:
        for driver in drivers.values():
            driver.kill()


@needs_isolation
def test_a_local_run_attempts_no_connection_off_the_machine(tmp_path):
    """Ray Data, Ray Train with its process group, and MLflow."""
    train = "train --preset sample --set train.epochs=1 --workers 2 --json > result.json"
    write_sample(tmp_path / "large", questions=3600)  # enough to need Ray Data
    commands = ["preprocess large 2> messages.txt", "preprocess --sample", train]
    script = " && ".join(f'"$0" -m jobs {command}' for command in commands)
    two_cores = ["env", 'RAY_OVERRIDE_RESOURCES={"CPU": 2, "GPU": 0}']
    assert attempts_to_leave([*two_cores, "sh", "-c", script, sys.executable], tmp_path) == set()
    assert "with Ray Data" in (tmp_path / "messages.txt").read_text()
    assert "fuzzy" in json.loads((tmp_path / "result.json").read_text())["test"]
    assert (tmp_path / "a3net-work/mlflow.db").exists()
    assert not (tmp_path / ".ray").exists()
    assert not (tmp_path / "ray_results").exists()


@needs_isolation
def test_ray_by_itself_does_attempt_one(tmp_path):
    """The control: it shows that the trace sees Ray's background processes."""
    plain = (
        "import ray, time; ray.init('local', include_dashboard=False, num_cpus=0); time.sleep(2)"
    )
    settings = ["RAY_USAGE_STATS_ENABLED=0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0"]
    assert attempts_to_leave(["env", *settings, sys.executable, "-c", plain], tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="Linux's scheduler")
@pytest.mark.parametrize(("chosen", "of_workers"), [("OTHER", "BATCH"), ("IDLE", "IDLE")])
def test_ray_runs_as_a_batch_job_unless_the_user_chose_otherwise(chosen, of_workers):
    driver = f"""
import os, ray
from pipeline.cluster.private import private_ray
os.sched_setscheduler(0, os.SCHED_{chosen}, os.sched_param(0))
with private_ray():
    assert ray.get(ray.remote(lambda: os.sched_getscheduler(0)).remote()) == os.SCHED_{of_workers}
    assert os.sched_getscheduler(0) == os.SCHED_{chosen}
"""
    assert subprocess.run([sys.executable, "-c", driver]).returncode == 0


def test_workers_start_from_a_python_whose_path_needs_quoting(tmp_path):
    prefix = tmp_path / "新 user's (env)"
    prefix.symlink_to(sys.prefix)
    python = prefix / Path(sys.executable).relative_to(sys.prefix)
    driver = """
import ray, sys
from pipeline.cluster.private import private_ray
with private_ray():
    task = ray.remote(runtime_env={"env_vars": {"AS": "in Tune"}})(lambda: sys.executable)
    print(ray.get(task.remote(), timeout=120))
"""
    assert subprocess.check_output([python, "-c", driver], text=True).strip() == str(python)
