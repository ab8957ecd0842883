"""Group rows by id, make the ids that a file lacks, and catch those that it repeats."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator

from a3net.errors import InputError
from pipeline.ingest.read_log import BadRecord, Place, quoted
from pipeline.ingest.records import Passage, Question


def passage_id(question_id: str, number: int) -> str:
    """The id of a question's passage, in WebQA's style."""
    return f"{question_id}#{number:02}"


def _repeated_id(name: str, what: str, place: Place) -> InputError:
    return place.error(
        f"the id {quoted(name)} is repeated: an earlier, different {what} has it too. Give each "
        f"{what} its own id, or leave the ids out and they are made for you."
    )


def gather(rows: Iterable[tuple[Place, Question]]) -> Iterator[tuple[Place, Question]]:
    """Join rows with the same question id or, where they have none, the same question."""
    groups: dict[tuple[str, str], tuple[Place, str, list[Passage]]] = {}
    for place, row in rows:
        key = (row.id, "") if row.id else ("", row.text)
        _, text, passages = groups.setdefault(key, (place, row.text, []))
        if text != row.text:
            raise _repeated_id(row.id, "question", place)
        passages += row.passages
    for key in list(groups):
        name, (place, text, passages) = key[0], groups.pop(key)
        if len(passages) == 1 and not passages[0].id:  # as in SQuAD, it takes the question's id
            passages[0].id = name
        yield place, Question(name or passages[0].id, text, tuple(passages))


class Ids:
    """The ids of one file."""

    def __init__(self) -> None:
        self._questions: set[str] = set()
        self._made: Counter[str] = Counter()
        # For each passage id, hashes of the text and of what was asked about it.
        self._passages: dict[str, tuple[int, int]] = {}

    def settle(self, question: Question, place: Place) -> Question | None:
        """The question with all its ids and without repeats; None if that leaves nothing."""
        name = question.id or self._make(question)
        is_new = name not in self._questions
        passages = []
        for number, passage in enumerate(question.passages):
            own = passage.id or passage_id(name, number)
            content = hash(passage.text), hash((question.text, passage.answers))
            earlier = self._passages.get(own)
            if earlier and earlier != content and earlier[0] == content[0] and own != name:
                # The id of a document that several questions share. A pair needs one of its own.
                place.note("put the question's id before a passage id that is repeated")
                own = f"{name}#{own}"
                earlier = self._passages.get(own)
            if earlier == content:
                place.skip_passage(BadRecord("repeated", f"{quoted(own)} is repeated exactly"))
            elif not is_new:
                raise _repeated_id(name, "record", place)
            elif earlier:
                raise _repeated_id(own, "pair of question and passage", place)
            else:
                self._passages[own] = content
                passage.id = own
                passages.append(passage)
        if not passages:
            return None
        self._questions.add(name)
        question.id, question.passages = name, tuple(passages)
        return question

    def _make(self, question: Question) -> str:
        """From the content, so that it survives reordering and differs from another file's."""
        content = f"{question.text}\n{question.passages[0].text}".encode()
        name = f"q-{hashlib.sha256(content).hexdigest()[:12]}"
        self._made[name] += 1
        return name if self._made[name] == 1 else f"{name}-{self._made[name]}"
