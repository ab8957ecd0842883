"""The `compare` stage: two runs, rows or predictions files, paired by question and by seed."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from a3net.errors import InputError, suggest
from a3net.scoring import Lexicon
from a3net.scoring.metrics import METRICS, Answers, Metric, default_metric
from pipeline.console import warn
from pipeline.data.dataset import Dataset, open_dataset
from pipeline.evaluation.file_tests import answered_name
from pipeline.evaluation.gold import Gold, read_gold
from pipeline.evaluation.intervals import paired_interval
from pipeline.evaluation.lookup import (
    SPLITS,
    TestName,
    distinct_rows,
    find_test,
    finished_runs,
    named_rows,
    study_metric,
)
from pipeline.evaluation.prediction_files import read_predictions
from pipeline.evaluation.tests import Test, final_split, run_metric
from pipeline.evaluation.verdicts import judge_together
from pipeline.experiment.runs import RunFolder, all_runs, find_run
from pipeline.experiment.studies import StudyRecord, all_studies, choose_study
from pipeline.ingest import ReadOptions
from pipeline.storage import Location


@dataclass(frozen=True)
class Side:
    """A predictions file, a run, or a row's finished runs by seed."""

    name: str
    runs: dict[int, RunFolder] = field(default_factory=dict)
    dataset: Dataset | None = None
    file: Path | None = None
    is_row: bool = False


def compare(
    workspace: Location,
    a: str,
    b: str,
    *,
    test: TestName | None = None,
    gold: Path | None = None,
    split: str | None = None,
    lexicon: Path | None = None,
    options: ReadOptions | None = None,
    data: str | None = None,
    study: str | None = None,
    examples: int = 5,
) -> dict[str, Any]:
    """B less A. A single run or file is set against each seed of a row."""
    if test is not None and (gold or split):
        raise InputError("--test names answers that are stored, so it takes no --gold or --split.")
    if not gold and (lexicon or (options or ReadOptions()) != ReadOptions()):
        raise InputError("--lexicon, --columns and --encoding are for the file that --gold names.")
    record = choose_study(workspace, data, study)[1] if study or all_studies(workspace) else None
    sides = [_find_side(workspace, record, name) for name in (a, b)]
    dataset = next((side.dataset for side in sides if side.dataset), None)
    if gold:
        whole = read_gold(gold, split, lexicon, options)[0]
        if dataset and not lexicon and whole.lexicon == Lexicon.builtin():
            whole = replace(whole, lexicon=dataset.lexicon())  # as the report does
        on, source = Test(split or "test", str(gold), whole.labelled()), str(gold)
        answers = [_answers_to_file(side, on, whole, record) for side in sides]
    else:
        if not dataset and not (workspace / "data").exists():
            raise InputError("Two predictions files need their gold answers. Add --gold FILE.")
        dataset = dataset or open_dataset(workspace, record.data_id if record else data)
        runs = [run for side in sides for run in side.runs.values()]
        on = find_test(workspace, dataset, record, runs, test or _split(sides, dataset, split))
        source = f"the {on.name} split of {dataset.name}" if on.name in SPLITS else on.label
        answers = [_stored_answers(side, on, dataset, record) for side in sides]

    several = [set(own) for own in answers if len(own) > 1]
    if not (seeds := sorted(set.intersection(*several)) if several else [0]):
        raise InputError(f"'{a}' and '{b}' have no finished seed in common.")
    before, after = ([own.get(s) or next(iter(own.values())) for s in seeds] for own in answers)
    metric = _metric(sides, record, on.gold)
    result: dict[str, Any] = {"a": a, "b": b, "split": on.name, "gold": source}
    result |= {"metric": metric.name, "seeds": len(seeds), "pairs": len(on.gold.ids)}
    is_synthetic = dataset and dataset.synthetic and not gold and "file" not in on.details
    result |= {"comparable": on.gold.lexicon.official, "synthetic": bool(is_synthetic)}
    varied = (s.name for s, own in zip(sides, answers, strict=True) if len(own) > 1)
    result["seeds_of"] = list(varied) if len(seeds) > 1 else []
    for each in metric.family:
        of_a, of_b = ([on.values(each, own) for own in side] for side in (before, after))
        (verdict,) = judge_together([paired_interval(of_b, of_a, one_seed_suffices=True)])
        means = {"a": fmean(map(fmean, of_a)), "b": fmean(map(fmean, of_b))}
        result[each.name] = means | verdict.as_json()
    return result | changes(on.gold, metric, before, after, examples)


def changes(
    gold: Gold, metric: Metric, a: Sequence[Answers], b: Sequence[Answers], most: int
) -> dict[str, dict[str, Any]]:
    """What B has `fixed` and `broken`: how many pairs a seed, and those that change in most seeds.

    `a` and `b` have the answers of the same seeds. `by` names the metric that says what is right.
    """
    metric = metric if metric.uses_lexicon else metric.family[0]  # the others give partial credit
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
        found[name] = {
            "pairs": float((gains > 0).sum() / len(a)),
            "by": metric.name,
            "examples": examples,
        }
    return found


