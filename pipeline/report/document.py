"""What a report consists of, whatever format it is written in."""

from dataclasses import dataclass, field
from typing import Any

from a3net.scoring.metrics import Metric
from pipeline.evaluation.intervals import Interval
from pipeline.report.comparisons import Comparison
from pipeline.storage import Location

PAGE = "report.html"

# A line of a CSV file: plain values at full precision.
Datum = dict[str, Any]


@dataclass
class Cell:
    text: str
    detail: str = ""  # in smaller print
    style: str = ""
    interval: Interval | None = None
    best: bool = False

    def __str__(self) -> str:
        return f"{self.text} {self.detail}".strip()


@dataclass
class Part:
    name: str  # of its files
    title: str
    number: str = field(default="", kw_only=True)  # in the paper, such as "Table 4"

    @property
    def heading(self) -> str:
        title = self.title.rpartition(": ")[2] if "continued" in self.number else self.title
        return f"{self.number}: {title}" if self.number else title


@dataclass
class Table(Part):
    header: list[str]
    rows: list[list[Cell]] = field(default_factory=list)
    data: list[Datum] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    labels: int = 1  # how many of the first columns are text
    comparisons: list[Comparison] = field(default_factory=list)  # a row each, if of differences
    folded: bool = False  # on the page, until it is asked for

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
class Figure(Part):
    caption: str
    images: dict[str, bytes]  # by file extension
    data: list[Datum] = field(default_factory=list)


@dataclass
class Section:
    title: str
    tables: list[Table] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    grid: str | None = None  # the name of the one whose scores it shows
    test: str | None = None  # and of the test, unless that is the split
    headline: str = ""  # which row won, and by how much


@dataclass(frozen=True)
class Finding:
    """A line of a table of differences, for the top of the page."""

    question: str
    difference: Cell
    verdict: Cell
    datum: Datum


@dataclass
class Report:
    folder: Location
    source: str  # the data, for people
    metric: Metric
    identity: Datum  # goes into every line of CSV
    provenance: str  # goes under every table, as tables travel alone
    findings: list[Finding]
    sections: list[Section]
    examples: Datum | None  # quotes the data, so only the HTML page shows it
    facts: dict[str, str]
    reused: list[str]  # runs
    cautions: list[str]
    method: list[str]

    @property
    def title(self) -> str:
        return f"A3Net on {self.source}"

    @property
    def headlines(self) -> list[str]:
        return [section.headline for section in self.sections if section.headline]

    @property
    def page(self) -> Location:
        return self.folder / PAGE

    @property
    def tables(self) -> list[Table]:
        return [table for section in self.sections for table in section.tables]

    @property
    def figures(self) -> list[Figure]:
        return [figure for section in self.sections for figure in section.figures]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
