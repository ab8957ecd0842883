"""Texts that are indexed once and asked many questions."""

import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple, Self

from a3net.documents.files import files_under, read_document
from a3net.documents.passages import Passage, split
from a3net.documents.ranking import Index
from a3net.errors import InputError
from a3net.inference.evidence import Answer

# So few short texts are all read: a search engine's results each add evidence.
FEW = 32

PathLike = str | os.PathLike[str]


class Place(NamedTuple):
    document: str | None  # the file's path, if the text came from one
    page: int | None  # of a PDF
    line: int  # in the file or on the page; in Word, the paragraph


class SkippedDocument(UserWarning):
    """A file could not be read. The message names it and the cause."""


class Documents:
    """`Reader.answer` takes this in place of passages. `documents[answer.passage]` is the text
    that an answer's offsets refer to."""

    def __init__(self, texts: str | Iterable[str]) -> None:
        if isinstance(texts, Mapping):
            raise InputError("The passages are a dict, of which only the keys would be read. Pass "
                             "its values, or a list of strings.")  # fmt: skip
        is_several = isinstance(texts, Iterable) and not isinstance(texts, str | bytes)
        self._texts: list[str] = list(texts) if is_several else [texts]  # type: ignore[list-item]
        if not all(isinstance(text, str) for text in self._texts):
            raise InputError("The question and every passage must be strings.")
        self._origins: list[tuple[str | None, int | None]] = [(None, None)] * len(self._texts)

        distinct: dict[str, Passage] = {}
        for number, text in enumerate(self._texts):
            for passage in split(number, text):
                distinct.setdefault(passage.string(text), passage)
        self._passages = list(distinct.values())
        whole = [n for n, passage in enumerate(self._passages) if passage.is_whole]
        self._always = whole if len(whole) <= FEW else []
        self._index = Index(distinct) if len(self._always) < len(distinct) else None

    @classmethod
    def load(cls, paths: PathLike | Iterable[PathLike], encoding: str | None = None) -> Self:
        """Read files and folders. A file that cannot be read is named in a warning, and skipped."""
        paths = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        files = [file for path in paths for file in files_under(Path(path).expanduser())]
        texts: dict[tuple[str | None, int | None], str] = {}
        for file in dict.fromkeys(files):
            try:
                texts |= {(str(file), n): text for n, text in read_document(file, encoding).items()}
            except InputError as error:
                warnings.warn(f"Skipped: {error}", SkippedDocument, stacklevel=2)
        if not texts:
            raise InputError(f"There is no readable document in {', '.join(map(str, paths))}.")
        documents = cls(texts.values())
        documents._origins = list(texts)
        return documents

    def __len__(self) -> int:
        return len(self._texts)

    def __getitem__(self, number: int) -> str:
        return self._texts[number]

    def locate(self, answer: Answer) -> Place:
        line = self._texts[answer.passage].count("\n", 0, answer.start) + 1
        return Place(*self._origins[answer.passage], line)

    def _retrieve(self, question: str) -> list[Passage]:
        ranked = self._index.search(question) if self._index else []
        return [self._passages[number] for number in sorted({*self._always, *ranked})]
