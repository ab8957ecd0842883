"""Studies and runs as things to name, list, report and remove. Their results are made up."""

import inspect
import json
import subprocess
import sys

import pytest
import typer.main

from jobs.cli import app
from pipeline import InputError, Workspace
from pipeline.experiment.grids import sweep_grid
from pipeline.experiment.presets import load_recipe
from pipeline.experiment.runs import code_fingerprint
from pipeline.tracking import Store, database
from pipeline.tracking.parents import PARENT
from pipeline.tracking.store import EXPERIMENT
from tests import fabricated
from tests.commands import call, call_json
from tests.tasks import fit, small_task


@pytest.fixture
def work(sample_workspace, sample_dataset):
    """The studies `a` and `b`, which share the runs of model.hidden=16."""
    place = fabricated.with_empty_store(sample_workspace)
    for name, sizes in {"a": [8, 16], "b": [16, 32]}.items():
        grid = sweep_grid({"model.hidden": sizes}, load_recipe("quick"))
        _, rows = fabricated.plan(place, sample_dataset, [grid], seeds=(0, 1), name=name)
        for row, size in zip(rows.values(), sizes, strict=True):
            fabricated.train(place, sample_dataset, row, skill=size / 40, code=code_fingerprint())
    return Workspace(sample_workspace)


def test_runs_trained_elsewhere_are_found_and_each_study_has_its_report(work, sample_workspace):
    study = work.tune(preset="quick", sweep={"model.hidden": [8, 16]}, seeds=2, name="a")
    runs, rows = study.runs, study.rows
    assert runs[["model.hidden", "seed"]].values.tolist() == [[8, 0], [8, 1], [16, 0], [16, 1]]
    scores = runs.groupby("model.hidden")["test_fuzzy"]
    assert list(rows["mean"]) == list(rows["test_fuzzy"]) == pytest.approx(list(scores.mean()))
    assert list(rows["stderr"]) == pytest.approx(list(scores.sem()))
    assert rows["difference"][1] == pytest.approx(rows["mean"][1] - rows["mean"][0])
    assert "model.hidden" in study._repr_html_()

    assert work.study("b").report() == sample_workspace / "reports/b"
    ids = dict(work.studies()[["name", "id"]].values)
    for folder, name in ("reports/a", "a"), ("reports/b", "b"), ("report", "b"):
        index = json.loads((sample_workspace / folder / "report.json").read_bytes())
        assert index["study"] == ids[name]

    (sample_workspace / "reports/b/notes.txt").write_text("mine")
    work.clean(study=["a", ids["b"]])
    left = [path.name for path in (sample_workspace / "reports").rglob("*")]
    assert (left, len(work.runs()), len(work.studies())) == (["b", "notes.txt"], 0, 0)


def test_listing_shows_what_differs_and_writes_no_report(work, sample_workspace):
    at = "--workspace", sample_workspace
    assert [(s["name"], s["done"]) for s in call_json("studies", *at)["studies"]] == [
        ("a", 4),
        ("b", 4),
    ]
    assert sorted(work.runs()["model.hidden"]) == [8, 8, 16, 16, 32, 32]
    assert call_json("runs", *at)["runs"][0]["settings"] == {"model.hidden": 8}
    assert all(id in call("runs", *at)[1] for id in work.runs()["run"])
    assert "4 of 4" in call("studies", *at)[1]
    assert not list(sample_workspace.rglob("report.html"))


def test_a_name_belongs_to_one_study(work):
    for name in "a", "A":
        with pytest.raises(InputError, match="is taken"):
            work.tune(preset="plus", sweep={"model.hidden": [8]}, name=name)
    with pytest.raises(InputError, match="is taken"):
        work.tune(preset="quick", search={"model.hidden": (4, 8)}, name="a")
    with pytest.raises(InputError, match="no study 'c'"):
        work.study("c")


def test_removal_spares_what_others_have_and_reaches_mlflow(work, sample_workspace, sample_dataset):
    a, b = (list(work.study(name).runs["run"]) for name in "ab")
    config = sample_workspace / "runs" / a[0] / "config.json"  # as `train` would have named it
    config.write_text(json.dumps(json.loads(config.read_bytes()) | {"name": "quick"}))
    before, id_of_b = set(work.runs()["run"]), work.study("b").id

    with (work.location / "runs" / a[1]).lock(), pytest.raises(InputError, match="is using"):
        work.clean(study="a")
    with pytest.raises(InputError, match="digits or more"):
        work.clean(run=a[1][:5])
    planned = work.clean(study="a", dry_run=True)
    assert set(work.runs()["run"]) == before
    removed = call_json("clean", "--study", "a", "--workspace", sample_workspace)
    assert removed == planned | {"dry_run": False}
    assert (
        set(work.runs()["run"]) == {a[0], *b} == {p.name for p in config.parents[1].glob("[!.]*")}
    )

    store = Store(work.location)
    tags = {run.info.run_id: run.data.tags for run in store.client.search_runs([store.experiment])}
    parents = {t["run"]: tags[t[PARENT]]["study"] for t in tags.values() if PARENT in t}
    assert (len(tags), parents) == (6, dict.fromkeys(b, id_of_b))
    assert {folder.name for folder in store.artifacts.iterdir()} <= tags.keys()

    assert work.clean(run=b[0])["incomplete"] == ["b"]
    assert list(work.study("b").runs["done"]) == [False, True, True, True]
    assert b[0] not in store.records()


