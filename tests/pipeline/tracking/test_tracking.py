import json
import shutil
import socket
import sqlite3
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import requests
from moto.server import ThreadedMotoServer

from a3net.errors import InputError
from pipeline.data.dataset import open_dataset
from pipeline.experiment.config import Config
from pipeline.experiment.grids import Grid
from pipeline.report import summary, write_report
from pipeline.storage import Location
from pipeline.tracking import Store, Tracker, synced_store
from pipeline.tracking.snapshot import Snapshot
from tests import fabricated
from tests.hosts import DUMMY_AWS


@pytest.fixture
def workspace(sample_workspace):
    return fabricated.with_empty_store(sample_workspace)


@pytest.fixture
def run(workspace, sample_dataset):
    return fabricated.start(workspace, sample_dataset, Config(), 1, "it's <b>100%")


def active_runs(store):
    return store.client.search_runs([store.experiment])


def test_curves_arrive_while_a_run_trains_and_results_when_it_ends(workspace, run, sample_dataset):
    store = Store(workspace)
    with Tracker(workspace) as tracker:
        run.write("curves", {"points": fabricated.curve(2)})
        tracker.update(run)
        deadline = time.monotonic() + 60
        while not any(record.epochs for record in store.records().values()):
            assert time.monotonic() < deadline
            time.sleep(0.1)
        assert not store.records()[run.id].done
        fabricated.finish(run, sample_dataset)
        tracker.update(run)

    (logged,) = active_runs(store)
    assert (logged.info.status, logged.info.run_name) == ("FINISHED", "it's <b>100% (seed 1)")
    assert logged.data.params["model.hidden"] == "100"
    assert logged.data.metrics["test/fuzzy/f1"] == run.read("result")["test"]["fuzzy"]["f1"]
    history = store.client.get_metric_history(logged.info.run_id, "curve/loss")
    assert sorted(point.step for point in history) == [1, 2, 3, 4]
    assert logged.data.metrics["test_fuzzy"] == logged.data.metrics["test/fuzzy/f1"]
    assert logged.info.end_time - logged.info.start_time == 1000 * run.read("result")["seconds"]
    assert [each.dataset.digest for each in logged.inputs.dataset_inputs] == [sample_dataset.id]
    artifacts = store.artifacts / logged.info.run_id / "artifacts"
    for name in "config.json", "curves.json", "predictions/test.jsonl":
        assert (artifacts / name).read_bytes() == (run.folder / name).read_bytes()

    for loss in 1, 2:  # measured again, with lower scores
        fabricated.stress(run, loss)
        record, stored = synced_store(workspace).records()[run.id], run.read("stress")["conditions"]
        assert record.stress_conditions == [(c["kind"], c["epsilon"]) for c in stored]
        assert record.metrics["stress/noise/0.1/fuzzy"] == stored[-1]["fuzzy"]


def test_a_fallback_to_slow_kernels_is_shown(workspace, sample_dataset):
    grid = Grid(name="own", base="base", rows=[{"name": "base"}])
    _, rows = fabricated.plan(workspace, sample_dataset, [grid], seeds=[1])
    run = fabricated.start(workspace, sample_dataset, rows["base"].settings, 1)
    fabricated.finish(run, sample_dataset)
    run.write("result", run.read("result") | {"kernels": "reference", "kernel_fallback": "no gcc"})
    assert any("slower kernels" in c and "no gcc" in c for c in write_report(workspace).cautions)
    tags = Store(workspace).records()[run.id].tags
    assert (tags["kernels"], tags["kernel_fallback"]) == ("reference", "no gcc")


