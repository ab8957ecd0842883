"""Which rows are compared with which, and which row is best on validation."""

from collections.abc import Sequence
from dataclasses import dataclass

from pipeline.experiment.studies import StudyGrid, StudyRow
from pipeline.report.gold import KINDS
from pipeline.report.results import Results
from pipeline.report.verdicts import WORSE, Verdicts, judge_together

CHOOSES = "validation/fuzzy/f1"

Pair = tuple[StudyRow, StudyRow]  # a row, and the one that it is measured against


@dataclass(frozen=True)
class Comparison:
    row: StudyRow
    reference: StudyRow
    verdicts: Verdicts


@dataclass(frozen=True)
class Ranking:
    """Rows by name."""

    best: str
    tied: list[str]  # the others that are not significantly worse


def base_of(grid: StudyGrid) -> StudyRow:
    return next(row for row in grid.rows if row.name == grid.base)


def is_control(row: StudyRow) -> bool:
    """Whether it makes the paper's second pass, with no perturbation."""
    adversarial = row.settings.adversarial
    sizes = adversarial.epsilon.values()
    return adversarial.kind in ("gradient", "noise") and bool(sizes) and not any(sizes)


def control_of(results: Results, grid: StudyGrid, row: StudyRow) -> StudyRow | None:
    """An adversarial row's control: in its own grid, or else the study's with the most seeds."""
    own = row.settings
    plain = own.adversarial.kind in ("gradient", "noise") and not own.adversarial.epsilon
    if plain or is_control(row):
        return None
    grids = results.study.grids.values() if results.study else ()
    trained = [other for each in grids for other in each.rows if results.finished(other.runs)]
    trained.sort(key=lambda other: -len(results.finished(other.runs)))
    # Nobody will train the control of a grid that was not asked for.
    for other in (*grid.rows, *trained) if grid.requested else (*trained, *grid.rows):
        same = (other.settings.model, other.settings.train) == (own.model, own.train)
        if same and is_control(other):
            return other
    return None


def against_base(results: Results, grid: StudyGrid) -> list[Comparison]:
    """Table 4 also holds its rows' comparisons with the control, and A3Net's with noise."""
    pairs = [(row, base_of(grid)) for row in grid.rows if row.name != grid.base]
    if grid.name == "main":
        pairs += _with_controls(results, grid)
        rows = results.main_rows("adversarial", "noise")
        if len(rows) == 2 and grid.base != "noise":
            pairs.append((rows["adversarial"], rows["noise"]))
    return _compare(results, pairs)


def against_control(results: Results, grid: StudyGrid) -> list[Comparison]:
    return [] if grid.name == "main" else _compare(results, _with_controls(results, grid))


def _with_controls(results: Results, grid: StudyGrid) -> list[Pair]:
    pairs = ((row, control_of(results, grid, row)) for row in grid.rows)
    return [(row, control) for row, control in pairs if control and control is not base_of(grid)]


def _compare(results: Results, pairs: Sequence[Pair]) -> list[Comparison]:
    verdicts = judge_together([{k: results.interval(*pair, k) for k in KINDS} for pair in pairs])
    return [Comparison(*pair, own) for pair, own in zip(pairs, verdicts, strict=True)]


def rank(results: Results, rows: Sequence[StudyRow]) -> Ranking | None:
    """By mean Fuzzy F1 on validation. Of equal means, the first is the best."""
    done = [row for row in rows if results.finished(row.runs)]
    if not done:
        return None
    best = max(done, key=lambda row: round(results.mean(row, CHOOSES).value or 0.0, 9))
    others = [row for row in done if row is not best]
    intervals = [results.interval(row, best, "fuzzy", "validation", True) for row in others]
    verdicts = [line["fuzzy"] for line in judge_together([{"fuzzy": i} for i in intervals])]
    worse = [verdict and verdict.conclusion == WORSE for verdict in verdicts]
    return Ranking(best.name, [row.name for row, out in zip(others, worse, strict=True) if not out])
