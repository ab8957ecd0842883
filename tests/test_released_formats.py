"""What versions 0.1 and 0.2 stored still opens. Never rewrite a file in released/: add one.

Each zip is a workspace of tiny runs on the synthetic sample.
- format-1 has a run of each kind of model, and one stopped half way.
- format-1-mlflow was made at /srv/workspace. It has a `plus` run, a study, and an MLflow store with
  a logged and registered model. Its expected.json holds what that model answered.
- format-1-studies, from cd4e1cf, has the main grid with stress results, a sweep, a
  search, a logged model, and a run and a rerun that stopped in mid-epoch. Its expected.json holds
  each command with what it printed, and the losses of the stopped run when it was left to finish.
  To save space it lacks the reports' pages and images, and the logged model's copy of a3net.
- format-2, from version 0.2.0, lacks the same. It has a `reader` with a calibration and word
  vectors, which is logged; a data set of English; and on that, a study with a plugin and an
  evaluated file, and a run that stopped in mid-epoch. `sources` holds their inputs.
"""

import json
import shutil
import sys

import numpy as np
import pytest

from a3net import Reader
from a3net.inference.reading import read
from a3net.model_io import load_model
from pipeline import Workspace
from pipeline.data.dataset import open_dataset
from pipeline.experiment import reruns
from pipeline.experiment.config import Config
from pipeline.experiment.presets import load_recipe
from pipeline.experiment.runs import RunFolder, all_runs
from pipeline.experiment.studies import all_studies
from pipeline.experiment.task import Task
from pipeline.report import summary, write_report
from pipeline.storage import Location
from pipeline.tracking import Store, synced_store
from tests import fabricated
from tests.a3net.test_plugins import loaded
from tests.commands import call, call_json
from tests.released import unpack
from tests.tasks import fit


def about(answer):
    return answer | {"score": pytest.approx(answer["score"], rel=1e-3)}


@pytest.mark.parametrize(
    ("archive", "count"), [("format-1", 4), ("format-1-mlflow", 3), ("format-1-studies", 12)]
)
def test_models_give_the_scores_that_they_gave(archive, count, tmp_path):
    workspace = unpack(archive, tmp_path)
    test = open_dataset(workspace).split("test")
    finished = [run for run in all_runs(workspace) if run.done]
    assert len(finished) == count
    for run in finished:
        readings = read(load_model(run.model.local), test.pairs(np.arange(len(test))))
        lines = map(json.loads, run.predictions("test").read_bytes().splitlines())
        for reading, line in zip(readings, lines, strict=True):
            scores = [span["score"] for span in line["spans"]]
            assert [s.score for s in reading.spans] == pytest.approx(scores, rel=1e-3)


def test_a_stopped_run_goes_on_under_its_id_and_the_study_is_reported(tmp_path):
    workspace = unpack("format-1", tmp_path)
    (run,) = [run for run in all_runs(workspace) if not run.done]
    stored, first_epoch = run.read("config"), run.read("curves")["points"][0]
    task = Task(workspace, open_dataset(workspace), Config(**stored["settings"]), 0, "base")
    assert task.run == run
    fit(task)
    assert run.read("curves")["points"][0] == first_epoch
    seeds = {
        row["row"]: row["seeds"] for row in summary(write_report(workspace))["tables"]["table4"]
    }
    assert {row for row, count in seeds.items() if count} == {
        "lstm_crf",
        "bidaf",
        "base",
        "adversarial",
    }


def test_the_plus_model_and_the_logged_model_answer_as_they_did(tmp_path, monkeypatch):
    workspace = unpack("format-1-mlflow", tmp_path)
    expected = json.loads((tmp_path / "expected.json").read_bytes())
    reader = Reader.load(RunFolder.at(workspace, expected["run"]).model.local)
    for case in expected["cases"]:
        answers = reader.answer(case["question"], case["passages"], top_k=2)
        for answer, released in zip(answers, case["answers"], strict=True):
            assert {key: getattr(answer, key) for key in released} == about(released)

    uri = synced_store(workspace).uri  # which notices that the workspace has moved
    import mlflow

    monkeypatch.setattr(sys, "path", sys.path.copy())  # loading adds the model's copy of a3net
    monkeypatch.setattr(mlflow.tracking._tracking_service.utils, "_tracking_uri", uri)
    rows = [{key: case[key] for key in ("question", "passages")} for case in expected["cases"]]
    served = mlflow.pyfunc.load_model(expected["uri"]).predict(rows).to_dict("records")
    for found, case in zip(served, expected["cases"], strict=True):
        assert {key: found[key] for key in case["answers"][0]} == about(case["answers"][0])


