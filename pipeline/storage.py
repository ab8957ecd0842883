"""Paths on a disk or on S3, through pyarrow's file systems. Files appear whole or not at all."""

import errno
import fcntl
import functools
import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pyarrow import fs

from a3net.errors import InputError, check_format
from pipeline.console import say

S3 = "s3://"
# With the SDK's exponential back-off, ten retries span about 25 seconds.
S3_RETRIES = 10
# pyarrow tells the kind of an S3 error only in its text.
_TRANSIENT = re.compile(
    "SLOW_DOWN|THROTTLING|SERVICE_UNAVAILABLE|INTERNAL_FAILURE|REQUEST_TIMEOUT|NETWORK_CONNECTION"
    "|HTTP status (5..|429|408)"
)


class Busy(InputError):
    """Another process holds the lock."""


class StorageUnavailable(Exception):
    """S3 still failed after the retries. It is not the user's mistake, and may pass."""


@dataclass(init=False, unsafe_hash=True)
class Location:
    """An absolute path on a disk, or s3://bucket/key. It means the same in any process."""

    _text: str

    def __init__(self, place: "str | os.PathLike[str] | Location") -> None:
        text = os.fspath(place) if isinstance(place, os.PathLike) else str(place)
        if "://" not in text:
            self._text = os.path.abspath(os.path.expanduser(text))
        elif text.startswith(S3) and (parts := list(filter(None, text.split("/")[2:]))):
            self._text = S3 + "/".join(parts)
        else:
            raise InputError(f"'{text}' is not supported. Give a folder, or s3://bucket/prefix.")

    def __truediv__(self, name: str) -> "Location":
        return Location(f"{self._text.rstrip('/')}/{name}")

    def __str__(self) -> str:
        return self._text

    @property
    def name(self) -> str:
        return os.path.basename(self._text)

    @property
    def parent(self) -> "Location":
        return Location(os.path.dirname(self._text))

    @property
    def local(self) -> Path | None:
        """The path, or None on S3."""
        return None if self._text.startswith(S3) else Path(self._text)

    def exists(self) -> bool:
        return self._info().type != fs.FileType.NotFound

    def is_file(self) -> bool:
        return self._info().is_file

    def size(self) -> int:
        """A file's size in bytes, and 0 for anything else."""
        return self._info().size or 0

    def children(self) -> list["Location"]:
        """What a folder holds, by name, without hidden files such as locks and unfinished ones."""
        with self._access("list") as (system, key):
            if self.local:  # pyarrow cannot list a name that is not UTF-8
                names = os.listdir(self.local) if self.local.is_dir() else []
            else:
                listing = system.get_file_info(fs.FileSelector(key.decode(), allow_not_found=True))
                names = [info.base_name for info in listing]
        return [self / name for name in sorted(names) if not name.startswith(".")]

    def read_bytes(self) -> bytes:
        """The content. An absent file raises FileNotFoundError."""
        with self._access("read") as (system, key):
            # On S3 pyarrow asks for the size first: a file replaced meanwhile is cut or fails.
            while True:
                with system.open_input_file(key) as file:
                    version = file.metadata().get("ETag")
                    try:
                        content = file.read()
                    except OSError:
                        if version == self._version():
                            raise
                    else:
                        if version == self._version():
                            return content

    def write_bytes(self, content: bytes | memoryview) -> None:
        """Create or replace the file in one step, with any folders above it."""
        write_together({self: content})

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
        """Delete a file, a link or a whole folder, if it is there."""
        with self._access("delete") as (system, key):
            info = self._info()
            if info.is_file or (self.local and self.local.is_symlink()):
                system.delete_file(key)
            elif info.type == fs.FileType.Directory:
                system.delete_dir(key)

    def cached(self) -> Path:
        """A file that no longer changes, as a path on this machine. S3 is read once a machine."""
        if self.local:
            return self.local
        copy = self._in_cache(self._version())
        with Location(copy).lock():
            if not copy.exists():
                Location(copy).write_bytes(self.read_bytes())
        return copy

    @property
    def lock_file(self) -> Path:
        guarded = self.local or self._in_cache("lock")
        return guarded.with_name(f".{guarded.name}.lock")

    @contextmanager
    def lock(self, wait: bool = True) -> Iterator[None]:
        """Keep other processes out until the block or this process ends.

        Without `wait`, a held lock raises `Busy`. On S3 it binds this machine's processes only.
        """
        lock = FileLock(self.lock_file, thread_local=False)
        with Location(self.local or self.lock_file)._access("lock", creates=True):
            self.lock_file.parent.mkdir(parents=True, exist_ok=True)
            try:
                held = lock.acquire(blocking=wait)
            except Timeout:
                raise Busy(f"Another command is using {self}. Wait for it to end.") from None
        with held:
            yield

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

    def _info(self) -> fs.FileInfo:
        with self._access("reach") as (system, key):
            return system.get_file_info([key])[0]

    def _version(self) -> bytes | None:
        """S3's tag for the present content. A disk has none."""
        with self._access("read") as (system, key), system.open_input_file(key) as file:
            return file.metadata().get("ETag")

    def _in_cache(self, version: object) -> Path:
        digest = hashlib.sha256(f"{_endpoint()} {self} {version}".encode()).hexdigest()
        return cache_folder() / digest[:24] / self.name

    @contextmanager
    def _access(self, verb: str, creates: bool = False) -> Iterator[tuple[fs.FileSystem, bytes]]:
        """The file system and the key in it, for a block whose errors are explained."""
        key = self._text.removeprefix(S3)
        region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
        try:
            bucket = None if self.local else key.split("/")[0]
            yield _file_system(bucket, _endpoint(), region), os.fsencode(key)
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else str(error).rstrip(".")
            if isinstance(error, FileNotFoundError) and not creates:
                raise FileNotFoundError(errno.ENOENT, cause, self._text) from None
            if not self.local and _TRANSIENT.search(cause):
                raise StorageUnavailable(
                    f"Cannot {verb} {self}: S3 is unavailable ({cause}). Check the network, and "
                    "start the same command again."
                ) from error
            remedy = (
                "Check the path, its permissions and the free space."
                if self.local
                else "Check the bucket's name and your AWS credentials and region."
            )
            raise InputError(f"Cannot {verb} {self}: {cause}. {remedy}") from error


