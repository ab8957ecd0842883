"""Which rows are compared with which, and which row is best on validation."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from a3net.scoring.metrics import Metric
from pipeline.evaluation.intervals import Interval, paired_interval
from pipeline.evaluation.lookup import base_of
from pipeline.evaluation.tests import Test
from pipeline.evaluation.verdicts import SAME, WORSE, Verdict, judge_together
from pipeline.experiment.studies import StudyGrid, StudyRow
from pipeline.report.results import Results
from pipeline.tracking import TrackedRun

Pair = tuple[StudyRow, StudyRow]  # a row, and the one that it is measured against
RunPair = tuple[TrackedRun, TrackedRun]  # their runs of one seed


@dataclass(frozen=True)
class Comparison:
    row: StudyRow
    reference: StudyRow
    test: Test
    runs: list[RunPair]
    verdicts: dict[Metric, Verdict]  # empty where runs are missing


@dataclass(frozen=True)
class Ranking:
    best: StudyRow
    seeds: list[int]  # that it was chosen on, if the rows have different ones
    tied: list[StudyRow]  # shown to be within a point of the best
    undecided: list[StudyRow]  # shown to be neither that nor worse


def role_of(grid: StudyGrid, row: StudyRow) -> str:
    return "base" if row.name == grid.base and row.role != "control" else row.role


def by_role(grid: StudyGrid) -> dict[str, StudyRow]:
    """The grid's `base`, `control`, `noise` and `adversarial` rows, as far as it has them."""
    return {role_of(grid, row): row for row in reversed(grid.rows)} | {"base": base_of(grid)}


def control_of(results: Results, grid: StudyGrid, row: StudyRow) -> StudyRow | None:
    """An adversarial row's control: in its own grid, or else the study's with the most seeds."""
    if _is_plain(row) or role_of(grid, row) == "control":
        return None
    trained = [(g, other) for g in results.grids for other in g.rows if results.finished(other)]
    trained.sort(key=lambda each: -len(results.finished(each[1])))
    others = [(grid, other) for other in grid.rows] + trained
    return next((r for g, r in others if _are_twins(r, row) and role_of(g, r) == "control"), None)


def _is_plain(row: StudyRow) -> bool:
    adversarial = row.settings.adversarial
    return adversarial.kind in ("gradient", "noise") and not adversarial.epsilon


def _are_twins(a: StudyRow, b: StudyRow) -> bool:
    """Whether they differ in their adversarial settings at most."""
    return (a.settings.model, a.settings.train) == (b.settings.model, b.settings.train)


def pairings(results: Results, grid: StudyGrid, test: Test) -> dict[str, list[Pair]]:
    """The pairs of each table of differences, by the end of its name."""
    base, roles = results.reference_of(grid), by_role(grid)
    rows = [row for row in grid.rows if row is not base]
    pairs = [(row, base) for row in rows]
    # A method on a quarter of the data is also set against plain training on a quarter.
    for plain in filter(_is_plain, rows) if base is base_of(grid) else ():
        pairs += [(row, plain) for row in rows if _are_twins(row, plain) and not _is_plain(row)]
    controls = ((row, control_of(results, grid, row)) for row in grid.rows)
    from_control = [
        (row, control) for row, control in controls if control and control.settings != base.settings
    ]
    if grid.name == "main" and test is results.test:  # Table 4 has them all
        if {"adversarial", "noise"} <= roles.keys() and roles["noise"] is not base:
            from_control.append((roles["adversarial"], roles["noise"]))
        return {"differences": pairs + from_control}
    return {"differences": pairs, "control": from_control}


def compare_rows(results: Results, pairs: Sequence[Pair], test: Test) -> list[Comparison]:
    """The rows that have the same reference are a family, whose verdicts are corrected together.

    A comparison that was made before keeps its interval and verdict, so that tables agree.
    """
    found = [Comparison(*p, test, list(results.paired(*p, test).values()), {}) for p in pairs]
    references = dict.fromkeys(each.reference.name for each in found)
    for reference, metric in itertools.product(references, results.metrics):
        family = [each for each in found if each.reference.name == reference and each.runs]
        keys = [(test, metric, *(run.id for two in each.runs for run in two)) for each in family]
        if not results.verdicts.keys() >= set(keys):
            verdicts = _judged(results, [each.runs for each in family], test, metric)
            results.verdicts = dict(zip(keys, verdicts, strict=True)) | results.verdicts
        for each, key in zip(family, keys, strict=True):
            each.verdicts[metric] = results.verdicts[key]
    return found


def verdict_on(
    results: Results,
    grid: StudyGrid,
    row: StudyRow,
    reference: StudyRow,
    test: Test,
    metric: Metric | None = None,
) -> Verdict | None:
    """The one in the grid's tables of differences, if they compare these rows."""
    if (key := (grid.name, test)) not in results.tabled:
        results.tabled[key] = {
            (each.row.name, each.reference.name): each.verdicts
            for pairs in pairings(results, grid, test).values()
            for each in compare_rows(results, pairs, test)
        }
    return results.tabled[key].get((row.name, reference.name), {}).get(metric or results.metric)


def _judged(
    results: Results, family: Iterable[Iterable[RunPair]], test: Test, metric: Metric
) -> list[Verdict]:
    def interval(runs: Iterable[RunPair]) -> Interval:
        ours, theirs = zip(
            *([results.values(r, test)[metric] for r in two] for two in runs), strict=True
        )
        return paired_interval(ours, theirs)

    return judge_together(list(map(interval, family)))


def rank(results: Results, rows: Sequence[StudyRow]) -> Ranking | None:
    """By mean on validation, over the seeds that the rows share. Of equals, the first is best."""
    if not (done := [row for row in rows if results.finished(row)]):
        return None
    test, seeds = results.validation, results.shared_seeds(done, results.validation)
    best = max(done, key=lambda row: round(results.mean(row, test, seeds=seeds).value or 0.0, 9))
    others = [row for row in done if row is not best]
    paired = {n: own for n, row in enumerate(others) if (own := results.paired(row, best, test))}
    verdicts = _judged(results, [own.values() for own in paired.values()], test, results.metric)
    shown = {n: verdict.conclusion for n, verdict in zip(paired, verdicts, strict=True)}
    tied = [row for n, row in enumerate(others) if shown.get(n) == SAME]
    undecided = [row for n, row in enumerate(others) if shown.get(n) not in (SAME, WORSE)]
    return Ranking(best, seeds, tied, undecided)