def test_a_released_store_gains_its_study_and_loses_nothing(tmp_path):
    workspace = unpack("format-1-mlflow", tmp_path)
    before = Store(workspace).records()
    call_json("report", "--workspace", workspace)
    store = Store(workspace)
    for id, record in store.records().items():
        old, result = before[id], RunFolder.at(workspace, id).read("result")
        assert record.key == old.key
        assert record.tags.items() >= {k: v for k, v in old.tags.items() if k != "state"}.items()
        assert record.metrics.items() > old.metrics.items()
        assert len(store.client.get_metric_history(record.key, "curve/loss")) == result["epochs"]
        assert record.end - record.start == round(1000 * result["seconds"])
        assert store.client.get_run(record.key).inputs.dataset_inputs
        assert (tmp_path / "mlflow-artifacts" / record.key / "artifacts/curves.json").exists()
        assert ("mlflow.parentRunId" in record.tags) == (record.name != "plus")
    (study,) = all_studies(workspace)
    parent = store.parent(study)
    files = {file.path for file in store.client.list_artifacts(parent.key)}
    assert parent.done
    assert files >= {"summary.csv", "grid-dropout_figure.png", "report.html"}


@pytest.mark.parametrize("synced_first", [True, False])
def test_models_outlive_the_database_and_a_move(tmp_path, synced_first):
    old, new = unpack("format-1-mlflow", tmp_path / "old"), Location(tmp_path / "new")
    expected = json.loads((old / "expected.json").read_bytes())
    key = synced_first and synced_store(old).records()[expected["run"]].key
    shutil.move(old.local, new.local)
    store = synced_store(fabricated.with_empty_store(new.local))  # in place of mlflow.db

    model = store.client.get_logged_model(expected["uri"].removeprefix("models:/"))
    folder = new.local / "mlflow-artifacts/models" / model.model_id / "artifacts"
    assert (model.artifact_location, str(model.status)) == (folder.as_uri(), "READY")
    assert not old.exists()
    if synced_first:
        version = store.client.get_model_version_by_alias("reader", "champion")
        assert store.client.get_model_version_download_uri("reader", "1") == folder.as_uri()
        record = store.records()[expected["run"]]
        assert version.run_id == model.source_run_id == record.key == key
        assert record.done
        assert record.f1("test", "strict") == pytest.approx(200 / 3)
        assert record.tags["mlflow.note.content"] == "A note written in MLflow's pages."


@pytest.fixture
def studies(tmp_path):
    workspace = unpack("format-1-studies", tmp_path)
    return workspace, json.loads((tmp_path / "expected.json").read_bytes())


def test_studies_and_searches_keep_their_ids_scores_and_stress_results(studies):
    workspace, expected = studies
    at, work = ["--workspace", workspace], Workspace(str(workspace))
    main, sweep, search = (expected[name]["printed"] for name in ("reproduce", "sweep", "search"))
    assert set(work.studies()["id"]) == {main["study"], sweep["study"], search["search"]}
    planned = call_json(*expected["reproduce"]["command"], "--dry-run", *at)["runs"]
    assert [(r["run"], r["done"]) for r in planned] == [(r["run"], True) for r in main["runs"]]

    assert call(*expected["search"]["command"], *at)[0] == 2
    again = call_json(*expected["search"]["command"], "--reuse", *at)
    assert (again["search"], again["trials"]) == (search["search"], search["trials"])
    assert call_json("train", "--preset", again["preset"], *at)["run"] == search["best"]["run"]
    planned = call_json(*expected["sweep"]["command"], "--dry-run", *at)
    assert planned["name"] == work.study(sweep["study"]).name
    rows = work.study(planned["name"]).rows
    assert list(rows["mean"]) == pytest.approx([r["test"]["fuzzy"]["mean"] for r in sweep["rows"]])

    report = summary(write_report(workspace, study=main["study"]))
    stressed = next(run["run"] for run in main["runs"] if run["name"] == "adversarial")
    shown = [row for row in report["tables"]["robustness_fuzzy"] if row["row"] == "adversarial"]
    stored = RunFolder.at(workspace, stressed).read("stress")["conditions"]
    assert {(row["condition"], row["epsilon"]): row["fuzzy_f1"] for row in shown} == pytest.approx(
        {(each["kind"], each["epsilon"]): each["fuzzy"] for each in stored}
    )
    compared = report["tables"]["table4_differences"]
    assert {"control", "noise"} <= {d["against"] for d in compared if d["row"] == "adversarial"}

    work.study(sweep["study"]).remove()  # its first run's model is logged, and stays
    version = synced_store(workspace).client.get_model_version("reader", "1")
    assert version.source == expected["logged"]
    (description,) = workspace.local.glob("mlflow-artifacts/models/*/**/model.json")
    assert Reader.load(description.parent).answer("谁？", "王明修建了大桥。")


