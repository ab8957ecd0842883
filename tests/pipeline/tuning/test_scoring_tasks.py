"""Tests on Ray give what they give in one process. `doctor` shares the Ray, to save a start."""

import itertools
import json
import random

import numpy as np
import pytest

from a3net.scoring.official import score_answer
from pipeline.data.preprocess.stage import preprocess
from pipeline.data.synthetic.sample import write_sample
from pipeline.experiment.grids import Grid
from pipeline.experiment.presets import load_grids, load_recipe
from pipeline.experiment.runs import RunFolder
from pipeline.experiment.studies import plan_study
from pipeline.experiment.task import Task
from pipeline.storage import Location
from pipeline.tracking import Store
from pipeline.tuning.scoring_tasks import stress_runs, unstressed_runs
from tests import fabricated
from tests.commands import call, call_json
from tests.pipeline.training.test_abstention import squad
from tests.tasks import SMALL, fit, small_task


def test_the_reports_rows_are_stressed_once_each(tmp_path):
    workspace, recipe = Location(tmp_path), load_recipe("sample")
    main, *others = plan_study(recipe, load_grids("all"), 1).on("data", "data").grids.values()
    runs = {row.name: RunFolder.at(workspace, row.runs[0]) for row in main.rows}
    runs["base"].predictions("stress/distractor").write_bytes(b"")
    for name in "base", "noise":  # 0.1.0 kept no answers for the second
        runs[name].write("stress", {})
    wanted = [runs[name] for name in ("control", "noise", "adversarial")]
    assert unstressed_runs(workspace, [main, *others]) == wanted

    grid = load_grids("main")[0].model_copy(update={"stress": None})
    (own,) = plan_study(recipe, [grid], 1).on("data", "data").grids.values()
    assert len(unstressed_runs(workspace, [main, own])) == len(runs) - 1


@pytest.mark.usefixtures("local_ray")
def test_tasks_measure_what_one_process_does(sample_dataset, tmp_path, capsys):
    task = small_task(tmp_path, sample_dataset, "train.epochs=1")
    fit(task)
    unfinished = RunFolder.at(task.workspace, "0" * 12)
    stress_runs(task.workspace, [unfinished, task.run], sample_dataset, "cpu")
    assert unfinished.read("stress") is None
    assert "1 of 1" in capsys.readouterr().err

    write_sample(tmp_path / "sample", questions=200)
    command = ["stress", task.run.model, tmp_path / "sample", "--device", "cpu"]
    here = call_json(*command)
    assert task.run.read("stress") == {"format": 1, "split": "test", **here}
    kept = call_json("score", tmp_path / "sample", task.run.predictions("stress/pgd/0.1"))
    assert kept["fuzzy"]["f1"] == here["conditions"][-4]["fuzzy"]
    assert len({condition["fuzzy"] for condition in here["conditions"]}) > 1
    assert [c["epsilon"] for c in here["conditions"] if c["kind"] == "pgd"] == [3e-2, 1e-1]
    changed = [*command, "--epsilon", "0.5", "--seed", "3"]
    assert call_json(*changed, "--address", "auto") == call_json(*changed)


def write_english(file, numbers, variants=0):
    """Like AddSent, each question with `variants` that have a distracting sentence."""
    rows = []
    for number in numbers:
        luck = random.Random(number)
        for variant in range(variants + 1):
            city, other = luck.sample(["New York", "Rome", "San Juan", "Oslo", "Cape Town"], 2)
            text = f"Person{number} lives in {city}." + f" Bob lives in {other}." * bool(variant)
            id = f"q{number}" + f"-turk{variant}" * bool(variant)
            question = f"Where does Person{number} live?"
            rows.append({"id": id, "question": question, "context": text, "answers": [city]})
    file.write_text("\n".join(map(json.dumps, rows)))
    return rows


