"""Places on a disk or on S3, behind one small interface. Files appear whole or not at all."""

import functools
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from filelock import FileLock, Timeout

from a3net.errors import InputError, check_format
from pipeline.console import say

if TYPE_CHECKING:
    from pyarrow.fs import FileInfo, S3FileSystem

S3 = "s3://"


class Busy(InputError):
    """Another process holds the lock."""


class Location:
    """An absolute place: a path on a disk, or s3://bucket/key. It means the same in any process."""

    def __init__(self, place: "str | os.PathLike[str] | Location") -> None:
        text = str(place)
        if text.startswith(S3):
            parts = [part for part in text.removeprefix(S3).split("/") if part]
            if not parts:
                raise InputError(f"'{text}' names no bucket. Write s3://bucket/prefix.")
            self._text = S3 + "/".join(parts)
        elif "://" in text:
            raise InputError(f"'{text}' is not supported. Give a folder, or s3://bucket/prefix.")
        else:
            self._text = os.path.abspath(os.path.expanduser(text))

    def __truediv__(self, name: str) -> "Location":
        return Location(f"{self._text.rstrip('/')}/{name}")

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"Location({self._text!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Location) and self._text == other._text

    def __hash__(self) -> int:
        return hash(self._text)

    @property
    def name(self) -> str:
        return os.path.basename(self._text)

    @property
    def local(self) -> Path | None:
        """The path, or None on S3."""
        return None if self._text.startswith(S3) else Path(self._text)

    def exists(self) -> bool:
        with self._explained("reach"):
            return self.local.exists() if self.local else self._info().type.name != "NotFound"

    def children(self) -> list["Location"]:
        """What a folder holds, by name, without hidden files such as locks and unfinished ones."""
        with self._explained("list"):
            if self.local:
                names = os.listdir(self.local) if self.local.is_dir() else []
            else:
                from pyarrow.fs import FileSelector

                listing = self._s3.get_file_info(FileSelector(self._key, allow_not_found=True))
                names = [info.base_name for info in listing]
        return [self / name for name in sorted(names) if not name.startswith(".")]

    def read_bytes(self) -> bytes:
        """The content. An absent file raises FileNotFoundError."""
        with self._explained("read"):
            if self.local:
                return self.local.read_bytes()
            # pyarrow asks for the size first, so a file replaced meanwhile is cut short or fails.
            while True:
                with self._s3.open_input_file(self._key) as file:
                    version = str(file.metadata()["ETag"])
                    try:
                        content = file.read()
                    except OSError:
                        if version == self._version():
                            raise
                        continue
                if version == self._version():
                    return content

    def write_bytes(self, content: bytes | memoryview) -> None:
        """Create or replace the file in one step, with any folders above it."""
        with self._explained("write", absent_too=True):
            if self.local:
                with _replacing(self.local) as file:
                    file.write(content)
            else:
                with self._s3.open_output_stream(self._key, compression=None) as stream:
                    stream.write(content)

    def read_json(self, supported_format: int) -> dict[str, Any]:
        try:
            content = json.loads(self.read_bytes())
        except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
            raise InputError(
                f"{self} is damaged ({error}). Restore it, or delete it and run the command again."
            ) from error
        version = content.get("format") if isinstance(content, dict) else None
        check_format(version, supported_format, self)
        return content

    def write_json(self, content: object) -> None:
        text = json.dumps(content, ensure_ascii=False, indent=2) + "\n"
        # A file name may hold a lone surrogate, whose backslash form is also its JSON escape.
        self.write_bytes(text.encode(errors="backslashreplace"))

    def remove(self) -> None:
        """Delete a file or a whole folder, if it is there."""
        with self._explained("delete"):
            if not self.local:
                kind = self._info().type.name
                if kind == "File":
                    self._s3.delete_file(self._key)
                elif kind == "Directory":
                    self._s3.delete_dir(self._key)
            elif self.local.is_dir() and not self.local.is_symlink():
                shutil.rmtree(self.local)
            else:
                self.local.unlink(missing_ok=True)

    def cached(self) -> Path:
        """A file that no longer changes, as a path on this machine. S3 is read once a machine."""
        if self.local:
            return self.local
        with self._explained("fetch"):
            copy = self._in_cache(self._version())
        with Location(copy).lock():
            if not copy.exists():
                Location(copy).write_bytes(self.read_bytes())
        return copy

    @contextmanager
    def lock(self, wait: bool = True) -> Iterator[None]:
        """Keep other processes out until the block or this process ends.

        Without `wait`, a held lock raises `Busy`. On S3 it binds this machine's processes only.
        """
        guarded = self.local or self._in_cache("lock")
        lock = FileLock(guarded.with_name(f".{guarded.name}.lock"), thread_local=False)
        with self._explained("lock", absent_too=True):
            guarded.parent.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(blocking=wait)
            except Timeout:
                raise Busy(f"Another command is using {self}. Wait for it to end.") from None
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def lock_or_wait(self, message: str) -> Iterator[None]:
        """`lock`, which tells the user if it has to wait."""
        with ExitStack() as stack:
            try:
                stack.enter_context(self.lock(wait=False))
            except Busy:
                say(f"{message} Waiting for it.")
                stack.enter_context(self.lock())
            yield

    @property
    def _key(self) -> str:
        return self._text.removeprefix(S3)

    @property
    def _s3(self) -> "S3FileSystem":
        region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
        return _connect(self._key.split("/")[0], _endpoint(), region)

    def _info(self) -> "FileInfo":
        return self._s3.get_file_info(self._key)

    def _version(self) -> str:
        with self._s3.open_input_file(self._key) as file:
            return str(file.metadata()["ETag"])

    def _in_cache(self, version: str) -> Path:
        digest = hashlib.sha256(f"{_endpoint()} {self} {version}".encode()).hexdigest()
        return cache_folder() / digest[:24] / self.name

    @contextmanager
    def _explained(self, verb: str, absent_too: bool = False) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if isinstance(error, FileNotFoundError) and not absent_too:
                raise
            way_out = (
                "Check the path, its permissions and the free space."
                if self.local
                else "Check the bucket's name and your AWS credentials and region."
            )
            cause = str(error.strerror or error).rstrip(".")
            raise InputError(f"Cannot {verb} {self}: {cause}. {way_out}") from error


def cache_folder() -> Path:
    """This machine's place for what a workspace on S3 needs on a disk."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "a3net-pipeline")


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    """A hidden file that takes the place of `path` once it is complete and on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with unfinished.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def _endpoint() -> str | None:
    return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")


@functools.cache
def _connect(bucket: str, endpoint: str | None, region: str | None) -> "S3FileSystem":
    from pyarrow import fs

    if not region:
        region = "us-east-1" if endpoint else fs.resolve_s3_region(bucket)
    # Opening late turns a small file into one request instead of three.
    return fs.S3FileSystem(endpoint_override=endpoint, region=region, allow_delayed_open=True)