@pytest.mark.parametrize(
    "name",
    [
        "preprocess",
        "train",
        "tune",
        "reproduce",
        "build-reader",
        "predict",
        "score",
        "stress",
        "compare",
    ],
)
def test_a_method_takes_each_flag_of_its_command(name):
    from pipeline.workspace.workspace import Training

    keywords = set(inspect.signature(getattr(Workspace, name.replace("-", "_"))).parameters)
    keywords |= Training.__optional_keys__ if "training" in keywords else set()
    command = typer.main.get_command(app).commands[name]
    flags = {p.opts[0].removeprefix("--").replace("-", "_") for p in command.params}
    assert flags - keywords - {"workspace"} == {"json", *["set"] * ("settings" in keywords)}


LIGHT = """
import sys
import jobs.cli
assert not {"numpy", "pyarrow", "pydantic"} & sys.modules.keys()
from pipeline import Workspace
study = Workspace(sys.argv[1]).tune(grid="all", preset="quick", dry_run=True)
assert len(study.runs) == 75
print(*{"torch", "ray", "mlflow", "optuna", "matplotlib"} & sys.modules.keys())
"""


@pytest.mark.long
def test_help_and_planning_import_nothing_heavy(sample_workspace):
    command = [sys.executable, "-c", LIGHT, sample_workspace]
    assert subprocess.check_output(command, text=True).split() == []
    assert not (sample_workspace / "studies").exists()


@pytest.mark.parametrize(
    ("command", "grids", "rows"),
    [
        ("tune", ["main", "ablation"], 11),
        ("reproduce", ["ablation", "main", "main"], 11),
        ("reproduce", ["all", "main"], 25),
        ("reproduce", [], 25),
    ],
)
def test_every_grid_that_is_named_is_planned(
    sample_workspace, sample_dataset, command, grids, rows
):
    flags = [word for grid in grids for word in ("--grid", grid)]
    flags += ["--workspace", sample_workspace, "--data", sample_dataset.id, "--seeds", 1]
    assert len(call_json(command, *flags, "--dry-run")["runs"]) == rows


@pytest.mark.long
def test_a_study_is_not_removed_while_tune_starts_on_it(work, monkeypatch):
    refusals = []

    def remove_it(*_):
        script = f"import pipeline; pipeline.Workspace({str(work.location)!r}).clean(study='a')"
        refusals.append(subprocess.run([sys.executable, "-c", script], capture_output=True).stderr)

    monkeypatch.setattr("pipeline.tuning.study.check_stored", remove_it)
    assert all(work.tune(name="a").runs["done"])
    assert b"is using the study" in refusals[0]
    assert len(work.clean(study="a")["removed"]) == 3


def test_a_run_that_train_asked_for_stays_whatever_it_is_called(work):
    run = work.train(preset="quick", settings={"model.hidden": 8}, seed=1)  # a's, and done
    assert run.id in work.clean(study="a")["kept"]
    assert list(work.runs()["model.hidden"]).count(8) == 1


def test_a_name_that_is_anothers_id_is_never_taken_for_it(work, sample_workspace):
    a, b = work.study("a"), work.study("b")
    with pytest.raises(InputError, match="is the id of"):
        work.tune(preset="quick", sweep={"model.hidden": [8]}, name=str(a.id))
    file = sample_workspace / "studies" / f"{b.id}.json"  # as version 0.2 allowed
    file.write_text(json.dumps(json.loads(file.read_bytes()) | {"given_name": a.id}))
    with pytest.raises(InputError, match="fits several"):
        work.clean(study=str(a.id))
    a.remove()
    assert list(work.studies()["id"]) == [b.id]


def test_removal_deletes_the_artifacts_in_another_store(work, tmp_path):
    from mlflow import MlflowClient

    other = database.database_path(fabricated.with_empty_store(tmp_path / "server"))
    client = MlflowClient(uri := database.database_uri(other))
    client.create_experiment(f"{EXPERIMENT} {work.location}", (tmp_path / "artifacts").as_uri())
    work = Workspace(work.location, tracking_uri=uri)
    work.report("a")
    assert len(list((tmp_path / "artifacts").rglob("test.jsonl"))) == 6
    (record, *_) = Store(work.location, uri).records().values()
    client.delete_run(record.key)  # as a rerun does
    work.clean(study=["a", "b"])
    assert [file for file in (tmp_path / "artifacts").rglob("*") if file.is_file()] == []


def test_the_commands_that_judge_a_model_are_methods(sample_workspace, sample_dataset, tmp_path):
    work, file = Workspace(sample_workspace), sample_dataset.sources["test"]["file"]
    task = small_task(sample_workspace, sample_dataset, "adversarial=off")
    task.describe()
    own = fit(task).task.run.read("result")["test"]["fuzzy"]["f1"]
    work.predict(task.id, file, out=tmp_path / "answers.jsonl")
    scored = work.score(file, tmp_path / "answers.jsonl")
    assert scored["fuzzy"]["f1"] == work.evaluate(task.id, file)["fuzzy"]["f1"] == own
    assert work.compare(task.id, tmp_path / "answers.jsonl")["fuzzy"]["difference"] == 0
    assert work.stress(task.id, file, epsilon=0.1)["conditions"][0]["fuzzy"] == own
