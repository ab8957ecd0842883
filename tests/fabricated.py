"""Run folders as training leaves them, with seeded made-up answers instead of a model's."""

import functools
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from pipeline.evaluation.file_tests import FileTest
from pipeline.evaluation.gold import Gold
from pipeline.evaluation.prediction_files import json_lines
from pipeline.evaluation.tests import keep_stress, run_metric
from pipeline.experiment.presets import load_grids, load_recipe
from pipeline.experiment.studies import plan_study, record_study
from pipeline.experiment.task import Task
from pipeline.storage import Location
from pipeline.tracking import database


def start(workspace, dataset, config, seed, name="base"):
    task = Task(workspace, dataset, config, seed, name)
    task.describe()
    return task.run


def curve(epochs, level=50.0, kinds=("strict", "fuzzy")):
    return [
        {"epoch": epoch, "step": 10 * epoch, "loss": (200 - level) / 25 / epoch**0.5}
        | {
            f"{split}_{kind}": level * (1 - 0.5**epoch)
            for split in ("validation", "test")
            for kind in kinds
        }
        for epoch in range(1, epochs + 1)
    ]


def finish(
    run,
    dataset,
    skill=0.5,
    validation_skill=None,
    tagger=False,
    best_epoch=3,
    code="aaa",
    rise=None,
):
    """`skill` is about the share of right answers. Runs find the same pairs hard."""
    scores, metric = {"test": None}, run_metric(run)
    for split in sorted({"validation", "test"} & set(dataset.splits)):
        luck, difficulty = random.Random(run.id + split), random.Random(split)
        level = validation_skill if split == "validation" and validation_skill else skill
        pairs = dataset.split(split).table.select(["passage_id", "passage", "answers"]).to_pylist()
        lines = [_line(p, difficulty.random() + luck.gauss(0, 0.1) < level) for p in pairs]
        for line in lines if tagger else ():
            times = luck.choice([0, 1, 1, 2, 2])
            line["answers"] *= times
            line["spans"] *= times
        run.predictions(split).write_bytes(json_lines(lines))
        answers = [line["answers"] for line in lines]
        scores[split] = metric.scores([p["answers"] for p in pairs], answers, dataset.lexicon())
    points = curve(4, metric.of(scores["validation"]), [m.name for m in metric.family])
    for point in points if rise is not None else ():
        point["loss_rise"] = rise * point["epoch"] / 2.5
    run.write("curves", {"points": points})
    summary = {"run": run.id, "code": code, "epochs": 4, "best_epoch": best_epoch, "steps": 40}
    summary |= {"seconds": 60.0, "finished": 2e9, "parameters": 9, "hardware": "CPU", "workers": 1}
    run.write("result", summary | scores)


def _line(pair, right):
    passage, gold = pair["passage"], pair["answers"][0]
    start, length = (passage.index(gold), len(gold)) if right and gold in passage else (0, 2)
    span = {"start": start, "end": start + length, "score": 0.5}
    return {"id": pair["passage_id"], "answers": [passage[start : span["end"]]], "spans": [span]}


def stress(run, loss):
    """Scores without their answers, as 0.1.0 kept them. They fall by `loss` a step."""
    clean = run.read("result")["test"]["fuzzy"]["f1"]
    steps = [("clean", None, 0), ("homophone", None, 1), ("traditional", None, 2)]
    steps += [("distractor", None, 3)]
    steps += [(k, 10.0 ** (n - 5), n) for k in ("adversarial", "noise") for n in range(1, 5)]
    conditions = [
        {"kind": kind, "epsilon": e, "strict": clean - n * loss - 1, "fuzzy": clean - n * loss}
        for kind, e, n in steps
    ]
    run.write("stress", {"split": "test", "pairs": 60, "conditions": conditions})


def stress_with_answers(run, dataset, skill, further=()):
    gold, luck = Gold.of_split(dataset, "test").positives(), random.Random(run.id)
    answers = {
        condition: [p.answers[:1] if luck.random() < skill else ["x"] for _, p in gold.pairs]
        for condition in [("clean", None), ("noise", 0.1), ("homophone", None), *further]
    }
    keep_stress(run, "test", gold, answers)
    return answers


def evaluate(workspace, dataset, study, file, skills):
    """What `evaluate STUDY FILE` stores, for runs with these skills."""
    test = FileTest.read(file, dataset).add_to(workspace, study.id)
    for run, skill in skills:
        luck = random.Random(run.id)
        test.keep(
            run, [p.answers[:1] if luck.random() < skill else ["x"] for _, p in test.gold.pairs]
        )


def plan(workspace, dataset, grids, seeds=(1, 2, 3), preset="quick", overrides=(), name=None):
    """Record a study, and give its rows by name. `grids` is a name, a path or a list of grids."""
    recipe = load_recipe(preset, overrides)
    grids = grids if isinstance(grids, list) else load_grids(str(grids))
    planned = plan_study(recipe, grids, seeds, name).on(dataset.id, dataset.name)
    return record_study(workspace, planned), {row.name: row for row in planned.rows}


def train(workspace, dataset, row, seeds=None, **how):
    runs = [start(workspace, dataset, row.settings, seed, row.name) for seed in seeds or row.runs]
    for run in runs:
        finish(run, dataset, tagger=row.settings.model.gives_several_answers, **how)
    return runs


def with_empty_store(folder):
    """The workspace at `folder`, given a copy of one store, as each takes seconds to create."""
    workspace = Location(folder)
    Location(database.database_path(workspace)).write_bytes(_empty_store())
    return workspace


def with_mount(mount, folder, code, *arguments, workspace):
    """Run Python in a mount namespace of its own, after the shell's `mount` with `folder` as $0."""
    namespace = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    probe = ["env", *namespace, mount, str(folder)]
    if subprocess.run(probe, capture_output=True, check=False).returncode:
        pytest.skip("needs a mount namespace")
    python = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(
        [*namespace, f'{mount} && exec "$@"', str(folder), *python],
        env=os.environ | {"A3NET_WORKSPACE": str(workspace)},
        cwd=Path(__file__).parents[1],
        capture_output=True,
        text=True,
        check=False,
    )


@functools.cache
def _empty_store():
    database.configure_mlflow()
    with tempfile.TemporaryDirectory() as folder:
        database.create_database(Path(folder, "mlflow.db"), Path(folder, "mlflow-artifacts"))
        return Path(folder, "mlflow.db").read_bytes()
