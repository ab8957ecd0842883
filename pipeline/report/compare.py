"""The `compare` stage: two runs, rows or predictions files, paired by question and by seed."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from a3net.errors import InputError, suggest
from pipeline.console import warn
from pipeline.data.dataset import Dataset, open_dataset
from pipeline.evaluation.score import choose_split, find_lexicon, read_predictions
from pipeline.experiment.runs import Run, all_runs, find_run
from pipeline.experiment.studies import StudyRow, all_studies
from pipeline.ingest import ReadLog, ReadOptions, find_source, read_questions
from pipeline.report.gold import KINDS, Answers, Gold
from pipeline.report.intervals import paired_interval
from pipeline.report.results import choose
from pipeline.report.verdicts import judge_together
from pipeline.storage import Location

_SPLITS = "test", "validation"  # that runs keep predictions for, the preferred one first


@dataclass(frozen=True)
class Side:
    """A predictions file, a run, or a row's finished runs by seed."""

    name: str
    runs: dict[int, Run]
    dataset: Dataset | None = None
    file: Path | None = None

    def answers(self, seed: int, split: str, gold: Gold) -> Answers:
        """A side with one set of answers gives it for every seed."""
        path = self.file or _predictions_file(
            self.runs.get(seed) or next(iter(self.runs.values())), split
        )
        given = read_predictions(path)
        missing = [id for id in gold.ids if id not in given]
        if len(missing) == len(gold.ids):
            raise InputError(
                f"No id in {path} is among the gold answers: it has ids like {next(iter(given))!r}"
                f", not {gold.ids[0]!r}. Name the data that it was predicted from with --gold."
            )
        if missing:
            warn(f"{path} lacks {len(missing):,} of the pairs. They count as unanswered.")
        return [given[id].answers if id in given else () for id in gold.ids]


def find_side(workspace: Location, name: str, data: str | None, study: str | None) -> Side:
    if (path := Path(name).expanduser()).is_file():
        return Side(name, {}, file=path)
    rows = _rows(workspace, data, study)
    if name in rows:
        runs = {seed: Run.at(workspace, id) for seed, id in sorted(rows[name].runs.items())}
        if not (runs := {seed: run for seed, run in runs.items() if run.done}):
            raise InputError(f"No run of the row '{name}' has finished. Tune its grid first.")
    elif name and any(run.id.startswith(name) for run in all_runs(workspace)):
        runs = {0: find_run(workspace, name)}
    else:
        advice = suggest(name, [row for row in rows if "/" not in row]) if rows else ""
        raise InputError(
            f"'{name}' is not a predictions file, a run in {workspace}, or a row of its study. "
            + (advice or "`a3net-pipeline runs` lists the runs.")
        )
    first = next(iter(runs.values()))
    if not (data_id := (first.read("config") or {}).get("data", {}).get("id")):
        raise InputError(f"{first.folder / 'config.json'} is missing or damaged. Restore it.")
    return Side(name, runs, open_dataset(workspace, data_id))


def _rows(workspace: Location, data: str | None, study: str | None) -> dict[str, StudyRow]:
    """By GRID/ROW, and by name where the tuned grids agree on what it means."""
    chosen = choose(workspace, data, study)[1] if study or all_studies(workspace) else None
    grids = list(chosen.grids.values()) if chosen else []
    rows = {f"{grid.name}/{row.name}": row for grid in grids for row in grid.rows}
    tuned = [row for grid in grids if grid.requested for row in grid.rows]
    for row in tuned:
        namesakes = [other for other in tuned if other.name == row.name]
        if all(other.settings == row.settings for other in namesakes):
            seeds = {seed: id for other in namesakes for seed, id in other.runs.items()}
            rows[row.name] = row.model_copy(update={"runs": seeds})
    return rows


def _predictions_file(run: Run, split: str) -> Path:
    if not (file := run.predictions(split)).exists():
        raise InputError(f"Run {run.id} has no predictions for '{split}': {file} is missing.")
    return file.cached()


