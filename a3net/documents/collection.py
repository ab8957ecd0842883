"""Texts that are indexed once and asked many questions."""

import os
import warnings
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

import numpy as np

from a3net.documents.blocks import Document, Kind
from a3net.documents.context import context_of
from a3net.documents.cues import Cues, check_question
from a3net.documents.passages import DocumentPassage, split
from a3net.documents.retrieval import Found, best_texts, found_as, ranked, worth_reading
from a3net.documents.synonyms import Synonyms
from a3net.errors import InputError
from a3net.text.ranking import Index, terms_of

if TYPE_CHECKING:
    from a3net.documents.store import Shelf

# So few short texts are all read: a search engine's results each add evidence.
FEW = 32
_SHEETS = ".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".et", ".ods"
_RANKED = 60  # passages whose labels are compared with the question

PathLike = str | os.PathLike[str]
Progress = Callable[[int, int], None]


class Place(NamedTuple):
    document: str | None  # the file's path, if the text came from one
    page: int | None  # of a PDF
    line: int  # in the file or on the page; in Word, the paragraph; in Excel, the row


@dataclass(frozen=True)
class Passage:
    """`text` has `documents[passage][start:end]` at `offset`, after what leads into it."""

    text: str
    heading: str
    document: str | None
    page: int | None
    line: int
    cited_by: str
    passage: int
    start: int
    end: int
    offset: int


class _Sources(NamedTuple):
    paths: Sequence[Path]
    encoding: str | None
    index_folder: Path | None
    synonyms: Path | None

    def stamps(self) -> dict[str, object]:
        """Differ whenever a file is added, removed or changed."""
        from a3net.documents.files import find_files

        names = [*find_files(self.paths), *([str(self.synonyms)] if self.synonyms else [])]
        return {name: _stamp(name) for name in names}


class _Loaded(NamedTuple):
    sources: _Sources
    stamps: dict[str, object]
    shelf: "Shelf"


def _stamp(name: str) -> object:
    try:
        status = os.stat(name)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Located(Protocol):
    @property
    def passage(self) -> int: ...
    @property
    def start(self) -> int: ...


class SkippedDocument(UserWarning):
    """All or part of a file could not be read. The message names it and the cause."""


