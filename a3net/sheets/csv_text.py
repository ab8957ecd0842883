"""The rows of a CSV or TSV file."""

import csv
import io
import itertools
from collections import Counter, deque
from collections.abc import Callable, Iterator
from typing import Generic, Literal, NamedTuple, TypeVar

SEPARATORS = "\t,;|，；"
_LONGEST_CELL = 2**31 - 1  # the callers have limits of their own
_MOST_READ_AGAIN = 100_000  # lines

Place = TypeVar("Place")


class Row(NamedTuple, Generic[Place]):
    place: Place  # of its first line
    cells: list[str]
    is_ended: bool  # whether a line end follows it
    # A quote may be text, or leave a cell open where the file ends, or where it is cut short.
    quote: Literal["", "stray", "open", "cut"] = ""


def likely_separator(text: str) -> str:
    """The one that splits the most of the first lines into equally many cells."""

    def agreement(separator: str) -> int:
        rows = itertools.islice(csv.reader(io.StringIO(text[:100_000]), delimiter=separator), 50)
        return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)

    return max(SEPARATORS, key=agreement)


def extent(text: str, separator: str) -> int:
    """Quickly, about how many cells there are, with those that short rows lack."""
    csv.field_size_limit(_LONGEST_CELL)
    widths = Counter(map(len, csv.reader(io.StringIO(text), delimiter=separator)))
    return max(widths, default=0) * widths.total()


def csv_rows(
    lines: Iterator[tuple[Place, str]],
    separator: str,
    is_padded: bool,
    check_length: Callable[[Place, int], None] = lambda place, length: None,
) -> Iterator[Row[Place]]:
    """Many files, and most TSVs, never quote a cell, so a quote that opens one may be text. A row
    that is not valid CSV is therefore split at its separators, with its quotes left in."""
    csv.field_size_limit(_LONGEST_CELL)
    again: deque[tuple[Place, str]] = deque()
    taken: list[tuple[Place, str]] = []
    wasted = 0

    def feed() -> Iterator[str]:
        size = 0
        # Where every line has a stray quote, looking for each one's end would take quadratic time.
        while not (taken and again and wasted > _MOST_READ_AGAIN):
            if not (line := again.popleft() if again else next(lines, None)):
                return
            size = len(line[1]) + (size if taken else 0)
            taken.append(line)
            check_length(taken[0][0], size)
            yield line[1]

    while True:
        reader = csv.reader(feed(), delimiter=separator, skipinitialspace=is_padded, strict=True)
        try:
            for cells in reader:
                yield Row(taken[0][0], cells, taken[-1][1].endswith("\n"))
                taken.clear()
            return
        except csv.Error as error:
            place, line = taken[0]
            row = Row(place, line.removesuffix("\n").split(separator), line.endswith("\n"), "stray")
            if "end of data" in str(error) and not again:
                row = row._replace(quote="open" if taken[-1][1].endswith("\n") else "cut")
            wasted += len(taken) - 1
            again.extendleft(reversed(taken[1:]))
            taken.clear()
            yield row
