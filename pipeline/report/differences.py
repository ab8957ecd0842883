"""Tables of paired differences, with their verdicts."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from pipeline.experiment.studies import StudyGrid, StudyRow
from pipeline.report.comparisons import Comparison, against_base, against_control, base_of
from pipeline.report.document import Cell, Datum, Table, counted, interval_cell, verdict_cell
from pipeline.report.flags import MIXED_CODE, code_versions, explained
from pipeline.report.gold import KINDS
from pipeline.report.results import Results
from pipeline.report.tables import file_name, paper_number
from pipeline.report.verdicts import IDENTICAL, TOO_FEW_SEEDS, Verdicts, verdict_datum

_OVER_BOTH = "Points gained, with paired 95% intervals over both questions and seeds."
_SAME_ANSWERS = (
    "Identical: both rows got exactly the same pairs right in every seed. That is usual where a "
    "change is too small to alter an answer, as with a tiny ε or few questions."
)


class Line(NamedTuple):
    label: Cell
    datum: Datum  # with `seeds`
    verdicts: Verdicts


def difference_table(
    name: str, title: str, lines: Sequence[Line], notes: list[str], identical: str = _SAME_ANSWERS
) -> Table:
    header = ["Model", *(n for kind in KINDS for n in (f"Δ {kind.capitalize()} F1", "Verdict"))]
    table = Table(name, title, header, [], [], notes)
    seeds = Counter(line.datum["seeds"] for line in lines if line.datum["seeds"])
    usual = max(seeds, key=lambda count: (seeds[count], count), default=0)
    for label, datum, verdicts in lines:
        own = "" if datum["seeds"] in (0, usual) else f"(n={datum['seeds']}) "
        cells = [Cell(label.text, f"{own}{label.detail}".strip())]
        for verdict in verdicts.values():
            cells += [interval_cell(verdict.interval if verdict else None), verdict_cell(verdict)]
        table.rows.append(cells)
        table.data.append(datum | verdict_datum(verdicts))

    judged = [verdict for line in lines for verdict in line.verdicts.values() if verdict]
    if judged:
        others = ", unless a row gives its own n" if len(seeds) > 1 else ""
        notes.append(f"From {counted(usual, 'seed')}{others}.")
        notes.append(f"Verdicts are corrected for these {len(judged)} comparisons (Holm).")
    if any(verdict.conclusion == TOO_FEW_SEEDS and verdict.seeds_needed for verdict in judged):
        notes.append("Needs: about how many seeds would settle it.")
    if any(verdict.conclusion == IDENTICAL for verdict in judged):
        notes.append(identical)
    if 1 in seeds:
        notes.append("With one seed, the variation between seeds is unknown: no interval is given.")
    return explained(table)


def difference_tables(results: Results, grid: StudyGrid) -> list[Table]:
    """A grid's rows against its base, and its adversarial rows against the ε = 0 control."""
    tables, base = [], base_of(grid)
    if compared := against_base(results, grid):
        table = difference_table(
            f"{file_name(grid)}_differences",
            f"{grid.title}: differences from the base",
            [_line(results, each, named=each.reference is not base) for each in compared],
            [_OVER_BOTH, f"The base is: {base.label}."],
        )
        if grid.name == "methods":
            _add_costs(results, table, [each.row for each in compared], base)
        tables.append(table)
    if compared := against_control(results, grid):
        table = difference_table(
            f"{file_name(grid)}_control",
            f"{grid.title}: differences from the ε = 0 control",
            [_line(results, each, named=False) for each in compared],
            [_OVER_BOTH, "The control makes a second pass with no perturbation."],
        )
        tables.append(table)
    for table in tables:
        table.number = paper_number(grid, continued=True)
    return tables


def _line(results: Results, comparison: Comparison, named: bool) -> Line:
    row, reference = comparison.row, comparison.reference
    paired = results.paired(row, reference)
    versions = len(code_versions([record for pair in paired.values() for record in pair]))
    label = f"{row.label} against {reference.label}" if named else row.label
    datum: Datum = {"row": row.name, "against": reference.name, "split": results.split_name}
    datum |= {"seeds": len(paired), "code_versions": versions}
    return Line(Cell(label, MIXED_CODE * (versions > 1)), datum, comparison.verdicts)


def _add_costs(results: Results, table: Table, rows: Sequence[StudyRow], base: StudyRow) -> None:
    def seconds(row: StudyRow) -> tuple[float, float]:
        """For a step, and for a run."""
        run, steps = (results.mean(row, metric).value or 0.0 for metric in ("seconds", "steps"))
        return run / (steps or 1), run

    table.header += ["Step time", "Run time"]
    for row, cells, datum in zip(rows, table.rows, table.data, strict=True):
        for key, own, plain in zip(("step", "run"), seconds(row), seconds(base), strict=True):
            cost = datum[f"{key}_cost"] = own / plain if own and plain else None
            cells.append(Cell(f"{cost:.2f}×" if cost else "–"))
    table.notes.append(
        "Times are measured, with each epoch's evaluation, and relative to the base."
    )
    records = [record for row in (base, *rows) for record in results.finished(row.runs).values()]
    if len({(r.tags["hardware"], r.metrics["workers"]) for r in records}) > 1:
        table.notes.append("The runs had different hardware, so their times are not comparable.")
