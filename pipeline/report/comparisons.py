"""Which rows are compared with which, and which row is best on validation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from a3net.scoring.metrics import Metric
from pipeline.evaluation.tests import Test
from pipeline.experiment.studies import StudyGrid, StudyRow
from pipeline.report.intervals import paired_interval
from pipeline.report.results import Results, base_of
from pipeline.report.verdicts import WORSE, Verdict, judge_together
from pipeline.tracking import TrackedRun

Pair = tuple[StudyRow, StudyRow]  # a row, and the one that it is measured against


@dataclass(frozen=True)
class Comparison:
    row: StudyRow
    reference: StudyRow
    test: Test
    runs: list[tuple[TrackedRun, TrackedRun]]  # paired by seed
    verdicts: dict[Metric, Verdict | None]  # None where runs are missing

    def as_json(self) -> dict[str, Any] | None:
        return {m.name: v.as_json() for m, v in self.verdicts.items() if v} or None


@dataclass(frozen=True)
class Ranking:
    best: StudyRow
    tied: list[StudyRow]  # the others that are not significantly worse


def role_of(grid: StudyGrid, row: StudyRow) -> str:
    adversarial = row.settings.adversarial
    sizes = adversarial.epsilon.values()
    if adversarial.kind in ("gradient", "noise") and sizes and not any(sizes):
        return "control"
    return "base" if row.name == grid.base else row.name * (row.name in ("noise", "adversarial"))


def by_role(grid: StudyGrid) -> dict[str, StudyRow]:
    """The grid's `base`, `control`, `noise` and `adversarial` rows, as far as it has them."""
    return {role_of(grid, row): row for row in reversed(grid.rows)} | {"base": base_of(grid)}


def control_of(results: Results, grid: StudyGrid, row: StudyRow) -> StudyRow | None:
    """An adversarial row's control: in its own grid, or else the study's with the most seeds."""
    own = row.settings
    plain = own.adversarial.kind in ("gradient", "noise") and not own.adversarial.epsilon
    if plain or role_of(grid, row) == "control":
        return None
    trained = [(g, other) for g in results.grids for other in g.rows if results.finished(other)]
    trained.sort(key=lambda each: -len(results.finished(each[1])))
    for home, other in [(grid, other) for other in grid.rows] + trained:
        same = (other.settings.model, other.settings.train) == (own.model, own.train)
        if same and role_of(home, other) == "control":
            return other
    return None


def pairings(results: Results, grid: StudyGrid, test: Test) -> dict[str, list[Pair]]:
    """The pairs of each table of differences, by the end of its name."""
    base, roles = base_of(grid), by_role(grid)
    from_base = [(row, base) for row in grid.rows if row is not base]
    controls = ((row, control_of(results, grid, row)) for row in grid.rows)
    from_control = [(row, control) for row, control in controls if control and control is not base]
    if grid.name == "main" and test is results.test:  # Table 4 has them all
        if {"adversarial", "noise"} <= roles.keys():
            from_control.append((roles["adversarial"], roles["noise"]))
        return {"differences": from_base + from_control}
    return {"differences": from_base, "control": from_control}


def compare_rows(
    results: Results, pairs: Sequence[Pair], test: Test, one_seed_suffices: bool = False
) -> list[Comparison]:
    runs = [list(results.paired(*pair, test).values()) for pair in pairs]
    comparisons = [Comparison(*pair, test, own, {}) for pair, own in zip(pairs, runs, strict=True)]
    for metric in results.metric.family:
        values = [[[results.values(r, test)[metric] for r in two] for two in own] for own in runs]
        intervals = [
            paired_interval([a for a, _ in own], [b for _, b in own], one_seed_suffices)
            if own
            else None
            for own in values
        ]
        for comparison, verdict in zip(comparisons, judge_together(intervals), strict=True):
            comparison.verdicts[metric] = verdict
    return comparisons


def rank(results: Results, rows: Sequence[StudyRow]) -> Ranking | None:
    """By mean on validation. Of equal means, the first is the best."""
    if not (done := [row for row in rows if results.finished(row)]):
        return None
    best = max(done, key=lambda row: round(results.mean(row, results.validation).value or 0.0, 9))
    pairs = [(row, best) for row in done if row is not best]
    compared = compare_rows(results, pairs, results.validation, one_seed_suffices=True)
    verdicts = [(each.row, each.verdicts[results.metric]) for each in compared]
    return Ranking(best, [row for row, v in verdicts if not v or v.conclusion != WORSE])