class Documents:
    """`Reader.answer` takes this in place of passages. `documents[answer.passage]` is the text
    that an answer's offsets refer to."""

    def __init__(self, texts: str | Iterable[str], synonyms: PathLike | None = None) -> None:
        if isinstance(texts, Mapping):
            raise InputError("The passages are a dict, of which only the keys would be read. Pass "
                             "its values, or a list of strings.")  # fmt: skip
        is_several = isinstance(texts, Iterable) and not isinstance(texts, str | bytes)
        strings: list[str] = list(texts) if is_several else [texts]  # type: ignore[list-item]
        if not all(isinstance(text, str) for text in strings):
            raise InputError("The question and every passage must be strings.")
        # A file's document stays packed until it is wanted.
        self._documents: list[Document | bytes] = list(map(Document.from_string, strings))
        self._files: list[Path] = []
        self._synonyms = None if synonyms is None else Synonyms.read(Path(synonyms).expanduser())
        self._loaded: _Loaded | None = None
        self._last: tuple[tuple[str, int], list[Found]] | None = None  # for `search` after `answer`
        self.skipped: list[str] = []  # a message for each file, or part of one, that was not read

        rows: dict[str, tuple[int, int, int, int]] = {}
        whole: list[int] = []
        for number in range(len(strings)):
            places, is_whole = split(document := self._document(number))
            for start, end in places:
                string = DocumentPassage(document, start, end).string
                if string not in rows:
                    whole += [len(rows)] * is_whole
                    rows[string] = number, start, end, len(rows)
        # For each passage: its document, its start and end, and a number that equal ones share.
        self._passages = np.array(list(rows.values()), np.int64).reshape(-1, 4)
        self._always = whole if len(whole) <= FEW else []
        indexed = (self._passage(number).ranked_string for number in range(len(rows)))
        self._index = Index.build(indexed) if len(self._always) < len(rows) else None

    @classmethod
    def load(
        cls,
        paths: PathLike | Iterable[PathLike],
        encoding: str | None = None,
        index: PathLike | None = None,
        progress: Progress = lambda done, total: None,
        synonyms: PathLike | None = None,
    ) -> Self:
        """Read files and folders. What cannot be read is named in a warning, and skipped.

        The folder `index` keeps what was read, so that only changed files are read again.
        `progress` is called with the number of files done, and of all. The file `synonyms` has a
        group of words that mean the same on each line.
        """
        paths = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        index, synonyms = (None if p is None else Path(p).expanduser() for p in (index, synonyms))
        sources = _Sources([Path(path).expanduser() for path in paths], encoding, index, synonyms)
        return cls._read(sources, progress)

    def is_stale(self) -> bool:
        """Whether a file has been added, removed or changed since these were read."""
        return bool(self._loaded and self._loaded.sources.stamps() != self._loaded.stamps)

    def refreshed(self, progress: Progress = lambda done, total: None) -> Self:
        """New documents, for which only the changed files are read. Only what is newly skipped
        gets a warning."""
        if not self._loaded:
            return self
        return self._read(self._loaded.sources, progress, self._loaded.shelf, self.skipped)

    @classmethod
    def _read(
        cls,
        sources: _Sources,
        progress: Progress,
        kept: "Shelf | None" = None,
        told: Sequence[str] = (),
    ) -> Self:
        from a3net.documents.store import read_files

        paths, encoding, index, synonyms = sources
        stamps = sources.stamps()  # first, so that a change during the reading is noticed
        documents = cls([], synonyms)
        shelf, files = read_files(paths, encoding, index, documents.skipped.append, progress, kept)
        for note in documents.skipped:
            if note not in told:
                warnings.warn(f"Skipped: {note}", SkippedDocument, stacklevel=3)
        entries = [entry for entry in shelf.entries if entry.content]
        if not entries:
            raise InputError(f"There is no readable document in {', '.join(map(str, paths))}.")
        documents._loaded = _Loaded(sources, stamps, shelf)
        documents._documents = [entry.content for entry in entries]
        documents._files = [files[entry.path] for entry in entries]
        owners = np.repeat(np.arange(len(entries)), [len(entry.passages) for entry in entries])
        documents._passages = np.c_[owners, np.concatenate([entry.passages for entry in entries])]
        documents._index = shelf.index
        return documents

    def __len__(self) -> int:
        return len(self._documents)

    def __getitem__(self, number: int) -> str:
        return self._document(number).text

    @property
    def paths(self) -> list[str]:
        """Of each document, if they came from files."""
        return list(map(str, self._files))

    def search(self, question: str, top_k: int = 3) -> list[Passage]:
        """The passages nearest to a question, best first, each in its clause, list or row. They do
        not overlap, and each has some of the question's words."""
        check_question(question)
        if top_k < 1:
            raise InputError(f"top_k must be at least 1, not {top_k}.")
        nearest: list[Passage] = []
        for passage, _, share in self._ranked(question, top_k):
            document, owner = passage.document, passage.owner
            text, start, end, offset = context_of(document, passage.start, passage.end)
            overlaps = any(p.passage == owner and p.start < end and start < p.end for p in nearest)
            if share and not overlaps:
                heading, place = document.heading(start), self._citation(owner, start)
                item = document.blocks[first := document.block_at(start)]
                if item.kind == Kind.ITEM and document.block_at(end - 1) > first:
                    heading = heading.removesuffix(item.text[: item.number].strip()).rstrip(" >")
                nearest.append(
                    Passage(
                        text, heading, passage=owner, start=start, end=end, offset=offset, **place
                    )
                )
            if len(nearest) == top_k:
                break
        return nearest

    def locate(self, answer: Located) -> Place:
        return self._place(answer.passage, answer.start)

    def _place(self, number: int, offset: int) -> Place:
        file = str(self._files[number]) if self._files else None
        return Place(file, *self._document(number).place(offset))

    def _citation(self, number: int, offset: int) -> dict[str, Any]:
        """A place, with what a person can find it by. Word shows no numbers of paragraphs."""
        place, unit = self._place(number, offset), "line"
        if self._files:
            from a3net.documents.files import SLIDES, WORD

            suffix = self._files[number].suffix.lower()
            if place.page:
                unit = "slide" if suffix in SLIDES else "page"
            elif suffix in (*WORD, *SLIDES, *_SHEETS):
                unit = "row" if suffix in _SHEETS else "heading"
        return place._asdict() | {"cited_by": unit}

    def _document(self, number: int) -> Document:
        document = self._documents[number]
        if isinstance(document, bytes):
            document = self._documents[number] = Document.from_json(zlib.decompress(document))
        return document

    def _passage(self, number: int) -> DocumentPassage:
        owner, start, end, _ = self._passages[number].tolist()
        name = self._files[owner].stem if self._files else ""
        return DocumentPassage(self._document(owner), start, end, name, owner)

    def _wordings(self, question: str) -> list[Cues]:
        def is_known(word: str) -> bool:
            return bool(self._always or not self._index or self._index.has(terms_of([word])).all())

        wordings = self._synonyms.wordings(question, is_known) if self._synonyms else [question]
        return list(map(Cues, wordings))

    def _ranked(self, question: str, count: int) -> list[Found]:
        """Best first, and enough to leave `count` where some overlap."""
        last, count = self._last, max(_RANKED, 5 * count)
        if last and last[0] == (question, count):
            return last[1]
        if not len(self._passages):
            return []
        passages = map(self._passage, range(len(self._passages)))
        index = self._index or Index.build(passage.ranked_string for passage in passages)
        digests = self._passages[:, 3]
        found = ranked(self._wordings(question), index, self._passage, digests, count)
        self._last = (question, count), found
        return found

    def _retrieve(self, question: str) -> list[Found]:
        """The passages to read."""
        if self._files:
            return worth_reading(self._ranked(question, 1))
        wordings = self._wordings(question)
        numbers = set(self._always)
        if self._index:
            numbers.update(best_texts(wordings, self._index))
        return [found_as(wordings, self._passage(number)) for number in sorted(numbers)]
