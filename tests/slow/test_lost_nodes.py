"""A study through the Jobs API, on nodes that share no disk, while nodes are lost."""

import json
import shutil
from contextlib import ExitStack

import pytest

from tests.hosts import HOME, Host, connect, needs_hosts, serve_s3

pytestmark = [pytest.mark.slow, needs_hosts]

GRID = """
title: Two rows
base: base
rows:
  - name: base
  - name: adversarial
    set:
      adversarial.epsilon: {w_p: 2.0e-4}
"""
EPOCHS = 8
TINY = ["--preset", "sample", "--set", f"train.epochs={EPOCHS}", "--set", "train.patience=99"]
WAIT_FOR_RUNS_UNDER_WAY = """
import os, sys, time
from pipeline.experiment.runs import all_runs
from pipeline.storage import Location
runs = lambda: all_runs(Location(os.environ["A3NET_WORKSPACE"]))
while sum(run.checkpoint.exists() and not run.done for run in runs()) < int(sys.argv[1]):
    time.sleep(0.3)
"""
READ_MLFLOW = """
import json, mlflow
client = mlflow.MlflowClient()
experiments = [each.experiment_id for each in client.search_experiments()]
runs = client.search_runs(experiments, "tags.seed LIKE '%'")  # no studies
history = lambda run: client.get_metric_history(run.info.run_id, "curve/loss")
print(json.dumps([[run.data.tags["run"], run.info.status, len(history(run))] for run in runs]))
"""


def json_in(log):
    return json.JSONDecoder().raw_decode(log[log.index("{\n") :])[0]


def test_a_study_survives_the_loss_of_workers_and_then_of_the_head(tmp_path):
    with ExitStack() as stack:
        laptop, head, first, second, spare = hosts = [
            stack.enter_context(Host(tmp_path / name, {"RAY_AUTH_TOKEN": "a" * 64}))
            for name in ("laptop", "head", "first", "second", "spare")
        ]
        connect(*hosts)
        laptop.start(
            *("mlflow", "server", "--host", laptop.ip, "--workers", "1"),
            *("--allowed-hosts", f"{laptop.ip}:5000", "--backend-store-uri", "sqlite:///server.db"),
            env={"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
        )
        laptop.env |= serve_s3(laptop, "bucket") | {
            "A3NET_WORKSPACE": "s3://bucket/work",
            "MLFLOW_TRACKING_URI": f"http://{laptop.ip}:5000",
            "RAY_API_SERVER_ADDRESS": f"http://{head.ip}:8265",
        }

        def start(host, *options):
            small = ["--object-store-memory=200000000"]
            host.run("ray", "start", *small, *options, env={"RAY_worker_niceness": "0"})

        def join(host):
            start(host, f"--address={head.ip}:6379", "--num-cpus=1")

        def cli(*arguments, check=True):
            return laptop.run("a3net-pipeline", *arguments, check=check, timeout=900)

        def kill_under_way(host, runs):
            laptop.run("python", "-c", WAIT_FOR_RUNS_UNDER_WAY, runs, timeout=600)
            host.kill()

        start(head, "--head", "--num-cpus=0", f"--dashboard-host={head.ip}")
        join(first)
        join(second)
        laptop.wait_for_port(5000)

        sample = ["submit", "--", "preprocess", "--sample"]
        refusal = cli(*sample, "--workspace", f"{HOME}/work", check=False)
        assert refusal.returncode == 2
        assert f"do not see ({first.ip}, {second.ip})" in refusal.stdout
        cli(*sample)

        # One run on two nodes loses one of them, and goes on when a new node joins.
        train = ["train", *TINY, "--seed", "7", "--workers", "2", "--json"]
        job = cli("submit", "--no-follow", "--", *train).stdout.strip()
        kill_under_way(second, runs=1)
        join(spare)
        log = cli("logs", job).stdout
        assert "Restarting it from its last checkpoint." in log
        lone_run = json_in(log)["run"]

        # A grid loses a node in the middle of a trial, and finishes on the other.
        (laptop.home / "grid.yaml").write_text(GRID)
        tune = ["tune", "--grid", "grid.yaml", "--seeds", "2", *TINY, "--json"]
        job = cli("submit", "--no-follow", "--", *tune).stdout.strip()
        kill_under_way(spare, runs=2)
        log = cli("logs", job).stdout
        assert "Restarting it from its last checkpoint." in log
        assert "damaged" not in log
        runs = json_in(log)["runs"]
        assert [run["done"] for run in runs] == [True] * 4

        tracked = json.loads(laptop.run("python", "-c", READ_MLFLOW).stdout)
        ids = [lone_run, *(run["run"] for run in runs)]
        assert sorted(tracked) == [[each, "FINISHED", EPOCHS] for each in sorted(ids)]
        on_cluster = json_in(cli("submit", "--", "report", "--json").stdout)
        assert on_cluster.pop("report").startswith("s3://bucket/work/")

        for host in (head, first):
            host.kill()
            shutil.rmtree(host.disk)
        del laptop.env["MLFLOW_TRACKING_URI"]
        from_s3 = json.loads(cli("report", "--out", "report", "--json").stdout)
        page = laptop.home / from_s3.pop("report").removeprefix(f"{HOME}/")
        assert "Two rows" in page.read_text()
        assert from_s3 == on_cluster
