"""The one rule for every output that a user names.

An empty file, or one that this program wrote, is replaced. Any other file needs --force, and an
input is never replaced. A pipe or a device is written into, and `-` is standard output.

Making an output checks it, so make it before the work starts. Writing checks it again.
"""

import errno
import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from a3net.errors import InputError
from pipeline.console import write_stdout
from pipeline.storage import Location, write_together

Place = str | os.PathLike[str] | Location
# Whether this program wrote an existing file. If it cannot parse the file, it may just raise.
Recogniser = Callable[[Location], bool]

STDOUT = "-"
_SEAL = "Written by a3net-pipeline, sha256"
_UNREADABLE = FileNotFoundError, ValueError, LookupError, TypeError, AttributeError, RecursionError


class OutputFile:
    """`inputs` are the files and folders that the command reads."""

    def __init__(
        self, place: Place, ours: Recogniser, *, inputs: Iterable[Place] = (), force: bool = False
    ) -> None:
        self._file = None if str(place) == STDOUT else Location(place)
        self._rule = _Rule(ours, inputs, force)
        if self._file:
            (self._rule.check_not_input if self.is_stdout else self._rule.check)(self._file)

    def __str__(self) -> str:
        return str(self._file or STDOUT)

    @property
    def is_stdout(self) -> bool:
        """Whether it is `-`, or another name for standard output such as /dev/stdout."""
        with suppress(OSError):
            return not self._file or os.path.samestat(os.stat(str(self._file)), os.fstat(1))
        return False

    def write(self, content: bytes) -> None:
        if self._file and not self.is_stdout:
            self._rule.write({self._file: content})
        else:
            write_stdout(content)


class OutputFolder:
    """`names` are the files that are known, before the work, to be written into it."""

    def __init__(
        self,
        place: Place,
        ours: Recogniser,
        *,
        names: Iterable[str],
        inputs: Iterable[Place] = (),
        force: bool = False,
    ) -> None:
        if str(place) == STDOUT:
            raise InputError("'-' is standard output, and this output is a folder. Name a folder.")
        self.folder = Location(place)
        self._rule = _Rule(ours, inputs, force)
        for name in names:
            self._rule.check(self.folder / name)

    def __str__(self) -> str:
        return str(self.folder)

    def write(self, files: Mapping[str, bytes]) -> None:
        """Write all the files, or none. Other files that this program wrote there are removed,
        as they would pass for a part of the new output."""
        others = [file for file in self.folder.children() if file.name not in files]
        stale = [file for file in others if self._rule.may_remove(file)]
        self._rule.write({self.folder / name: content for name, content in files.items()})
        for file in stale:
            file.remove()


def seal(text: str, comment: str = "# {}") -> bytes:
    """The text with a checksum in a last comment line, which `is_sealed` checks."""
    body = text.removesuffix("\n").encode(errors="backslashreplace") + b"\n"
    return body + comment.format(f"{_SEAL} {_checksum(body)}").encode() + b"\n"


def is_sealed(file: Location) -> bool:
    """Recognises what `seal` made, unless it has been edited since."""
    body, newline, last = file.read_bytes().removesuffix(b"\n").rpartition(b"\n")
    return f"{_SEAL} {_checksum(body + newline)}".encode() in last


def wrote(ours: Recogniser, file: Location) -> bool:
    """`ours(file)`, or False for a file that it cannot read or must not open, such as a pipe."""
    if file.local and not file.local.is_file():
        return False
    with suppress(*_UNREADABLE):
        return ours(file)
    return False


class _Rule:
    def __init__(self, ours: Recogniser, inputs: Iterable[Place], force: bool) -> None:
        self._ours, self._inputs, self._force = ours, list(map(Location, inputs)), force

    def check_not_input(self, file: Location) -> None:
        if self._is_input(file):
            raise _is_an_input(file)

    def check(self, file: Location) -> None:
        self.check_not_input(file)
        if _is_stream(file):
            return
        _check_writable(_target(file))
        if not file.exists():
            return
        if not file.is_file():
            raise InputError(f"{file} is a folder or a special file. Name another output.")
        if not file.size() or wrote(self._ours, file):
            return
        if any(_holds(folder, file) for folder in self._inputs):
            raise _is_an_input(file)
        if not self._force:
            raise InputError(
                f"{file} exists, and a3net-pipeline did not write it, or it has been edited since. "
                "Name another output, or add --force to replace it."
            )

    def may_remove(self, file: Location) -> bool:
        return not self._is_input(file) and wrote(self._ours, file)

    def write(self, files: Mapping[Location, bytes]) -> None:
        for file in files:
            self.check(file)
        write_together({_target(f): content for f, content in files.items() if not _is_stream(f)})
        for file in filter(_is_stream, files):
            self._stream(file, files[file])

    def _is_input(self, file: Location) -> bool:
        return any(_same(file, each) for each in self._inputs)

    def _stream(self, file: Location, content: bytes) -> None:
        try:
            # Opening a pipe that has no reader would wait for ever.
            descriptor = os.open(str(file), os.O_WRONLY | os.O_NONBLOCK)
            os.set_blocking(descriptor, True)
            with open(descriptor, "wb") as stream:
                stream.write(content)
        except OSError as error:
            cause = "nothing is reading it" if error.errno == errno.ENXIO else error.strerror
            raise InputError(f"Cannot write {file}: {cause}. Name another output.") from error


def _is_an_input(file: Location) -> InputError:
    return InputError(
        f"{file} is an input of this command, and not even --force replaces it. "
        "Name another output."
    )


def _same(first: Location, second: Location) -> bool:
    with suppress(OSError):
        return first == second or os.path.samefile(str(first), str(second))
    return False


def _holds(folder: Location, file: Location) -> bool:
    """Whether the file is in the folder, by any path or link."""
    if not folder.local:
        return str(file).startswith(f"{folder}/")
    return any(_same(file, each) for each in _files_below(folder.local))


def _files_below(folder: Path) -> Iterator[Location]:
    for parent, _, names in os.walk(folder):
        yield from (Location(Path(parent, name)) for name in names)


def _is_stream(file: Location) -> bool:
    with suppress(OSError):
        return bool(file.local and (file.local.is_fifo() or file.local.is_char_device()))
    return False


def _target(file: Location) -> Location:
    """A link stays, and the file that it points to is replaced."""
    return Location(os.path.realpath(file.local)) if file.local else file


def _check_writable(file: Location) -> None:
    if file.local:
        folder = next(parent for parent in file.local.parents if os.path.exists(parent))
        if not folder.is_dir():
            raise InputError(f"Cannot write {file}: {folder} is not a folder.")
        if not os.access(folder, os.W_OK | os.X_OK):
            raise InputError(f"Cannot write {file}: {folder} is read-only. Name another output.")


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
