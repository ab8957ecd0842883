"""What `tune` ends with, and `compare`."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from a3net.scoring import judge
from jobs.commands.report import print_summary
from pipeline.experiment.grids import Grid, sweep_grid
from pipeline.experiment.presets import load_recipe
from pipeline.experiment.studies import plan_study, record_study
from pipeline.report import summarize_study, summary, write_report
from pipeline.tracking import Store
from tests import fabricated
from tests.commands import call, call_json

SEEDS = range(4)
METHODS = Grid(
    name="methods",
    base="base",
    rows=[
        {"name": "base"},
        {"name": "control", "set": {"adversarial.epsilon.w_p": 0}},
        {"name": "lucky", "set": {"adversarial.epsilon.w_p": 0.1}},
        {"name": "good", "set": {"adversarial.epsilon.w_p": 0.2}},
        {"name": "close", "set": {"adversarial.epsilon.w_p": 0.3}},
    ],
)


@pytest.fixture(scope="module")
def study(tmp_path_factory, sample_dataset):
    """A user's own grid."""
    workspace = fabricated.with_empty_store(tmp_path_factory.mktemp("summary"))
    shutil.copytree(sample_dataset.location.local.parent, workspace.local / "data")
    recipe, data = load_recipe("quick"), sample_dataset
    study = record_study(workspace, plan_study(recipe, [METHODS], SEEDS).on(data.id, data.name))
    skills = {
        "base": {"skill": -5, "validation_skill": 0.1},
        "control": {"skill": -5, "validation_skill": 0.1},
        "lucky": {"skill": 5, "validation_skill": 0.1},
        "good": {"skill": 0.7, "validation_skill": 5},
        "close": {"skill": 0.6, "validation_skill": 1.05},
    }
    runs = {r.name: fabricated.train(workspace, data, r, **skills[r.name]) for r in study.rows}
    for run in runs["good"]:
        run.write("result", run.read("result") | {"seconds": 90.0})
    for run in runs["base"] + runs["control"] + runs["good"]:
        fabricated.stress_with_answers(run, data, 0.5)
    found = summarize_study(workspace, study.id, ["methods"])
    report = json.loads((workspace / "report/report.json").read_bytes())
    return SimpleNamespace(
        workspace=workspace, record=study, runs=runs, summary=found, tables=report["tables"]
    )


def compare(study, *words):
    return call_json("compare", *words, "--workspace", study.workspace)


def test_the_best_row_is_chosen_on_validation_and_only_what_is_shown_is_tied(study, capsys):
    result = study.summary.as_json()
    assert (result["best"], result["tied"]) == ("good", [])
    assert result["undecided"] == ["close"]
    for row in result["rows"]:
        for split in "validation", "test":
            scores = [run.read("result")[split]["strict"]["f1"] for run in study.runs[row["name"]]]
            expected = {"mean": np.mean(scores), "stderr": stats.sem(scores)}
            assert row[split]["strict"] == pytest.approx(expected)
    base, _, _, good, _ = result["rows"]
    gain = good["difference"]["fuzzy"]
    expected = good["test"]["fuzzy"]["mean"] - base["test"]["fuzzy"]["mean"]
    assert 0 < gain["low"] < gain["difference"] == pytest.approx(expected)
    assert (base["difference"], gain["conclusion"]) == (None, "better")
    assert (base["settings"], good["settings"]) == tuple(
        {"adversarial.epsilon.w_p": e} for e in (None, 0.2)
    )
    assert Path(result["figure"]).read_bytes().startswith(b"\x89PNG")

    print_summary(study.summary)
    shown = capsys.readouterr().out
    for part in "Best on validation: good", "ahead of close", "identical", result["table"]:
        assert part in shown
    assert "[+0.00, +0.00]" not in shown


def test_methods_are_set_against_the_control_with_their_costs(study):
    against = {line["row"]: line["against"] for line in study.tables["grid-methods_control"]}
    assert against == dict.fromkeys(["lucky", "good", "close"], "control")
    lines = {line["row"]: line for line in study.tables["grid-methods_differences"]}
    assert (lines["good"]["run_cost"], lines["close"]["run_cost"]) == (1.5, 1)
    assert "step_cost" not in lines["good"]  # a run's time says nothing of a step's
    assert {line["row"] for line in study.tables["grid-methods_robustness_control"]} == {"good"}


def test_the_study_is_a_parent_run_with_its_report(study):
    store = Store(study.workspace)
    parent = store.parent(study.record)
    assert {record.tags["mlflow.parentRunId"] for record in store.records().values()} == {
        parent.key
    }
    assert (parent.done, parent.tags["best"], parent.metrics["validation_fuzzy"]) == (
        True,
        "good",
        100,
    )
    assert "| good (best) |" in parent.tags["mlflow.note.content"]
    table = (store.artifacts / parent.key / "artifacts/summary.csv").read_text("utf-8-sig")
    assert len(table.splitlines()) == 1 + len(METHODS.rows)


def test_compare_gives_two_rows_the_reports_interval_before_its_correction(study):
    result = compare(study, "base", "methods/good")
    (line,) = [d for d in study.tables["grid-methods_differences"] if d["row"] == "good"]
    for kind in "strict", "fuzzy":
        for key in "difference", "p":
            assert result[kind][key] == pytest.approx(line[f"{kind}_{key}"])
        assert line[f"{kind}_low"] <= result[kind]["low"] < result[kind]["high"]
    assert compare(study, study.runs["base"][0].id, "good")["seeds_of"] == ["good"]


