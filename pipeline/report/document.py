"""What a report consists of, whatever format it is written in."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from pipeline.report.intervals import Interval, Mean
from pipeline.report.verdicts import TOO_FEW_SEEDS, Verdict
from pipeline.storage import Location

# A line of a CSV file: plain values at full precision.
Datum = dict[str, Any]


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""  # in smaller print
    style: str = ""
    interval: Interval | None = None
    mean: Mean | None = None
    best: bool = False

    def __str__(self) -> str:
        return f"{self.text} {self.detail}".strip()


MISSING = Cell("missing", style="missing")


@dataclass
class Table:
    name: str  # of its files
    title: str
    header: list[str]
    rows: list[list[Cell]]
    data: list[Datum]
    notes: list[str] = field(default_factory=list)
    labels: int = 1  # how many of the first columns are text
    number: str = ""  # in the paper, such as "Table 4"

    @property
    def heading(self) -> str:
        title = self.title.rpartition(": ")[2] if "continued" in self.number else self.title
        return f"{self.number}: {title}" if self.number else title

    @property
    def is_wide(self) -> bool:
        """Whether it needs both columns of a two-column page."""
        columns = zip(self.header, *self.rows, strict=True)
        return sum(max(len(str(cell)) for cell in column) + 2 for column in columns) > 62

    @property
    def reach(self) -> float:
        """How far from zero its intervals go."""
        intervals = [cell.interval for row in self.rows for cell in row if cell.interval]
        return max((abs(x) for i in intervals for x in i.bounds or [i.difference]), default=0) or 1


@dataclass
class Figure:
    name: str
    title: str
    caption: str
    data: list[Datum]
    images: dict[str, bytes]  # by file extension; none while its runs are missing
    number: str = ""

    @property
    def heading(self) -> str:
        return f"{self.number}: {self.title}" if self.number else self.title


@dataclass
class Section:
    title: str
    tables: list[Table] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    grid: str | None = None  # the name of the one whose scores it shows


@dataclass(frozen=True)
class Finding:
    question: str
    against: str  # a row's name
    verdicts: dict[str, Verdict | None]  # by measure


@dataclass(frozen=True)
class Answer:
    texts: list[str]
    correct: bool


@dataclass(frozen=True)
class Example:
    question: str
    golds: list[str]
    passage: list[tuple[str, str]]  # pieces, each with its mark: "right", "wrong", "both" or ""
    base: Answer
    adversarial: Answer
    seed: int
    seeds: int  # in how many this change happened


@dataclass(frozen=True)
class Examples:
    summary: str
    fixed: list[Example]
    broken: list[Example]


@dataclass
class Report:
    folder: Location
    title: str
    source: str  # the data, for people
    identity: Datum  # goes into every line of CSV
    facts: dict[str, str]
    cautions: list[str]
    findings: list[Finding]
    sections: list[Section]
    # Of grids that nobody has tuned. They have files, but no place on the pages.
    untuned: list[Table]
    method: list[str]
    examples: Examples | None  # quotes the data, so only the HTML page shows it

    @property
    def provenance(self) -> str:
        """Goes under every table, as tables travel alone."""
        caution = (
            "" if self.identity["comparable_with_paper"] else " Not comparable with the paper."
        )
        return f"Data: {self.source}.{caution}"

    @property
    def tables(self) -> list[Table]:
        return [table for section in self.sections for table in section.tables]

    @property
    def figures(self) -> list[Figure]:
        return [figure for section in self.sections for figure in section.figures]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def signed(value: float) -> str:
    return f"{value + 0:+.2f}".replace("-", "−")


def mean_cell(mean: Mean, planned: int = 0) -> Cell:
    if mean.value is None:
        return MISSING
    error = "" if mean.error is None else f"± {mean.error:.2f} "
    seeds = f"{mean.seeds} of {planned}" if mean.seeds < planned else mean.seeds
    return Cell(f"{mean.value:.2f}", f"{error}(n={seeds})", "score", mean=mean)


def finish_scores(table: Table, splits: str, across: bool = False) -> Table:
    """State the usual number of seeds once, and mark each column's or row's highest mean."""
    seeds = Counter(cell.mean.seeds for row in table.rows for cell in row if cell.mean)
    usual = max(seeds, key=lambda count: (seeds[count], count), default=0)
    rows = []
    for row in table.rows:
        cells = []
        for column, cell in enumerate(row):
            rivals = row if across else [other[column] for other in table.rows]
            scores = [float(rival.text) for rival in rivals if rival.mean]
            best = bool(cell.mean) and min(scores) < float(cell.text) == max(scores)
            detail = cell.detail.removesuffix(f"(n={usual})").strip()
            cells.append(replace(cell, detail=detail, best=best))
        rows.append(cells)
    note = f"Percent, on {splits}"
    if usual:
        note += f": mean ± standard error over {usual} seeds" if usual > 1 else ", from 1 seed"
    if any("(n=" in cell.detail for row in rows for cell in row):
        note += ", unless a cell gives its own n"
    return replace(table, rows=rows, notes=[f"{note}.", *table.notes])


def mean_datum(name: str, mean: Mean) -> Datum:
    return {name: mean.value, f"{name}_se": mean.error}


def interval_cell(interval: Interval | None) -> Cell:
    if interval is None:
        return MISSING
    if interval.identical:
        return Cell("0.00", style="score")
    bounds = "[{}, {}]".format(*map(signed, interval.bounds)) if interval.bounds else "[unknown]"
    return Cell(signed(interval.difference), bounds, "score", interval)


def verdict_cell(verdict: Verdict | None) -> Cell:
    if verdict is None:
        return Cell("–", style="verdict open")
    needed = verdict.seeds_needed if verdict.conclusion == TOO_FEW_SEEDS else None
    return Cell(
        verdict.conclusion, f"(needs {needed})" if needed else "", f"verdict {verdict.tone}"
    )
