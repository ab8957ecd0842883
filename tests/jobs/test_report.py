"""`report`, `runs` and `ui`."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time

import psutil
import pytest
import requests
from typer.testing import CliRunner

from jobs.cli import app
from pipeline.experiment.config import Config
from pipeline.storage import Location
from pipeline.tracking import Store, Tracker, synced_store
from tests import fabricated


@pytest.fixture
def workspace(sample_workspace, sample_dataset):
    workspace = fabricated.with_empty_store(sample_workspace)
    run = fabricated.start(workspace, sample_dataset, Config(), 1, "[red]\x1b[2J")
    fabricated.finish(run, sample_dataset, skill=5)
    fabricated.start(workspace, sample_dataset, Config(), 2)
    return workspace


def invoke(workspace, *arguments):
    arguments = [*map(str, arguments), "--workspace", str(workspace)]
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def test_runs(workspace):
    done, unfinished = json.loads(invoke(workspace, "runs", "--json"))["runs"]
    assert (done["seed"], done["done"], done["test"]["strict"]["f1"]) == (1, True, 100)
    assert (unfinished["done"], unfinished["test"]) == (False, None)
    shown = invoke(workspace, "runs", "--data", "sample")
    for part in done["run"], r"[red]\x1b[2J", "100.00 / 100.00", "interrupted", "synthetic":
        assert part in shown


def test_report(workspace, tmp_path):
    result = json.loads(invoke(workspace, "report", "--json", "--out", tmp_path / "out"))
    assert result["report"] == str(tmp_path / "out" / "report.html")
    assert (result["data"], result["tables"]["table3"][0]["questions"]) == ("sample", 200)
    assert str(workspace / "report" / "report.html") in invoke(workspace, "report")


def test_a_copy_of_a_workspace_writes_nothing_to_the_original(workspace, sample_dataset, tmp_path):
    synced_store(workspace)
    files = set(workspace.local.rglob("*"))
    copy = Location(shutil.copytree(workspace.local, tmp_path / "copy"))
    run = fabricated.start(copy, sample_dataset, Config(), 2)
    fabricated.finish(run, sample_dataset)
    key = synced_store(copy).records()[run.id].key
    assert (copy / f"mlflow-artifacts/{key}/artifacts/result.json").exists()
    assert set(workspace.local.rglob("*")) == files


@pytest.mark.long
def test_runs_and_report_on_a_read_only_workspace(workspace, tmp_path):
    code = """if True:
        import sys
        from tests.commands import call, call_json
        assert len(call_json("runs")["runs"]) == 2
        assert call_json("report", "--out", sys.argv[1])["tables"]["table3"]
        assert call("report")[0] == 2
    """
    mount = 'mount --bind "$0" "$0" && mount -o remount,ro,bind "$0"'
    done = fabricated.with_mount(mount, workspace, code, tmp_path / "out", workspace=workspace)
    assert done.returncode == 0, done.stderr
    assert "is read-only" in done.stderr
    assert "MLflow" not in done.stderr


@pytest.mark.long
def test_ui_is_a_real_server_on_loopback_that_can_track_another_workspace(
    workspace, sample_dataset, tmp_path
):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(ValueError, match="Choose another with --port"):
            invoke(workspace, "ui", "--port", port)
    uri = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "jobs", "ui", f"--port={port}", f"--workspace={workspace}"]
    server = psutil.Popen(command, start_new_session=True, stdout=subprocess.DEVNULL)
    try:
        wait_for(f"{uri}/health", server)
        family = [server, *server.children(recursive=True)]
        sockets = [c for process in family for c in process.net_connections()]
        assert {c.laddr.ip for c in sockets if c.status == "LISTEN"} == {"127.0.0.1"}
        query = {"experiment_ids": [Store(workspace).experiment]}
        found = requests.post(f"{uri}/api/2.0/mlflow/runs/search", json=query).json()
        assert len(found["runs"]) == 2

        other = fabricated.with_empty_store(tmp_path / "other")
        run = fabricated.start(other, sample_dataset, Config(), 1)
        fabricated.finish(run, sample_dataset, skill=-5)
        for _ in range(2):
            with Tracker(other, uri) as tracker:
                tracker.update(run)
        store = Store(other, uri)
        assert len(store.client.search_runs([store.experiment])) == 1
        assert store.records()[run.id].f1("test", "strict") < 100
        assert Store(workspace).records()[run.id].f1("test", "strict") == 100
        assert not Store(other).records()
        assert uri in invoke(other, "ui", "--tracking-uri", uri)
    finally:
        os.killpg(server.pid, signal.SIGINT)
        server.wait(60)
    assert not psutil.wait_procs(family, timeout=30)[1]


def wait_for(url, server):
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        try:
            return requests.get(url)
        except requests.ConnectionError:
            time.sleep(0.2)
    pytest.fail(f"{url} never answered")