def test_a_run_and_a_rerun_that_stopped_in_mid_epoch_resume(studies):
    workspace, expected = studies
    dataset, stopped = open_dataset(workspace), expected["stopped"]
    settings = [word for word in stopped["command"] if "=" in word]
    config = load_recipe("sample", settings).resolve()
    task, steps = Task(workspace, dataset, config, 7, "sample"), []
    assert task.id == stopped["run"]
    progress = fit(task, on_progress=lambda progress, _: steps.append(progress.step)).progress
    assert steps[0] > 12
    assert [point["loss"] for point in progress.curve] == pytest.approx(stopped["losses"], rel=1e-3)

    task = Task(workspace, dataset, config, 1, "sample")
    old, rerun = task.run.read("result"), reruns.redirected(task, rerun=True)
    assert (rerun.is_rerun, rerun.id) == (True, expected["rerun"]["run"])
    fit(rerun)
    reruns.replace_old_result(rerun)
    assert task.run.read("result")["finished"] > old["finished"]
    assert not (workspace / "reruns").children()


@pytest.fixture
def format_2(tmp_path):
    workspace = unpack("format-2", tmp_path)
    return workspace, json.loads((tmp_path / "expected.json").read_bytes())


def test_format_2_models_answer_as_they_did_and_when_logged(format_2, monkeypatch):
    workspace, expected = format_2
    # The network points at the same "2", which a reader completes to its number and unit.
    expected["cases"][0]["answer"] |= {"text": "2006年", "end": 16}
    for case in expected["cases"]:
        folder = RunFolder.at(workspace, case["run"]).model
        assert (folder / "model.json").read_json(2)["format"] == 2
        for reader in Reader.load(folder.local), Reader(load_model(folder.local)):
            (answer,) = reader.answer(case["question"], case["passages"])
            assert {key: getattr(answer, key) for key in case["answer"]} == about(case["answer"])

    uri, case = synced_store(workspace).uri, expected["cases"][0]
    import mlflow

    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(mlflow.tracking._tracking_service.utils, "_tracking_uri", uri)
    row = {key: case[key] for key in ("question", "passages")}
    with loaded():  # it was logged with a plugin, which it runs
        logged = mlflow.pyfunc.load_model(expected["logged"]["uri"])
    (found,) = logged.predict([row]).to_dict("records")
    assert {key: found[key] for key in case["answer"]} == about(case["answer"])


def test_a_format_2_study_keeps_its_ids_scores_and_evaluated_file(format_2):
    workspace, expected = format_2
    work, stored, sources = (
        Workspace(str(workspace)),
        expected["study"],
        workspace.local / "sources",
    )
    study = work.study("signs")
    assert list(study.rows["mean"]) == stored["means"]
    on_other = study.answers("other.json").groupby("row")["score"].mean()
    assert on_other["sign"] / on_other["base"] == pytest.approx(42.5 / 35)
    assert "other.json" in (study.report() / "report.html").read_text("utf-8")
    assert "sign" in (study.export(workspace.local / "exported") / "grid-grid.yaml").read_text()

    splits = {name: sources / f"{name}.json" for name in ("train", "validation", "test")}
    assert work.preprocess(**splits, name="rooms").id == open_dataset(workspace, "rooms").id
    with loaded(sources / "sign_method.py"):
        asked = {"preset": "english", "settings": stored["settings"], "grid": sources / "grid.yaml"}
        again = work.tune(**asked, seeds=2, name="signs", reuse=True)
    assert (again.id, list(again.runs["run"])) == (stored["id"], stored["runs"])
    assert sum(item["kind"] == "run" for item in work.clean(study="signs")["removed"]) == 4


def test_a_run_of_0_2_resumes_with_the_same_losses(format_2):
    workspace, expected = format_2
    stopped, steps = expected["stopped"], []
    config = load_recipe("english", stopped["settings"]).resolve()
    task = Task(workspace, open_dataset(workspace, "rooms"), config, 5, "english")
    assert task.id == stopped["run"]
    curve = fit(task, on_progress=lambda progress, _: steps.append(progress.step)).progress.curve
    assert steps[0] > 25
    assert [point["loss"] for point in curve] == pytest.approx(stopped["losses"], rel=1e-3)
