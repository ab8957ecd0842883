"""A moving view of a text too large to hold, which knows the line it is on."""

from collections.abc import Iterator
from typing import TextIO

from pipeline.ingest import limits
from pipeline.ingest.read_log import Place, ReadLog

_STEP = 1 << 20


class Window:
    """`text[position:]` is what has been loaded and not yet used."""

    def __init__(self, stream: TextIO, log: ReadLog) -> None:
        self._stream = stream
        self.log = log
        self.text = ""
        self.position = 0
        self.line = 1

    @property
    def place(self) -> Place:
        return self.log.place(f"line {self.line}")

    def advance(self, position: int) -> None:
        self.line += self.text.count("\n", self.position, position)
        self.position = position

    def grow(self) -> bool:
        """Load more, unless the text has ended. Doubling keeps a long record's cost linear."""
        unused = len(self.text) - self.position
        self.place.check_length("record", unused, limits.RECORD)
        more = self._stream.read(max(_STEP, unused))
        if more:
            self.text, self.position = self.text[self.position :] + more, 0
        return bool(more)

    def first_lines(self, count: int) -> list[str]:
        """Some lines that are not blank, without using them up. The last may be cut short."""
        while len(self.text) < 4 * _STEP and self.text.count("\n") < 4 * count and self.grow():
            pass
        lines = self.text[self.position :].lstrip().split("\n", 100 * count)
        return [line for line in lines if line.strip()][:count]

    def lines(self) -> Iterator[tuple[Place, str]]:
        """The remaining lines, each with its line end if it has one."""
        while True:
            end = self.text.find("\n", self.position) + 1
            if not end and self.grow():
                continue
            place, line = self.place, self.text[self.position : end or None]
            if not line:
                return
            place.check_length("record", len(line), limits.RECORD)
            self.advance(self.position + len(line))
            yield place, line