def test_compare_gives_two_runs_or_files_the_paired_t_interval(study, sample_dataset, tmp_path):
    a, b = study.runs["good"][0], study.runs["close"][1]
    pairs = sample_dataset.split("test").table.to_pylist()

    def right(run):
        lines = map(json.loads, run.predictions("test").read_bytes().splitlines())
        answers = zip(pairs, lines, strict=True)
        lexicon = sample_dataset.lexicon()
        return np.array([judge(p["answers"], a["answers"], lexicon)[1] for p, a in answers], float)

    gold = tmp_path / "gold.jsonl"
    rows = [
        {"id": p["passage_id"]} | {k: p[k] for k in ("question", "passage", "answers")}
        for p in pairs
    ]
    gold.write_text("\n".join(map(json.dumps, rows)))
    files = a.predictions("test"), b.predictions("test")
    low, high = stats.ttest_rel(100 * right(b), 100 * right(a)).confidence_interval()
    for words in (a.id, b.id[:6]), files, (a.id, files[1]), (*files, "--gold", gold):
        result = compare(study, *words, "--examples", 99)
        assert (result["fuzzy"]["low"], result["fuzzy"]["high"]) == pytest.approx((low, high))
        broken = {pairs[n]["passage_id"] for n in np.flatnonzero(right(a) > right(b))}
        assert {example["id"] for example in result["broken"]["examples"]} == broken != set()
    assert result["broken"]["examples"][0]["question"] in call("compare", *words)[1]
    validation = a.predictions("validation"), b.predictions("validation")
    assert compare(study, *validation)["split"] == "validation"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("base god", "Did you mean 'good'"),
        ("base main/bidaf", "is not a predictions file"),
        ("base good --split train", "test or validation"),
        ("base {0}/other.json", "Name the data"),
    ],
)
def test_compare_explains_mistakes(study, words, message, tmp_path, capsys):
    (tmp_path / "other.json").write_text('{"x": "y"}')
    words = words.format(tmp_path).split()
    assert call("compare", *words, "--workspace", study.workspace) == (2, "")
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    "grid",
    [
        METHODS,
        sweep_grid(
            {"adversarial.epsilon.w_p": [None, 0.3, 0.1, 0.2]},
            load_recipe("quick", ["adversarial=off"]),
        ),
    ],
    ids=["a grid file", "--sweep"],
)
def test_rows_that_differ_in_epsilon_are_drawn_over_it(
    grid, sample_workspace, sample_dataset, monkeypatch
):
    workspace = fabricated.with_empty_store(sample_workspace)
    _, rows = fabricated.plan(workspace, sample_dataset, [grid], seeds=[0])
    for row in rows.values():
        fabricated.train(workspace, sample_dataset, row)
    panels = []
    monkeypatch.setattr(
        "matplotlib.figure.Figure.savefig", lambda f, *_, **__: panels.extend(f.axes)
    )
    table = write_report(workspace).tables[0]
    assert (panels[0].get_xscale(), list(panels[0].containers[0][0].get_xdata())) == (
        "log",
        [0.1, 0.2, 0.3],
    )
    assert (
        "adversarial.epsilon"
        not in (workspace / f"report/{table.name}.tex")
        .read_bytes()
        .decode()
        .partition("toprule")[2]
    )


@pytest.mark.parametrize(
    "points",
    [
        [{"model.hidden": 32}, {"model.hidden": 8}],
        [{"model.hidden": 8, "model.u_hat_p": False}, {"model.hidden": 9, "model.u_hat_p": True}],
    ],
    ids=["line", "heat map with holes"],
)
def test_a_sweep_gets_its_figure_even_if_the_store_is_broken(
    points, sample_workspace, sample_dataset, monkeypatch
):
    workspace = fabricated.with_empty_store(sample_workspace)
    rows = [{"name": f"row{n}", "set": point} for n, point in enumerate(points)]
    grid = Grid(name="sweep", base="row0", rows=rows, axes=list(points[0]))
    study, planned = fabricated.plan(workspace, sample_dataset, [grid], seeds=[0])
    for row, skill in zip(planned.values(), (-5, 5), strict=True):
        fabricated.train(workspace, sample_dataset, row, skill=skill)
    if len(grid.axes) == 1:
        (workspace / "mlflow.db").write_bytes(b"no database" * 100)
    panels = []
    monkeypatch.setattr("matplotlib.axes.Axes.label_outer", lambda axes: panels.append(axes))
    result = summarize_study(workspace, study.id, ["sweep"]).as_json()

    assert (result["best"], result["tied"]) == ("row1", [])
    first, second = (row["test"]["fuzzy"]["mean"] for row in result["rows"])
    if len(grid.axes) == 1:
        assert [label.get_text() for label in panels[1].get_xticklabels()] == ["8", "32"]
        assert list(panels[1].containers[0][0].get_ydata()) == [second, first]
    else:
        assert panels[1].images[0].get_array().tolist() == [[first, None], [None, second]]
        assert summary(write_report(workspace))["figures"] == ["grid-sweep_figure"]