@pytest.mark.usefixtures("local_ray")
def test_an_english_study_is_tested_on_another_file_by_squad(tmp_path, monkeypatch):
    workspace = fabricated.with_empty_store(tmp_path / "work")
    files = {"train": tmp_path / "train.jsonl", "validation": tmp_path / "validation.jsonl"}
    write_english(files["train"], range(40))
    write_english(files["validation"], range(40, 50))
    gold = write_english(hard := tmp_path / "hard.jsonl", range(38, 38 + 30, 2), variants=2)
    dataset = preprocess(workspace, None, name="english", **files)
    shares = [{"name": "all"}, {"name": "half", "set": {"train.fraction": 0.5}}]
    grid = Grid(name="shares", base="all", rows=shares)
    study, rows = fabricated.plan(workspace, dataset, [grid], [0, 1], "sample", SMALL)
    runs = {name: [] for name in rows}
    for name, seed in itertools.product(rows, [0, 1]):
        task = Task(workspace, dataset, rows[name].settings, seed, name)
        task.describe()
        runs[name].append(fit(task).task.run)
    command = "evaluate", study.id, hard, "--workspace", workspace, "--device", "cpu"
    result = call_json(*command)

    def scores(run):
        """By question: its original, and its variants."""
        call("predict", run.model, hard, "--out", tmp_path / "p", "--format", "squad")
        given = json.loads((tmp_path / "p").read_text())
        f1 = [100 * score_answer(row["answers"], given[row["id"]], "squad")[1] for row in gold]
        return np.reshape(f1, (-1, 3))

    whole, half = (np.array([scores(run) for run in own]) for own in runs.values())
    base, other = result["rows"]
    assert (result["metric"], result["seen"]) == ("squad", {"train": 1, "validation": 5})
    assert 0 < base["mean"] == pytest.approx(whole.mean())
    assert other["low"] <= other["difference"] == pytest.approx(half.mean() - whole.mean())
    assert base["mean"] > base["worst_case"]["mean"] == pytest.approx(whole[..., 1:].min(2).mean())

    record = Store(workspace).records()[runs["all"][0].id]
    assert record.metrics[f"files/{result['test']}/squad"] == pytest.approx(whole[0].mean())
    assert record.scores("validation")["squad"] == max(
        point["validation_squad"] for point in runs["all"][0].read("curves")["points"]
    )
    text = (workspace / "report/report.md").read_bytes().decode()
    assert "Fuzzy" not in text
    assert "by SQuAD EM" in (workspace / "report/report.html").read_bytes().decode()  # as counted
    for part in "1 of the 15 questions of hard.jsonl", "Worst case SQuAD F1", "learning curve":
        assert part in text

    stressed = call_json("stress", runs["all"][0].model, hard, "--device", "cpu")["conditions"]
    assert [condition["kind"] for condition in stressed[-2:]] == ["typo", "distractor"]

    monkeypatch.setattr("pipeline.tuning.scoring_tasks.ray_session", None)  # nothing is left to do
    status, shown = call(*command[:2], hard.rename(tmp_path / "moved.jsonl"), *command[3:])
    assert (status, f"{base['mean']:.2f}" in shown) == (0, True)


@pytest.mark.usefixtures("local_ray")
def test_a_study_abstains_on_a_file_with_unanswerable_questions(tmp_path):
    workspace = fabricated.with_empty_store(tmp_path / "work")
    sizes = {"train": range(100, 300), "validation": range(300, 340), "test": range(400, 440)}
    files = {n: squad(tmp_path / f"{n}.json", "english", rooms) for n, rooms in sizes.items()}
    dataset = preprocess(workspace, None, name="two", **files)
    settings = ["model.hidden=8", "train.epochs=6", "model.no_answer=true", "train.negatives=0.4"]
    grid = Grid(name="one", base="base", rows=[{"name": "base"}])
    study, rows = fabricated.plan(workspace, dataset, [grid], [0], "sample", settings)
    task = Task(workspace, dataset, rows["base"].settings, 0, "base")
    task.describe()
    own = fit(task).task.run.read("result")["test"]["squad"]["f1"]
    found = call_json("evaluate", study.id, files["test"], "--workspace", workspace)
    assert found["rows"][0]["mean"] == pytest.approx(own)
    assert own > 50  # the most without abstaining


@pytest.mark.usefixtures("local_ray")
def test_doctor_passes_this_machine_and_leaves_nothing(tmp_path):
    status, output = call("doctor", "--workspace", tmp_path / "new")
    assert status == 0, output
    assert [line.split()[:2] for line in output.splitlines()[1:-1]] == [
        ["ok", check] for check in ("versions", "card", "kernels", "all-reduce", "workspace")
    ]
    assert list(tmp_path.iterdir()) == []
