"""A local Ray is private, silent and short-lived."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from pipeline.data.synthetic.sample import write_sample
from tests.hosts import PROJECT
from tests.pipeline.cluster.isolation import attempts_to_leave, needs_isolation

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's scheduler")

MODULES = "a3net", "pipeline", "jobs", "colorsys"
DRIVER = f"""
import importlib, json, os, sys, time
from pipeline.cluster.private import private_folder
from pipeline.cluster.session import ray_session
from pipeline.console import warn
from pipeline.storage import Location

def facts():
    files = [importlib.import_module(name).__file__ for name in {MODULES}]
    return dict(home=os.environ["HOME"], python=sys.executable, files=files)

def work():
    print("printed by a worker")
    warn("from a worker")
    return facts(), os.sched_getscheduler(0)

os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
try:
    with ray_session(Location("work")), ray_session(Location("work")):
        import ray
        remote = ray.remote(max_retries=0, runtime_env=dict(env_vars=dict(AS="in Tune")))
        of_worker, policy = ray.get(remote(work).remote(), timeout=120)
        busy = remote(lambda: time.sleep(600)).remote()
        time.sleep(1)  # Workers' lines are relayed in the background.
        found = dict(
            folder=private_folder(), cores=ray.cluster_resources()["CPU"], driver=facts(),
            worker=of_worker, policies=[os.sched_getscheduler(0), policy],
        )
        print(json.dumps(found), file=sys.__stdout__, flush=True)
        sys.stdin.readline()
except KeyboardInterrupt:
    sys.exit(130)
"""


def start_driver(folder, home, *python):
    home.mkdir()
    return subprocess.Popen(
        [*python, "-P", "-c", DRIVER],
        cwd=folder,
        env=os.environ
        | {"HOME": str(home), "RAY_ADDRESS": "127.0.0.1:9", "PYTHONPATH": str(PROJECT)},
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


@pytest.fixture(scope="module")
def sessions(tmp_path_factory):
    """Three that ran side by side, by how each ended, in a folder with modules named like ours.

    The one that exits has one core, and a Python whose path needs quoting.
    """
    folder, homes = tmp_path_factory.mktemp("current"), tmp_path_factory.mktemp("homes")
    for name in MODULES:
        (folder / f"{name}.py").write_text("raise SystemExit('imported the wrong file')")
    (prefix := homes / "新 user's (env)").symlink_to(sys.prefix)
    python = prefix / Path(sys.executable).relative_to(sys.prefix)
    one_core = "taskset", "-c", str(min(os.sched_getaffinity(0)))
    commands = {"exit": [*one_core, python], "ctrl-c": [sys.executable], "kill": [sys.executable]}
    drivers = {end: start_driver(folder, homes / end, *how) for end, how in commands.items()}
    try:
        sessions = {}
        for end, driver in drivers.items():
            line = driver.stdout.readline()
            assert line, driver.stderr.read()
            sessions[end] = session = SimpleNamespace(**json.loads(line))
            session.tree = psutil.Process(driver.pid).children(recursive=True)
            assert "raylet" in [process.name() for process in session.tree]
        os.killpg(drivers["ctrl-c"].pid, signal.SIGINT)
        drivers["kill"].kill()
        drivers["ctrl-c"].wait(60)
        for end, driver in drivers.items():
            session = sessions[end]
            session.output, session.errors = driver.communicate("\n", timeout=60)
            session.status = driver.returncode
            session.files = [*(homes / end).iterdir(), *folder.iterdir()]
        return sessions
    finally:
        for driver in drivers.values():
            driver.kill()


@pytest.mark.parametrize(("end", "status"), [("exit", 0), ("ctrl-c", 130), ("kill", -9)])
def test_a_session_is_silent_and_leaves_nothing_however_it_ends(sessions, end, status):
    session, relayed = sessions[end], ["Warning: from a worker", "printed by a worker"]
    assert (session.status, session.output) == (status, "")
    assert set(session.errors.splitlines()) <= set(relayed)
    assert end != "exit" or sorted(session.errors.splitlines()) == relayed
    assert still_there(session.tree, session.folder, patience=30) == []
    assert sorted(file.stem for file in session.files) == sorted(MODULES)


def test_workers_have_the_drivers_home_python_and_modules(sessions):
    assert "user's" in sessions["exit"].worker["python"]
    for session in sessions.values():
        assert session.worker == session.driver


def test_ray_takes_the_allowed_cores_as_a_batch_job(sessions):
    assert sessions["exit"].cores == 1
    assert sessions["exit"].policies == [os.SCHED_OTHER, os.SCHED_BATCH]


def test_a_policy_that_the_user_chose_is_kept():
    script = """
import os
from pipeline.cluster.ray_defaults import batch_scheduling
os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
with batch_scheduling():
    inside = os.sched_getscheduler(0)
os._exit(not inside == os.sched_getscheduler(0) == os.SCHED_IDLE)
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=PROJECT).returncode == 0


@needs_isolation
def test_a_local_run_attempts_no_connection_off_the_machine(tmp_path):
    """Ray Data, Ray Train with its process group, and MLflow."""
    write_sample(tmp_path / "small", questions=20)
    script = """
import sys
from jobs.cli import main
from pipeline.cluster.session import ray_session
from pipeline.data.preprocess import stage

stage.RAY_MIN_CHARACTERS = 0
with ray_session(None):
    for command in "preprocess small", "train --preset sample --set train.epochs=1 --workers 2":
        sys.argv[1:] = command.split()
        try:
            main()
        except SystemExit as end:
            assert not end.code
assert "pipeline.data.preprocess.ray_data" in sys.modules
"""
    two_cores = ["env", 'RAY_OVERRIDE_RESOURCES={"CPU": 2, "GPU": 0}']
    assert attempts_to_leave([*two_cores, sys.executable, "-c", script], tmp_path) == set()
    (result,) = tmp_path.glob("a3net-work/runs/*/result.json")
    assert json.loads(result.read_text())["workers"] == 2
    assert (tmp_path / "a3net-work/mlflow.db").exists()
    assert not (tmp_path / ".ray").exists()
    assert not (tmp_path / "ray_results").exists()


@needs_isolation
def test_the_trace_sees_what_a_background_process_attempts(tmp_path):
    """The control, in a process that has left its parent, as Ray's do."""
    script = """
import os, socket
if os.fork() == 0:
    os.setsid()
    socket.create_server(("0.0.0.0", 0))
    socket.socket().connect_ex(("127.0.0.1", 53))
"""
    attempts = attempts_to_leave([sys.executable, "-c", script], tmp_path)
    assert attempts == {"listen 0.0.0.0", "reach 127.0.0.1"}
