"""Keep ids unique when several files make one split."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from pipeline.ingest import Question, ReadLog
from pipeline.ingest.read_log import Place, quoted


class UniqueIds:
    """An id that an earlier file used gets this file's number: the second file's Q1 is Q1@2."""

    def __init__(self) -> None:
        self._files = 0
        self._questions: set[str] = set()
        self._passages: set[str] = set()

    def rename_repeats(self, questions: Iterable[Question], log: ReadLog) -> Iterator[Question]:
        """The next file's questions."""
        self._files += 1
        for question in questions:
            passages = (replace(p, id=self._claim(p.id, self._passages)) for p in question.passages)
            name = self._claim(question.id, self._questions)
            renamed = replace(question, id=name, passages=tuple(passages))
            if renamed != question:
                Place(log, f"question {quoted(question.id)}").note(
                    f"added @{self._files} to ids that an earlier training file has too"
                )
            yield renamed

    def _claim(self, name: str, taken: set[str]) -> str:
        while name in taken:
            name += f"@{self._files}"
        taken.add(name)
        return name
