"""A data file as a stream of text."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from a3net.errors import InputError
from a3net.text.encoding import SAVE_AS_UTF8, detect_encoding, undecodable
from pipeline.ingest import limits
from pipeline.ingest.data_files import DataFile
from pipeline.ingest.read_log import Place, ReadLog

_SAMPLE = 4 << 20


@contextmanager
def open_text(
    file: DataFile | Path | str,
    log: ReadLog | None = None,
    *,
    lenient: bool = False,
    way_out: str = SAVE_AS_UTF8,
) -> Iterator[TextIO]:
    """Open a plain, gzipped or zipped file as text. Every kind of line end reads as "\\n".

    Bytes that don't decode are an InputError. With `lenient` they come through as surrogates
    instead, for a caller that skips the records which hold them.
    """
    file = file if isinstance(file, DataFile) else DataFile(Path(file))
    if kind := file.binary_format():
        raise InputError(f"{file} is not text: it starts as {kind} files do. {SAVE_AS_UTF8}")
    with file.open() as stream:
        encoding = file.options.encoding or detect_encoding(stream.read(_SAMPLE), file, way_out)
        stream.seek(0)
        if log is not None:
            log.encoding = encoding.removesuffix("-sig")
        escape = "surrogatepass" if encoding.startswith(("utf-16", "utf-32")) else "surrogateescape"
        try:
            yield io.TextIOWrapper(stream, encoding, escape if lenient else "strict")
        except UnicodeError:
            raise undecodable(file, encoding, way_out) from None


def first_lines(text: TextIO) -> list[str]:
    """Some lines that are not blank, without using them up. The last may be cut short."""
    lines = text.read(_SAMPLE).lstrip().split("\n", 100 * limits.HEADER_LINES)
    text.seek(0)
    return [line for line in lines if line.strip()][: limits.HEADER_LINES]


def numbered_lines(text: TextIO, log: ReadLog) -> Iterator[tuple[Place, str]]:
    """Each line with its place, and with its line end if it has one."""
    for number, line in enumerate(iter(lambda: text.readline(limits.RECORD + 1), ""), 1):
        place = log.place("line", number)
        place.check_length("record", len(line), limits.RECORD)
        yield place, line