def test_a_searchs_trials_are_nested_and_a_stopped_one_is_no_result(workspace, sample_dataset):
    done, stopped = (
        fabricated.start(workspace, sample_dataset, Config(), n, f"search 0a1b trial {n}")
        for n in (1, 2)
    )
    fabricated.finish(done, sample_dataset)
    stopped.write("stopped", {"epochs": 1})
    store = synced_store(workspace)
    records = store.records()
    assert [records[run.id].status for run in (done, stopped)] == ["FINISHED", "KILLED"]
    (key,) = {record.tags["mlflow.parentRunId"] for record in records.values()}
    assert store.client.get_run(key).data.tags["search"] == "0a1b"
    (stopped.folder / "stopped.json").remove()
    with stopped.folder.lock():  # as a worker holds it
        assert synced_store(workspace).records()[stopped.id].status == "RUNNING"
    assert store.client.get_run(key).info.status == "RUNNING"


def test_no_record_stays_running_however_its_run_ends(workspace, sample_dataset):
    grid = Grid(name="own", base="base", rows=[{"name": "base"}])
    _, rows = fabricated.plan(workspace, sample_dataset, [grid], seeds=[1])
    store = Store(workspace)

    def statuses():
        return [each.info.status for each in active_runs(store)]  # the run's and its study's

    for outcome, status in ("failed", "FAILED"), ("interrupted", "KILLED"), (None, "KILLED"):
        run = fabricated.start(workspace, sample_dataset, rows["base"].settings, 1)
        with Tracker(workspace) as tracker, run.folder.lock():
            store.write(run)
            assert statuses() == ["RUNNING"] * 2
            tracker.update(run)
            if outcome:
                run.abort(outcome)
        if not outcome:  # after SIGKILL, only the next command can tell
            store.catch_up()
        assert statuses() == [status] * 2
        assert not store.records()[run.id].stopped


def test_a_search_ends_although_a_trial_diverges(workspace, sample_dataset):
    good, diverged = (
        fabricated.start(workspace, sample_dataset, Config(), n, f"search 0a1b trial {n}")
        for n in (0, 1)
    )
    with Tracker(workspace) as tracker:
        fabricated.finish(good, sample_dataset)
        diverged.abort("failed")
        for run in good, diverged:
            tracker.update(run)
    statuses = {r.data.tags.get("run"): r.info.status for r in active_runs(Store(workspace))}
    assert statuses == {good.id: "FINISHED", diverged.id: "FAILED", None: "FINISHED"}


def test_a_run_trained_again_replaces_its_record(workspace, run, sample_dataset):
    fabricated.finish(run, sample_dataset, skill=0.2)
    synced_store(workspace)
    (run.folder / "result.json").remove()
    assert not synced_store(workspace).records()[run.id].done
    run.folder.remove()
    fabricated.start(workspace, sample_dataset, Config(), 1)
    fabricated.finish(run, sample_dataset, skill=5)
    (logged,) = active_runs(synced_store(workspace))
    assert float(logged.data.tags["created"]) == run.read("config")["created"]
    assert logged.data.metrics["test/strict/f1"] == 100


def test_half_written_and_doubled_records_are_mended(workspace, run, sample_dataset):
    store = Store(workspace)
    for _ in range(2):  # what a driver killed after its first request leaves, on two machines
        store.client.create_run(store.experiment, tags=Snapshot.take(run).identity())
    foreign = store.client.create_run(store.experiment).info.run_id
    fabricated.finish(run, sample_dataset)
    store.catch_up()
    record = store.records()[run.id]
    assert record.done
    assert {logged.info.run_id for logged in active_runs(store)} == {record.key, foreign}


def test_two_writers_at_once_create_one_store_and_one_record_a_run(tmp_path, sample_dataset):
    workspace = Location(tmp_path / "new")
    for seed in range(5):
        fabricated.start(workspace, sample_dataset, Config(), seed)
    with ThreadPoolExecutor() as pool:  # file locks keep threads apart as they do processes
        first, second = pool.map(lambda place: synced_store(place).records(), [workspace] * 2)
    assert first == second
    store = Store(workspace)
    assert len(store.client.search_runs([store.experiment], run_view_type=3)) == 5  # deleted too


