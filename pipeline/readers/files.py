"""The bytes of a data file, whether it is plain, gzipped or inside a zip."""

import gzip
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any


@dataclass(frozen=True)
class DataFile:
    """A file on disk, or the `member` of the zip at `path`. It can be pickled."""

    path: Path
    member: str | None = None

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else str(self.path)

    @property
    def name(self) -> str:
        return Path(self.member or self.path).name

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The unpacked bytes."""
        with ExitStack() as stack:
            stream: Any = stack.enter_context(open(self.path, "rb"))
            if self.member:
                stream = stack.enter_context(zipfile.ZipFile(stream).open(self.member))
            if stream.peek(2).startswith(b"\x1f\x8b"):
                stream = stack.enter_context(gzip.open(stream))
            yield stream
