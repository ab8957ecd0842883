"""Marks on the rows of a table whose runs deserve a second look."""

from collections.abc import Sequence

from pipeline.report.document import Cell, Datum, Table
from pipeline.tracking import Record

MIXED_CODE = "‡"
_UNSETTLED = "†"
_MEANINGS = {
    _UNSETTLED: "The best epoch was the last in at least one run, so more epochs might gain.",
    MIXED_CODE: "These runs were trained by different versions of the code. See --rerun.",
}


def code_versions(records: Sequence[Record]) -> set[str]:
    return {record.tags["code"] for record in records}


def flag_datum(records: Sequence[Record]) -> Datum:
    return {
        "best_epoch_was_last": sum(r.metrics["best_epoch"] == r.metrics["epochs"] for r in records),
        "code_versions": len(code_versions(records)),
        "runs": " ".join(record.id for record in records),
    }


def flagged(label: str, records: Sequence[Record], style: str = "") -> Cell:
    found = flag_datum(records)
    marks = _UNSETTLED * (found["best_epoch_was_last"] > 0)
    marks += MIXED_CODE * (found["code_versions"] > 1)
    return Cell(label, marks, style)


def explained(table: Table) -> Table:
    """With a note for each mark that it uses."""
    used = "".join(row[0].detail for row in table.rows)
    table.notes += [f"{mark} {meaning}" for mark, meaning in _MEANINGS.items() if mark in used]
    return table
