"""Files read into an index, which a folder can keep so that only changed files are read again."""

import hashlib
import json
import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path

import numpy as np
import safetensors.numpy
from filelock import FileLock

from a3net.documents.cues import type_terms
from a3net.documents.files import INDEX_NAME, check_file, find_files, read_document
from a3net.documents.passages import DocumentPassage, split
from a3net.errors import InputError
from a3net.text.ranking import Index

FORMAT = 1

Progress = Callable[[int, int], None]


@dataclass
class Entry:
    """What is known of one file."""

    path: str  # absolute
    stamp: list[int]  # its size, and the times of its last changes
    sha256: str
    notes: list[str] = field(default_factory=list)  # what was skipped
    content: bytes = b""  # its document as packed JSON, unless all of it was skipped
    passages: np.ndarray = field(default_factory=lambda: np.zeros((0, 3), np.int64))


@dataclass
class Shelf:
    """The index numbers the entries' passages in order. Each is a start, an end and a digest."""

    entries: list[Entry]
    index: Index


def read_files(
    paths: Sequence[Path],
    encoding: str | None,
    folder: Path | None,
    note: Callable[[str], None],
    progress: Progress,
    kept: Shelf | None = None,
) -> tuple[Shelf, dict[str, Path]]:
    """Also gives each entry's path as the user wrote it. `kept` is an earlier result."""
    files = find_files(paths)
    roots = [path.resolve() for path in paths]
    settings = {"format": FORMAT, "code": _code_digest(), "encoding": encoding}
    old = kept or (folder and _open(folder, settings)) or Shelf([], Index.build([]))
    known = {entry.path: entry for entry in old.entries}
    entries: list[Entry] = []

    def new_passages() -> Iterator[str]:
        for done, (name, path) in enumerate(files.items()):
            progress(done, len(files))
            try:
                check_file(path, roots)
                entry, strings = _read(name, path, known.get(name), encoding)
            except (InputError, OSError, MemoryError, ImportError) as error:
                note(_cause(path, error))
                continue
            for message in entry.notes:
                note(message)
            entries.append(entry)
            yield from strings

    index = Index.build(new_passages())
    if [(e.path, e.stamp) for e in entries] == [(e.path, e.stamp) for e in old.entries]:
        return old, files
    shelf = Shelf(entries, _merged(old, entries, index) if old.entries else index)
    if folder:
        _save(folder, shelf, settings)
    return shelf, files


def _cause(path: Path, error: Exception) -> str:
    if isinstance(error, OSError):
        return f"{path} cannot be read: {error.strerror}."
    if isinstance(error, MemoryError):
        return f"{path} cannot be read: there is not enough memory."
    if isinstance(error, ImportError):
        return f"{path} needs a package that cannot be loaded ({error}). Install the project again."
    return str(error)


def _code_digest() -> str:
    """Other code may make other blocks, passages or terms of the same files."""
    library = Path(__file__).parents[1]
    sources = sorted(
        p for part in ("documents", "sheets", "text") for p in (library / part).rglob("*.py")
    )
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()


def _read(
    name: str, path: Path, known: Entry | None, encoding: str | None
) -> tuple[Entry, list[str]]:
    """A file's entry, and its passages' strings if they are new. Raises for a cause that can pass
    while the file stays as it is; an entry keeps the others."""
    status = path.stat()
    stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    if known and known.stamp == stamp:
        return known, []
    data = path.read_bytes()
    entry = Entry(name, stamp, hashlib.sha256(data).hexdigest())
    if known and known.sha256 == entry.sha256:
        return replace(known, stamp=stamp), []
    try:
        document = read_document(path, data, encoding, entry.notes.append)
    except InputError as error:
        return replace(entry, notes=[str(error)]), []
    if not document.text.strip():  # nothing is lost
        return entry, []
    rows, strings = [], []
    for start, end in split(document)[0]:
        string = DocumentPassage(document, start, end, path.stem).ranked_string
        strings.append(string + type_terms(document.text[start:end]))
        # Copies of a file differ only in their names.
        unnamed = string.removeprefix(path.stem).encode(errors="surrogatepass")
        rows.append((start, end, int.from_bytes(hashlib.blake2b(unnamed, digest_size=7).digest())))
    entry.passages = np.array(rows, np.int64).reshape(-1, 3)
    entry.content = zlib.compress(document.to_json(), 1)
    return entry, strings


def _merged(old: Shelf, entries: Sequence[Entry], new: Index) -> Index:
    """`new` indexes those of `entries` that `old` has not got."""
    ends = np.cumsum([0, *(len(entry.passages) for entry in entries)])
    places = {(e.path, e.sha256): np.arange(*ends[n : n + 2]) for n, e in enumerate(entries)}
    moved = [places.pop((e.path, e.sha256), np.full(len(e.passages), -1)) for e in old.entries]
    added = np.concatenate([ends[:0], *places.values()])
    return Index.merge([(old.index, np.concatenate(moved)), (new, added)], ends[-1])


def _save(folder: Path, shelf: Shelf, settings: dict[str, object]) -> None:
    entries = shelf.entries
    listed = [
        [e.path, e.stamp, e.sha256, e.notes, len(e.content), len(e.passages)] for e in entries
    ]
    arrays = {part.name: getattr(shelf.index, part.name) for part in fields(Index)} | {
        "description": np.frombuffer(json.dumps(settings | {"files": listed}).encode(), np.uint8),
        "contents": np.frombuffer(b"".join(entry.content for entry in entries), np.uint8),
        "passages": np.concatenate([np.zeros((0, 3), np.int64), *(e.passages for e in entries)]),
    }
    metadata = {"format": str(FORMAT), "crc32": _checksum(arrays)}
    draft = folder / f"{INDEX_NAME}.draft"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / f"{INDEX_NAME}.lock"):
            draft.touch(0o600)  # it holds the documents' text, which others may not be let to read
            draft.write_bytes(safetensors.numpy.save(arrays, metadata))
            os.replace(draft, folder / f"{INDEX_NAME}.safetensors")
    except OSError as error:
        raise InputError(f"The index cannot be written to {folder}: {error.strerror}.") from error


def _open(folder: Path, settings: dict[str, object]) -> Shelf | None:
    """None for an index that is missing, damaged, or made with other settings."""
    try:
        with safetensors.safe_open(folder / f"{INDEX_NAME}.safetensors", "numpy") as file:
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            if file.metadata() != {"format": str(FORMAT), "crc32": _checksum(arrays)}:
                return None
    except (OSError, TypeError, safetensors.SafetensorError):
        return None
    description = json.loads(arrays["description"].tobytes())
    if not settings.items() <= description.items():
        return None
    entries, contents, passages = [], arrays["contents"], arrays["passages"]
    for path, stamp, sha256, notes, size, count in description["files"]:
        entries.append(
            Entry(path, stamp, sha256, notes, contents[:size].tobytes(), passages[:count])
        )
        contents, passages = contents[size:], passages[count:]
    return Shelf(entries, Index(*(arrays[part.name] for part in fields(Index))))


def _checksum(arrays: dict[str, np.ndarray]) -> str:
    checksum = 0
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(f"{name}{array.dtype}{array.shape}".encode(), checksum)
        checksum = zlib.crc32(array.ravel().view(np.uint8).data, checksum)
    return str(checksum)