def gold_of_file(path: Path, split: str | None, lexicon: Path | None, options: ReadOptions) -> Gold:
    """The labelled pairs of a user's data, as `score` reads them."""
    source, log = find_source(path, options), ReadLog()
    read = read_questions(choose_split(source, split, path), log)
    pairs = [(n, q, p) for n, q in enumerate(read) for p in q.passages if p.answers]
    for message in log.warnings():
        warn(message)
    if not pairs:
        raise InputError(f"{path} has no gold answers to score against. Give a labelled file.")
    return Gold(
        ids=[passage.id for _, _, passage in pairs],
        questions=[question.text for _, question, _ in pairs],
        passages=[passage.text for _, _, passage in pairs],
        answers=[passage.answers for _, _, passage in pairs],
        question_numbers=np.unique([n for n, _, _ in pairs], return_inverse=True)[1],
        lexicon=find_lexicon(lexicon, path, source),
    )


def gold_of_workspace(
    workspace: Location, sides: tuple[Side, Side], data: str | None, split: str | None
) -> tuple[Gold, str, Dataset]:
    """From the runs' data set, or for two files from the workspace's."""
    datasets = [side.dataset for side in sides if side.dataset]
    if not datasets and not (workspace / "data").exists():
        raise InputError("Two predictions files need their gold answers. Add --gold FILE.")
    dataset, *others = datasets or [open_dataset(workspace, data)]
    if split not in (None, *_SPLITS):
        raise InputError(f"--split is test or validation here. For '{split}', add --gold FILE.")
    names = [split] if split else [name for name in _SPLITS if name in dataset.splits]
    golds = {name: Gold.of_split(dataset, name) for name in names}
    given = [read_predictions(side.file).keys() for side in sides if side.file]
    split = max(names, key=lambda name: sum(ids == set(golds[name].ids) for ids in given))
    gold = golds[split]
    for other in others:
        theirs = gold if other.id == dataset.id else Gold.of_split(other, split)
        if (theirs.ids, theirs.questions) != (gold.ids, gold.questions):
            raise InputError(
                f"'{dataset.name}' and '{other.name}' have different {split} questions. Run "
                "`predict` with both models on one file, and compare the results with --gold."
            )
    return gold, split, dataset


def compare(a: Side, b: Side, gold: Gold, split: str, examples: int) -> dict[str, Any]:
    """B less A. A single run or file is set against each seed of a row."""
    several = [set(side.runs) for side in (a, b) if len(side.runs) > 1]
    seeds = sorted(set.intersection(*several)) if several else [0]
    if not seeds:
        raise InputError(f"'{a.name}' and '{b.name}' have no finished seed in common.")
    before, after = ([side.answers(seed, split, gold) for seed in seeds] for side in (a, b))
    counts = [[gold.counts(own) for own in side] for side in (before, after)]
    of_a, of_b = ({k: [run[k] for run in side] for k in KINDS} for side in counts)
    (verdicts,) = judge_together([{k: paired_interval(of_b[k], of_a[k], True) for k in KINDS}])
    result: dict[str, Any] = {"a": a.name, "b": b.name, "split": split, "seeds": len(seeds)}
    result |= {"pairs": len(gold.ids), "comparable": gold.lexicon.official}
    result["seeds_of"] = [side.name for side in (a, b) if len(seeds) > 1 and len(side.runs) > 1]
    for kind, verdict in verdicts.items():
        assert verdict
        means = {"a": fmean(c.f1 for c in of_a[kind]), "b": fmean(c.f1 for c in of_b[kind])}
        result[kind] = means | verdict.as_json()

    right = np.array(
        [[gold.correct(own)["fuzzy"] for own in side] for side in (before, after)], int
    )
    change = right[1] - right[0]  # by seed and pair

    def changed(direction: int) -> Iterator[dict[str, Any]]:
        for pair, places in gold.clearest_changes(direction * change, examples):
            yield {
                "id": gold.ids[pair],
                "question": gold.questions[pair],
                "passage": gold.passages[pair],
                "gold": list(gold.answers[pair]),
                "a": list(before[places[0]][pair]),
                "b": list(after[places[0]][pair]),
                "seeds": len(places),
            }

    for name, direction in ("fixed", 1), ("broken", -1):
        count = float((change == direction).sum() / len(seeds))
        result[name] = {"pairs": count, "examples": list(changed(direction))}
    return result
