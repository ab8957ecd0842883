"""What a report consists of, whatever format it is written in."""

from dataclasses import dataclass, field
from typing import Any

from pipeline.report.intervals import Interval, Mean
from pipeline.storage import Location

# A line of a CSV file: plain values at full precision.
Datum = dict[str, Any]


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""  # in smaller print
    style: str = ""
    interval: Interval | None = None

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


@dataclass
class Section:
    title: str
    tables: list[Table] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)


@dataclass(frozen=True)
class Finding:
    question: str
    interval: Interval | None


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
    return Cell(f"{mean.value:.2f}", f"{error}(n={seeds})", "score")


def mean_datum(name: str, mean: Mean) -> Datum:
    return {name: mean.value, f"{name}_se": mean.error}


def interval_cell(interval: Interval | None) -> Cell:
    if interval is None:
        return MISSING
    bounds = "[{}, {}]".format(*map(signed, interval.bounds)) if interval.bounds else "[unknown]"
    return Cell(signed(interval.difference), bounds, "score", interval)
