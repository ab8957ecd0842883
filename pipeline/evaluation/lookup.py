"""A study's rows, tests and stored answers, by the names that users give them."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from a3net.errors import InputError, suggest
from a3net.scoring.metrics import Metric
from pipeline.data.dataset import Dataset
from pipeline.evaluation.file_tests import file_tests
from pipeline.evaluation.gold import Gold
from pipeline.evaluation.tests import Test, final_split, stress_name
from pipeline.experiment.config import TrainConfig
from pipeline.experiment.runs import RunFolder
from pipeline.experiment.studies import StudyGrid, StudyRecord, StudyRow, choose_study
from pipeline.storage import Location

SPLITS = "test", "validation"  # that runs keep predictions for, the preferred one first
PAPER_GRIDS = "main", "ablation", "targets", "eps"
TestName = str | os.PathLike[str]


def named_rows(study: StudyRecord) -> dict[str, StudyRow]:
    """By GRID/ROW, and by name where the study's grids agree on what it means."""
    rows = {f"{grid.name}/{row.name}": row for grid in study.grids.values() for row in grid.rows}
    for row in study.rows:
        namesakes = [other for other in study.rows if other.name == row.name]
        if all(other.settings == row.settings for other in namesakes):
            seeds = {seed: id for other in namesakes for seed, id in other.runs.items()}
            rows[row.name] = row.model_copy(update={"runs": seeds})
    return rows


def distinct_rows(study: StudyRecord) -> dict[str, StudyRow]:
    """Each row once, by its shortest name."""
    rows = named_rows(study)
    pairs = ((grid, row) for grid in study.grids.values() for row in grid.rows)
    names = (row.name if row.name in rows else f"{grid.name}/{row.name}" for grid, row in pairs)
    return {name: rows[name] for name in names}


def find_row(study: StudyRecord, name: str) -> StudyRow:
    if row := named_rows(study).get(name):
        return row
    raise InputError(
        f"The study {study.name} has no row '{name}'. {suggest(name, distinct_rows(study))}"
    )


def in_order(study: StudyRecord) -> list[StudyGrid]:
    """Table 4's grid comes first, then the user's own, then the paper's others."""
    order = {name: place for place, name in enumerate(PAPER_GRIDS)}
    return sorted(study.grids.values(), key=lambda grid: order.get(grid.name, 0.5))


def base_of(grid: StudyGrid) -> StudyRow:
    return next(row for row in grid.rows if row.name == grid.base)


def study_metric(study: StudyRecord | None, dataset: Dataset) -> Metric:
    """A study has one, even where a row chose its epochs by another."""
    grids = in_order(study) if study else []
    return (base_of(grids[0]).settings.train if grids else TrainConfig()).metric_on(dataset)


def finished_runs(workspace: Location, row: StudyRow) -> dict[int, RunFolder]:
    runs = {seed: RunFolder.at(workspace, id) for seed, id in sorted(row.runs.items())}
    return {seed: run for seed, run in runs.items() if run.done}


def find_test(
    workspace: Location,
    dataset: Dataset,
    study: StudyRecord | None,
    runs: Sequence[RunFolder],
    name: TestName | None,
) -> Test:
    """A split, a file as it was given to `evaluate`, or a condition of stress, such as pgd/0.1."""
    name = final_split(dataset) if name is None else os.fspath(name)
    splits = [split for split in SPLITS if split in dataset.splits]
    if name in splits:
        return Test.of_split(dataset, name)
    files = file_tests(workspace, study.id, dataset.lexicon()) if study else []
    path = Path(name).expanduser().resolve()
    for fitting in (
        [test for file in files for test in file.tests if name == test.label],
        [file.tests[0] for file in files if name in (file.name, file.id)],
        [file.tests[0] for file in files if str(path) == file.source],
        [file.tests[0] for file in files if _may_mean(path, file.source or file.name)],
    ):
        if len(fitting) == 1:
            return fitting[0]
    stored = (c for run in runs for c in (run.read("stress") or {}).get("conditions", ()))
    found = ((each["kind"], each["epsilon"]) for each in stored)
    conditions = {stress_name(each).removeprefix("stress/"): each for each in found}
    if condition := conditions.get(name.removeprefix("stress/")):
        return Test.of_stress(Gold.of_split(dataset, final_split(dataset)).positives(), condition)
    known = ", ".join([*splits, *(file.name for file in files), *conditions])
    raise InputError(
        f"'{name}' names none of these tests: {known}. "
        f"`a3net-pipeline evaluate {study.name if study else 'STUDY'} FILE` adds a file."
    )


def _may_mean(given: Path, source: str) -> bool:
    """A name without its folder, endings or split, unless that is another file that exists."""
    name = Path(source).name
    is_another = given.exists() and os.path.exists(source)
    return not is_another and (
        name == given.name or name.startswith((f"{given.name}.", f"{given.name} ("))
    )


def study_answers(
    workspace: Location, study: str, test: TestName | None = None
) -> Iterator[dict[str, Any]]:
    """A line for each row, seed and pair. `score` is what it earns in the study's metric."""
    dataset, record = choose_study(workspace, None, study)
    assert record
    rows = {name: finished_runs(workspace, row) for name, row in distinct_rows(record).items()}
    runs = [(name, seed, run) for name, own in rows.items() for seed, run in own.items()]
    found = find_test(workspace, dataset, record, [run for *_, run in runs], test)
    gold, metric = found.gold, study_metric(record, dataset)
    for name, seed, run in runs:
        if not run.predictions(found.name).exists():
            continue
        answers = found.answers(run)
        credits = gold.credits(metric, answers)
        for pair in found.counted_pairs(metric, answers):
            question, passage = gold.pairs[pair]
            line = {"row": name, "seed": seed, "id": passage.id, "question": question.text}
            line |= {"gold": list(passage.answers), "answer": " / ".join(answers[pair])}
            yield line | {"score": 100 * credits[pair]}