def cache_folder() -> Path:
    """This machine's place for what a workspace on S3 needs on a disk."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "a3net-pipeline")


def write_together(files: Mapping[Location, bytes | memoryview]) -> None:
    """Create or replace files, in order. A full disk leaves all the old ones as they were."""
    drafts: dict[Location, Path] = {}
    with ExitStack() as stack:
        for file, content in files.items():
            with file._access("write", creates=True) as (system, key):
                if file.local:
                    drafts[file] = stack.enter_context(_draft(file.local, content))
                else:  # an upload is atomic already
                    with system.open_output_stream(key, compression=None) as stream:
                        stream.write(content)
        for file, draft in drafts.items():
            with file._access("write", creates=True):
                draft.replace(str(file))


def is_locked(path: Path) -> bool:
    """Whether a running process holds this lock file, or is writing this draft."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except OSError:  # held, or there is no telling
        return True
    return False


@contextmanager
def _draft(final: Path, content: bytes | memoryview) -> Iterator[Path]:
    """A hidden file beside `final`, synced to the disk. It is locked, so that `clean` spares it."""
    final.parent.mkdir(parents=True, exist_ok=True)
    draft = final.with_name(f".{uuid.uuid4().hex}.tmp")
    file = draft.open("wb")
    try:
        with suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_EX)
        with suppress(OSError):  # a private file stays private
            shutil.copymode(final, draft)
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
        yield draft
    finally:
        draft.unlink(missing_ok=True)
        with suppress(OSError):
            file.close()


def _endpoint() -> str | None:
    return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")


@functools.cache
def _file_system(bucket: str | None, endpoint: str | None, region: str | None) -> fs.FileSystem:
    if bucket is None:
        return fs.LocalFileSystem()
    region = region or ("us-east-1" if endpoint else fs.resolve_s3_region(bucket))
    return fs.S3FileSystem(
        endpoint_override=endpoint,
        region=region,
        allow_delayed_open=True,  # one request for a small file, instead of three
        retry_strategy=fs.AwsDefaultS3RetryStrategy(max_attempts=S3_RETRIES),
    )
