"""The `compare` stage: two runs, rows or predictions files, paired by question and by seed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from a3net.errors import InputError, suggest
from a3net.scoring.metrics import METRICS, Answers, Metric, default_metric
from pipeline.console import warn
from pipeline.data.dataset import Dataset, open_dataset
from pipeline.evaluation.gold import Gold, read_gold
from pipeline.evaluation.intervals import paired_interval
from pipeline.evaluation.prediction_files import read_predictions
from pipeline.evaluation.tests import Test, run_metric
from pipeline.evaluation.verdicts import judge_together
from pipeline.experiment.runs import RunFolder, all_runs, find_run
from pipeline.experiment.studies import StudyRow, all_studies, choose_study
from pipeline.ingest import ReadOptions
from pipeline.storage import Location

_SPLITS = "test", "validation"  # that runs keep predictions for, the preferred one first


@dataclass(frozen=True)
class Side:
    """A predictions file, a run, or a row's finished runs by seed."""

    name: str
    runs: dict[int, RunFolder]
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


def compare(
    workspace: Location,
    a: str,
    b: str,
    *,
    gold: Path | None = None,
    split: str | None = None,
    lexicon: Path | None = None,
    options: ReadOptions | None = None,
    data: str | None = None,
    study: str | None = None,
    examples: int = 5,
) -> dict[str, Any]:
    """B less A. A single run or file is set against each seed of a row."""
    sides = [_find_side(workspace, name, data, study) for name in (a, b)]
    if gold:
        labelled, source = read_gold(gold, split, lexicon, options)[0].labelled(), str(gold)
        test, synthetic = Test(split or "test", source, labelled), False
    else:
        test, dataset = _test_of_workspace(workspace, sides, data, split)
        source, synthetic = f"the {test.name} split of {dataset.name}", dataset.synthetic
    metrics = [run_metric(run) for side in sides for run in side.runs.values()]
    metric = metrics[0] if metrics else METRICS[default_metric(test.gold.text)]
    several = [set(side.runs) for side in sides if len(side.runs) > 1]
    if not (seeds := sorted(set.intersection(*several)) if several else [0]):
        raise InputError(f"'{a}' and '{b}' have no finished seed in common.")
    before, after = ([side.answers(seed, test.name, test.gold) for seed in seeds] for side in sides)
    result: dict[str, Any] = {"a": a, "b": b, "split": test.name, "gold": source}
    result |= {"metric": metric.name, "seeds": len(seeds), "pairs": len(test.gold.ids)}
    result |= {"comparable": test.gold.lexicon.official, "synthetic": synthetic}
    result["seeds_of"] = [side.name for side in sides if len(seeds) > 1 and len(side.runs) > 1]
    for each in metric.family:
        of_a, of_b = ([test.values(each, own) for own in side] for side in (before, after))
        (verdict,) = judge_together([paired_interval(of_b, of_a, one_seed_suffices=True)])
        means = {"a": fmean(map(fmean, of_a)), "b": fmean(map(fmean, of_b))}
        result[each.name] = means | verdict.as_json()
    return result | changes(test.gold, metric, before, after, examples)


def changes(
    gold: Gold, metric: Metric, a: Sequence[Answers], b: Sequence[Answers], most: int
) -> dict[str, dict[str, Any]]:
    """What B has `fixed` and `broken`: how many pairs a seed, and those that change in most seeds.

    A pair is right if it earns full marks. `a` and `b` have the answers of the same seeds.
    """
    before, after = (np.array([gold.credits(metric, own) == 1 for own in x], int) for x in (a, b))
    found = {}
    for name, gains in ("fixed", after - before), ("broken", before - after):
        net, by_question, examples = gains.sum(axis=0), dict[int, int](), []
        for pair in np.argsort(-net, kind="stable")[: (net > 0).sum()].tolist():
            by_question.setdefault(gold.question_numbers[pair], pair)
        for pair in list(by_question.values())[:most]:
            (question, passage), seeds = gold.pairs[pair], np.flatnonzero(gains[:, pair] > 0)
            example = {"id": passage.id, "question": question.text, "passage": passage.text}
            answers = {"a": list(a[seeds[0]][pair]), "b": list(b[seeds[0]][pair])}
            counts = {"seeds": len(seeds), "place": int(seeds[0])}
            examples.append({**example, "gold": list(passage.answers), **answers, **counts})
        found[name] = {"pairs": float((gains > 0).sum() / len(a)), "examples": examples}
    return found


def _find_side(workspace: Location, name: str, data: str | None, study: str | None) -> Side:
    if (path := Path(name).expanduser()).is_file():
        return Side(name, {}, file=path)
    rows = _rows(workspace, data, study)
    if name in rows:
        runs = {seed: RunFolder.at(workspace, id) for seed, id in sorted(rows[name].runs.items())}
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
    chosen = choose_study(workspace, data, study)[1] if study or all_studies(workspace) else None
    grids = chosen.grids.values() if chosen else ()
    rows = {f"{grid.name}/{row.name}": row for grid in grids for row in grid.rows}
    tuned = [row for grid in grids for row in grid.rows]
    for row in tuned:
        namesakes = [other for other in tuned if other.name == row.name]
        if all(other.settings == row.settings for other in namesakes):
            seeds = {seed: id for other in namesakes for seed, id in other.runs.items()}
            rows[row.name] = row.model_copy(update={"runs": seeds})
    return rows


def _predictions_file(run: RunFolder, split: str) -> Path:
    if not (file := run.predictions(split)).exists():
        raise InputError(f"Run {run.id} has no predictions for '{split}': {file} is missing.")
    return file.cached()


def _test_of_workspace(
    workspace: Location, sides: list[Side], data: str | None, split: str | None
) -> tuple[Test, Dataset]:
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
        if [(q.text, p.id) for q, p in theirs.pairs] != [(q.text, p.id) for q, p in gold.pairs]:
            raise InputError(
                f"'{dataset.name}' and '{other.name}' have different {split} questions. Run "
                "`predict` with both models on one file, and compare the results with --gold."
            )
    return Test(split, split, gold), dataset
