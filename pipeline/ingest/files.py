"""The bytes or text of a data file, whether it is plain, gzipped or inside a zip."""

import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, TextIO

from a3net.errors import InputError
from a3net.text.encoding import SAVE_AS_UTF8, choose_encoding, undecodable
from pipeline.ingest import limits
from pipeline.ingest.columns import ReadOptions
from pipeline.ingest.read_log import Place, ReadLog

_GZIP = b"\x1f\x8b"
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_UNPACK = "Unpack it first."
_BINARY_FORMATS = {
    b"PAR1": "Parquet",
    b"ARROW1": "Arrow",
    b"\xff\xff\xff\xff": "Arrow",
    b"\xd0\xcf\x11\xe0": "Excel",
    _ZIP[0]: "Excel",
}
_OTHER_ARCHIVE = re.compile(
    rb"BZh91AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|\x1f\x8b|.{256}\0ustar[\0 ]", re.DOTALL
)
_SAMPLE = 4 << 20


@dataclass(frozen=True)
class DataFile:
    """A file on disk, or the `member` of the zip at `path`. It can be pickled."""

    path: Path
    member: str | None = None
    options: ReadOptions = field(default_factory=ReadOptions)
    # The files that continue this one, where a split is saved in shards.
    more_shards: tuple["DataFile", ...] = ()

    def __str__(self) -> str:
        return str(self.full_path)

    @property
    def name(self) -> str:
        return self.full_path.name

    @property
    def full_path(self) -> Path:
        """Where the file would be if its zip were a folder."""
        return Path(self.path, *_member_parts(self.member or ""))

    @property
    def paths(self) -> tuple[Path, ...]:
        """The files on disk that reading it opens."""
        return tuple(dict.fromkeys(file.path for file in (self, *self.more_shards)))

    def binary_format(self) -> str | None:
        """Parquet, Arrow or Excel, from the first bytes; None for text."""
        with self.open() as stream:
            start = stream.read(8)
        return next(
            (kind for mark, kind in _BINARY_FORMATS.items() if start.startswith(mark)), None
        )

    def read_bytes(self) -> bytes:
        with self.open() as stream:
            return stream.read()

    def check_size(self, packed: int, unpacked: int) -> None:
        if unpacked > limits.UNPACKED:
            raise InputError(
                f"{self} holds more than the limit of {limits.UNPACKED:,} bytes. Use a part of it."
            )
        if unpacked > max(limits.ANY_RATIO_BELOW, limits.PACKING_RATIO * packed):
            raise InputError(
                f"{self} unpacks to more than the limit of {limits.PACKING_RATIO} times its size. "
                "If you trust it, save it as plain, uncompressed text."
            )

    @contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        """The unpacked bytes. A zip that holds a single file stands for that file."""
        path, member = Path(self.path), self.member
        if member is None and is_zip(path):
            if len(members := zip_members(path)) != 1:
                raise InputError(
                    f"{path} holds {len(members)} files, and one is needed here. "
                    "Unpack it and name the file that you mean."
                )
            member = members[0].member
        with _explained(self), ExitStack() as stack:
            stream: Any = stack.enter_context(path.open("rb"))
            packed = path.stat().st_size
            if member is not None:
                archive = stack.enter_context(zipfile.ZipFile(stream))
                if (entry := archive.getinfo(member)).flag_bits & 1:
                    raise InputError(f"{self} is locked with a password. {_UNPACK}")
                stream, packed = stack.enter_context(archive.open(entry)), entry.compress_size
            if stream.peek(2).startswith(_GZIP):
                stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
            if _OTHER_ARCHIVE.match(start := stream.peek(512)):
                raise InputError(
                    f"{self} is a tar, bzip2, xz, Zstandard, 7z or RAR archive, or is gzipped "
                    f"twice. {_UNPACK}"
                )
            if start.startswith(b"version https://git-lfs"):
                raise InputError(f"{self} is a Git LFS pointer, not the data. Run `git lfs pull`.")
            yield io.BufferedReader(_Limited(self, stream, packed), 1 << 16)


class _Limited(io.RawIOBase):
    """A stream that stops at the limit on unpacked size."""

    def __init__(self, file: DataFile, stream: Any, packed: int) -> None:
        self._file, self._stream, self._packed = file, stream, packed

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._stream.seek(offset, whence)

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.read(1 << 20), b""))

    def readinto(self, buffer: Any) -> int:
        size = self._stream.readinto(buffer)
        self._file.check_size(self._packed, self._stream.tell())
        return size


def is_zip(path: Path) -> bool:
    """Whether the file is a zip of files, and not an office document, which is a zip too."""
    with _explained(path):
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name one of the files in it.")
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a pipe or a device. Save the data to a file first.")
        with path.open("rb") as stream:
            if stream.read(4) not in _ZIP:
                return False
            names = zipfile.ZipFile(stream).namelist()
    return "[Content_Types].xml" not in names and "META-INF/manifest.xml" not in names


def zip_members(path: Path) -> list[DataFile]:
    """The files in a zip, without the hidden ones that archivers add."""
    with _explained(path), zipfile.ZipFile(path) as archive:
        names = archive.namelist()
    return [
        DataFile(path, name)
        for name in sorted(names)
        if not name.endswith(("/", "\\")) and not any(map(is_hidden, _member_parts(name)))
    ]


def is_hidden(name: str) -> bool:
    return name.startswith((".", "~$", "__MACOSX", "__pycache__"))


def _member_parts(member: str) -> tuple[str, ...]:
    # Many archivers write Chinese names without saying how, and zipfile then assumes cp437.
    for encoding in ("utf-8", "gb18030"):
        with suppress(UnicodeError):
            member = member.encode("cp437").decode(encoding)
            break
    return PurePosixPath(member.replace("\\", "/").lstrip("/")).parts


@contextmanager
def _explained(file: object) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{file} does not exist. Check the path.") from None
    except EOFError:
        raise InputError(f"{file} is truncated. Copy or download it again.") from None
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, lzma.LZMAError) as error:
        raise InputError(
            f"{file} is truncated or damaged ({error}). Copy or download it again."
        ) from None
    except NotImplementedError as error:
        raise InputError(f"{file} cannot be unpacked here ({error}). {_UNPACK}") from None
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror or error}.") from None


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
        encoding = choose_encoding(stream.read(_SAMPLE), file, file.options.encoding, way_out)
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