def _find_side(workspace: Location, study: StudyRecord | None, name: str) -> Side:
    if (path := Path(name).expanduser()).is_file():
        return Side(name, file=path)
    if row := named_rows(study).get(name) if study else None:
        if not (runs := finished_runs(workspace, row)):
            raise InputError(f"No run of the row '{name}' has finished. Tune its grid first.")
    elif name and any(run.id.startswith(name) for run in all_runs(workspace)):
        runs = {0: find_run(workspace, name)}
    else:
        raise InputError(
            f"'{name}' is not a predictions file, a run in {workspace}, or a row of its study. "
            + (
                suggest(name, distinct_rows(study))
                if study
                else "`a3net-pipeline runs` lists the runs."
            )
        )
    first = next(iter(runs.values()))
    if not (data_id := (first.read("config") or {}).get("data", {}).get("id")):
        raise InputError(f"{first.folder / 'config.json'} is missing or damaged. Restore it.")
    return Side(name, runs, open_dataset(workspace, data_id), is_row=bool(row))


def _metric(sides: Sequence[Side], study: StudyRecord | None, gold: Gold) -> Metric:
    for side in sides:
        if side.is_row and side.dataset:
            return study_metric(study, side.dataset)
    runs = [run for side in sides for run in side.runs.values()]
    return run_metric(runs[0]) if runs else METRICS[default_metric(gold.text)]


def _split(sides: Sequence[Side], dataset: Dataset, given: str | None) -> str:
    """By default the one that the files answer, or else the final one."""
    if given not in (None, *SPLITS):
        raise InputError(f"--split is test or validation here. For '{given}', add --gold FILE.")
    answered = [read_predictions(side.file).keys() for side in sides if side.file]
    return given or max(
        (name for name in SPLITS if name in dataset.splits),
        key=lambda name: sum(ids == set(Gold.of_split(dataset, name).ids) for ids in answered),
    )


def _stored_answers(
    side: Side, test: Test, dataset: Dataset, study: StudyRecord | None
) -> dict[int, Answers]:
    """By seed, for a test of `dataset` or of the study."""
    if side.file:
        return {0: _answers_in(side.file, test.gold, test.gold)}
    if side.dataset and side.dataset.id != dataset.id and "file" not in test.details:
        split = test.details.get("split", final_split(dataset))
        if not _asks(side.dataset, split, test.gold):
            raise InputError(
                f"'{dataset.name}' and '{side.dataset.name}' have different {split} questions. Run "
                "`predict` with both models on one file, and compare the results with --gold."
            )
    return _answers_of_runs(side, test, dict.fromkeys(side.runs, test.name), study)


def _answers_to_file(
    side: Side, test: Test, whole: Gold, study: StudyRecord | None
) -> dict[int, Answers]:
    """By seed: those that `evaluate` kept, or those for a split that asks the same questions."""
    if side.file:
        return {0: _answers_in(side.file, test.gold, whole)}
    assert side.dataset
    split = next((name for name in SPLITS if _asks(side.dataset, name, test.gold)), None)
    names = {seed: answered_name(run, test.gold) or split for seed, run in side.runs.items()}
    return _answers_of_runs(side, test, names, study)


def _asks(dataset: Dataset, split: str, gold: Gold) -> bool:
    """Whether the split has all these pairs, with the same texts. Ids alone prove nothing."""
    pairs = Gold.of_split(dataset, split).pairs if split in dataset.splits else []
    return {(p.id, q.text, p.text) for q, p in gold.pairs} <= {
        (p.id, q.text, p.text) for q, p in pairs
    }


def _answers_of_runs(
    side: Side, test: Test, names: dict[int, str | None], study: StudyRecord | None
) -> dict[int, Answers]:
    found = {
        seed: replace(test, name=name).answers(side.runs[seed])
        for seed, name in names.items()
        if name and side.runs[seed].predictions(name).exists()
    }
    if found:
        if lacking := len(names) - len(found):
            warn(f"{lacking} of the runs of '{side.name}' have no answers for {test.label}.")
        return found
    advice = "Run `predict` with its model, and compare the file that it writes."
    if "condition" in test.details:
        advice = "It has not been stressed."
    elif side.is_row and study:
        file = test.details.get("file", test.label)
        advice = f"Run `a3net-pipeline {shlex.join(['evaluate', study.name, file])}` first."
    if "split" in test.details:
        advice = f"{next(iter(side.runs.values())).predictions(test.name)} is missing."
    raise InputError(f"'{side.name}' has no answers for {test.label} as it is now. {advice}")


def _answers_in(path: Path, gold: Gold, whole: Gold) -> Answers:
    """`whole` also has the pairs without labels. Some tools leave out what they don't answer."""
    given = read_predictions(path)
    missing = {place for place, id in enumerate(gold.ids) if id not in given}
    foreign = given.keys() - set(whole.ids)
    lacks_variants = gold.originals and missing >= gold.originals.keys()
    if missing and (foreign or lacks_variants or 2 * len(missing) > len(gold.ids)):
        raise InputError(
            f"{path} holds answers for another test: it lacks {len(missing):,} of the "
            f"{len(gold.ids):,} pairs, such as {gold.ids[min(missing)]!r}. "
            "Name the data that it was predicted from with --gold."
        )
    if missing:
        warn(f"{path} lacks {len(missing):,} of the pairs. They count as unanswered.")
    return [given[id].answers if id in given else () for id in gold.ids]
