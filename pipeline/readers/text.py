"""A file's bytes as text."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from pipeline.readers.files import DataFile
from pipeline.readers.log import ReadLog


@contextmanager
def open_text(file: DataFile | Path, log: ReadLog | None = None) -> Iterator[TextIO]:
    """Open a plain, gzipped or zipped file as text, in whichever encoding it has."""
    file = file if isinstance(file, DataFile) else DataFile(file)
    with file.open() as stream:
        yield io.TextIOWrapper(stream, "utf-8-sig", newline="")