@pytest.mark.parametrize("listening", [False, True], ids=["refusing", "silent"])
def test_a_server_that_is_down_loses_nothing(
    workspace, run, sample_dataset, capsys, monkeypatch, listening
):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
    fabricated.finish(run, sample_dataset)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()
        uri = f"http://user:secret@127.0.0.1:{port.getsockname()[1]}"
        with Tracker(workspace, uri) as tracker:
            tracker.update(run)
        assert synced_store(workspace, uri).records()[run.id].done
    warnings = capsys.readouterr().err
    assert warnings.count("cannot be used") == 2
    assert "secret" not in warnings


def test_damage_is_explained(workspace, run, sample_dataset, capsys):
    other = fabricated.start(workspace, sample_dataset, Config(), 2)
    (run.folder / "result.json").write_bytes(b"{")
    assert list(synced_store(workspace).records()) == [other.id]
    assert "result.json is damaged" in capsys.readouterr().err

    config = run.read("config")
    for damage in {"name": 5}, {"data": None}, {"settings": []}, {"created": "today"}:
        (run.folder / "config.json").write_bytes(json.dumps(config | damage).encode())
        assert list(synced_store(workspace).records()) == [other.id]
        assert f"config.json is damaged, at {[*damage][-1]}" in capsys.readouterr().err

    (workspace / "elsewhere" / "mlflow.db").write_bytes(b"no database" * 100)
    with pytest.raises(InputError, match="Delete that file"):
        synced_store(workspace / "elsewhere")
    with pytest.raises(InputError, match="no workspace"):
        synced_store(workspace / "absent")


def test_a_store_of_more_than_a_thousand_runs(workspace, sample_dataset):
    grid = Grid(name="own", base="base", rows=[{"name": "base"}])
    _, rows = fabricated.plan(workspace, sample_dataset, [grid], seeds=[1])
    (run,) = fabricated.train(workspace, sample_dataset, rows["base"])
    key = synced_store(workspace).records()[run.id].key
    # Copied by SQL, as 1,100 runs through MLflow take minutes. Being later, they are listed first.
    with closing(sqlite3.connect(workspace.local / "mlflow.db")) as db, db:
        for table in "runs", "tags":
            rows = f"select * from {table} where run_uuid = '{key}'"
            db.execute(f"create temp table one_{table} as {rows}")
        for number in range(1100):
            copy = uuid.uuid4().hex
            db.execute("update one_runs set run_uuid = ?, start_time = start_time + 1", [copy])
            db.execute("update one_tags set run_uuid = ?", [copy])
            db.execute("update one_tags set value = ? where key in ('run', 'data.id')", [number])
            for table in "runs", "tags":
                db.execute(f"insert into {table} select * from one_{table}")

    assert summary(write_report(workspace))["tables"]["grid-own"][0]["seeds"] == 1
    records = Store(workspace).records()
    assert (len(records), records[run.id].key) == (1101, key)


def test_a_report_from_s3_on_a_machine_that_has_nothing(sample_workspace, tmp_path, monkeypatch):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        endpoint = "http://{}:{}".format(*server.get_host_and_port())
        settings = {"AWS_ENDPOINT_URL": endpoint, "XDG_CACHE_HOME": str(tmp_path / "cache")}
        for name, value in (DUMMY_AWS | settings).items():
            monkeypatch.setenv(name, value)
        monkeypatch.delenv("AWS_ENDPOINT_URL_S3", raising=False)
        requests.put(f"{endpoint}/results").raise_for_status()
        workspace = Location("s3://results/work")
        for file in filter(lambda path: path.is_file(), sample_workspace.rglob("[!.]*")):
            (workspace / str(file.relative_to(sample_workspace))).write_bytes(file.read_bytes())
        dataset = open_dataset(workspace)
        _, rows = fabricated.plan(workspace, dataset, "ablation", seeds=[1])
        (run,) = fabricated.train(workspace, dataset, rows["base"])
        shutil.rmtree(tmp_path / "cache")

        report = write_report(workspace)
        expected = run.read("result")["test"]["strict"]["f1"]
        assert summary(report)["tables"]["table5"][-1]["strict_f1"] == expected
        assert f"{expected:.2f}".encode() in (workspace / "report" / "report.html").read_bytes()
    finally:
        server.stop()
