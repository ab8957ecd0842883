"""The marks, asides and row names that all tables share, and the notes that explain them."""

from collections import Counter
from collections.abc import Iterable, Sequence

from pipeline.experiment.studies import StudyGrid, StudyRow
from pipeline.report.document import Cell, Datum, Table, counted
from pipeline.report.series import point
from pipeline.tracking import TrackedRun

_ASIDES = {
    "(n=": "n marks a row with a different number of seeds.",
    "(best)": "Best: the highest mean on validation, over the seeds that the rows share.",
    "(tied)": "Tied: shown to be within 1 point of the best there.",
}
_FOOTNOTES = {
    "†": "† The best epoch was the last in at least one run, so more epochs might gain.",
    "‡": "‡ These runs were trained by different versions of the code.",
}


def run_flags(records: Iterable[TrackedRun]) -> Datum:
    runs = list(records)
    return {
        "best_epoch_was_last": sum(r.metrics["best_epoch"] == r.metrics["epochs"] for r in runs),
        "code_versions": len({record.tags["code"] for record in runs}),
        "runs": " ".join(record.id for record in runs),
    }


def usual_count(seeds: Iterable[int]) -> int:
    counts = Counter(filter(None, seeds))
    return max(counts, key=lambda count: (counts[count], count), default=0)


def in_words(grid: StudyGrid, row: StudyRow) -> str:
    """A sweep's rows are named by their settings, which a paper does not print."""

    def name(key: str) -> str:
        last = key.rpartition(".")[2]
        return f"ε on {last}" if key.startswith("adversarial.epsilon.") else last.replace("_", " ")

    values = zip(grid.axes, point(grid, row), strict=True)
    text = ", ".join(
        f"{name(k)} = {v if isinstance(v, str | int) else f'{v:g}'}" for k, v in values
    )
    return text if row.label == row.name else ""


def other_counts(names: Sequence[Cell], seeds: Iterable[int], usual: int) -> list[str]:
    pairs = zip(names, seeds, strict=True)
    odd = {cell.in_paper or cell.text: n for cell, n in pairs if n not in (0, usual)}
    groups = (
        (n, "; ".join(name for name in odd if odd[name] == n)) for n in sorted({*odd.values()})
    )
    return [f"From {counted(n, 'seed')}: {labels}." for n, labels in groups]


def explained(table: Table) -> Table:
    cells = [cell for line in table.rows for cell in line]
    marks, asides = "".join(c.mark for c in cells), "".join(c.aside for c in cells)
    table.notes += [meaning for mark, meaning in _FOOTNOTES.items() if mark in marks]
    table.page_notes += [meaning for aside, meaning in _ASIDES.items() if aside in asides]
    return table
