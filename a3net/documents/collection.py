"""Texts that are indexed once and asked many questions."""

import os
import warnings
import zlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple, Protocol, Self

import numpy as np

from a3net.documents.blocks import Document
from a3net.documents.cues import Cues
from a3net.documents.passages import DocumentPassage, split
from a3net.documents.retrieval import Found, retrieve_from_files, retrieve_texts
from a3net.errors import InputError
from a3net.text.ranking import Index

# So few short texts are all read: a search engine's results each add evidence.
FEW = 32

PathLike = str | os.PathLike[str]


class Place(NamedTuple):
    document: str | None  # the file's path, if the text came from one
    page: int | None  # of a PDF
    line: int  # in the file or on the page; in Word, the paragraph; in Excel, the row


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

    def __init__(self, texts: str | Iterable[str]) -> None:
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
        ranked = (self._passage(number).ranked_string for number in range(len(rows)))
        self._index = Index.build(ranked) if len(self._always) < len(rows) else None

    @classmethod
    def load(
        cls,
        paths: PathLike | Iterable[PathLike],
        encoding: str | None = None,
        index: PathLike | None = None,
        progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> Self:
        """Read files and folders. What cannot be read is named in a warning, and skipped.

        The folder `index` keeps what was read, so that only changed files are read again.
        `progress` is called with the number of files done, and of all.
        """
        from a3net.documents.store import read_files

        paths = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        notes: list[str] = []
        shelf, files = read_files(
            [Path(path).expanduser() for path in paths],
            encoding,
            None if index is None else Path(index).expanduser(),
            notes.append,
            progress,
        )
        for note in notes:
            warnings.warn(f"Skipped: {note}", SkippedDocument, stacklevel=2)
        entries = [entry for entry in shelf.entries if entry.content]
        if not entries:
            raise InputError(f"There is no readable document in {', '.join(map(str, paths))}.")
        documents = cls([])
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

    def locate(self, answer: Located) -> Place:
        return self._place(answer.passage, answer.start)

    def _place(self, number: int, offset: int) -> Place:
        file = str(self._files[number]) if self._files else None
        return Place(file, *self._document(number).place(offset))

    def _document(self, number: int) -> Document:
        document = self._documents[number]
        if isinstance(document, bytes):
            document = self._documents[number] = Document.from_json(zlib.decompress(document))
        return document

    def _passage(self, number: int) -> DocumentPassage:
        owner, start, end, _ = self._passages[number].tolist()
        name = self._files[owner].stem if self._files else ""
        return DocumentPassage(self._document(owner), start, end, name)

    def _retrieve(self, cues: Cues) -> list[tuple[int, Found]]:
        """The passages to read, each with the number of its document."""
        found = {number: Found(self._passage(number)) for number in self._always}
        if self._index and self._files:
            found = retrieve_from_files(cues, self._index, self._passage, self._passages[:, 3])
        elif self._index:
            found |= retrieve_texts(cues, self._index, self._passage)
        return [(int(self._passages[number, 0]), found[number]) for number in sorted(found)]
