"""What a report consists of, whatever format it is written in."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from a3net.scoring.metrics import Metric
from pipeline.evaluation.intervals import Interval
from pipeline.report.comparisons import Comparison
from pipeline.storage import Location

PAGE = "report.html"
_MOST_ACROSS, _MOST_LINES = 5, 36  # models in a table's header, and its lines in one float
_PHONE_CHARACTERS = 29  # beside the names

# A line of a CSV file: plain values at full precision.
Datum = dict[str, Any]


@dataclass
class Cell:
    text: str
    detail: str = ""  # in smaller print
    style: str = ""
    interval: Interval | None = None
    best: bool = False
    mark: str = ""  # of significance, or of a footnote
    aside: str = ""  # such as (best), which a paper's table leaves out
    in_paper: str = ""  # its text there, if that is another

    @property
    def rest(self) -> str:
        return " ".join(filter(None, (self.detail, self.mark, self.aside)))

    def __str__(self) -> str:
        return f"{self.text} {self.rest}".strip()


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
    page_notes: list[str] = field(default_factory=list)  # that a paper's table leaves out
    paper_notes: list[str] = field(default_factory=list)  # that only it needs
    labels: int = 1  # how many of the first columns are text: the names, and perhaps settings
    main: int = 1  # the column that a phone shows beside the names
    names: list[Cell] = field(default_factory=list)  # in the header, if that has the models
    comparisons: list[Comparison] = field(default_factory=list)  # a row each, if of differences
    folded: bool = False  # on the page, until it is asked for

    def transposed(self, corner: str) -> "Table":
        names = [row[0] for row in self.rows]
        columns = list(zip(map(Cell, self.header), *self.rows, strict=True))[self.labels :]
        header, rows = [corner, *map(str, names)], list(map(list, columns))
        return replace(self, header=header, rows=rows, labels=1, main=1, names=names)

    def for_a_paper(self) -> "Table":
        """Without settings, asides and advice."""

        def plain(cell: Cell) -> Cell:
            return replace(cell, text=cell.in_paper or cell.text, aside="")

        names = [str(plain(cell)) for cell in self.names] or self.header[self.labels :]
        rows = [list(map(plain, [row[0], *row[self.labels :]])) for row in self.rows]
        header, notes = [self.header[0], *names], self.notes + self.paper_notes
        return replace(self, header=header, rows=rows, notes=notes, page_notes=[], labels=1)

    @property
    def blocks(self) -> list["Table"]:
        """Itself or, with more models across than a page takes, a few of them at a time."""
        count = math.ceil(len(self.names) / _MOST_ACROSS)
        size = math.ceil(len(self.names) / count) if count else len(self.header)
        return [
            replace(
                self,
                header=[self.header[0], *self.header[start : start + size]],
                rows=[[row[0], *row[start : start + size]] for row in self.rows],
            )
            for start in range(1, len(self.header), size)
        ]

    @property
    def floats(self) -> list[list["Table"]]:
        """For LaTeX, whose floats cannot break: the blocks of each."""
        found, room = list[list[Table]](), 0
        for block in self.for_a_paper().blocks:
            size = math.ceil(len(block.rows) / math.ceil(len(block.rows) / _MOST_LINES))
            for start in range(0, len(block.rows), size):
                part = replace(block, rows=block.rows[start : start + size])
                if len(part.rows) > room:
                    found.append([])
                    room = _MOST_LINES
                found[-1].append(part)
                room -= len(part.rows) + 2
        return found

    @property
    def fits_a_phone(self) -> bool:
        """As it is. Otherwise each row's further cells go under its name."""
        columns = list(zip(self.header, *self.rows, strict=True))[1:]
        unbroken = ([*name.split(), *(c.text for c in cells)] for name, *cells in columns)
        width = sum(max(7, *map(len, own)) for own in unbroken)
        return self.labels == 1 and not self.comparisons and width <= _PHONE_CHARACTERS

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


@dataclass(frozen=True)
class Images:
    png: bytes
    pdf: bytes
    inches: float  # across
    narrow: bytes | None  # a PNG for phones, with the panels one above another


@dataclass
class Figure(Part):
    caption: str
    images: Images
    data: list[Datum] = field(default_factory=list)


@dataclass
class Section:
    title: str
    tables: list[Table] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    grid: str | None = None  # the name of the one whose scores it shows
    test: str | None = None  # and of the test, unless that is the split
    headline: str = ""  # which row won, and by how much
    summary: list[str] = field(default_factory=list)  # of a dose, or of robustness
    doses: list[Datum] = field(default_factory=list)  # the first of those, as values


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
    title: str
    metric: Metric
    identity: Datum  # goes into every line of CSV
    provenance: str  # goes under every table, as tables travel alone
    findings: list[Finding]
    sections: list[Section]
    examples: Datum | None  # quotes the data, so only the HTML page shows it
    facts: dict[str, str]
    plugins: dict[str, str]  # their source, by file name, for the HTML page
    reused: list[str]  # runs
    weak: list[str]  # perturbations that are too small, which `tune` tells of itself
    cautions: list[str]
    method: list[str]

    @property
    def notices(self) -> list[str]:
        return self.cautions + self.weak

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
