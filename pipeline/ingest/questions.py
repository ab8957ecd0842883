"""Read a data file: detect its layout, check what it yields, and settle the ids."""

import hashlib
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from a3net.errors import InputError
from pipeline.ingest import limits
from pipeline.ingest.columns import Columns, describe
from pipeline.ingest.files import DataFile
from pipeline.ingest.formats import file_records
from pipeline.ingest.labels import is_labelled
from pipeline.ingest.layouts import LAYOUTS, QUESTIONS_ALONE, Layout
from pipeline.ingest.names import recognise
from pipeline.ingest.read_log import BadRecord, Place, ReadLog, quoted
from pipeline.ingest.records import Fields, Passage, Question, RawRecord, fields_of, passage_id

# How far to look for a record of a known layout.
_FIRST_RECORDS = 100


def read_questions(
    file: DataFile | Path | str, log: ReadLog | None = None, *, need_passages: bool = True
) -> Iterator[Question]:
    """Stream the questions of a file in any layout.

    Bad records are skipped and entered in `log`, whose `warnings()` the caller should show.
    An InputError can come as late as the end, so keep nothing until the stream has finished.
    Without `need_passages` a file may have none, and each question then gets one empty passage.
    """
    file = file if isinstance(file, DataFile) else DataFile(Path(file))
    log = ReadLog() if log is None else log
    log.file = str(file)
    ids, columns = Ids(), Columns(file.options.columns)
    records = _noting_names(file_records(file, log, columns, need_passages), log)
    try:
        for place, draft in _drafts(columns.apply(records), need_passages, columns, log):
            if question := ids.settle(draft, place):
                log.questions += 1
                log.passages += len(question.passages)
                yield question
    except MemoryError:
        raise InputError(f"{file} needs more memory than there is. Use a part of it.") from None
    except RecursionError:
        raise InputError(f"{file} has a record that is nested too deeply. Flatten it.") from None
    log.check()


def _noting_names(records: Iterator[RawRecord], log: ReadLog) -> Iterator[RawRecord]:
    for record in itertools.islice(records, 1):
        log.unused_columns = list(record.value) if isinstance(record.value, dict) else []
        yield record
    yield from records


def _drafts(
    records: Iterator[RawRecord], need_passages: bool, columns: Columns, log: ReadLog
) -> Iterator[tuple[Place, Question]]:
    """Questions whose ids are still to be settled."""
    first: list[RawRecord] = []
    found = None
    for record in itertools.islice(records, _FIRST_RECORDS):
        first.append(record)
        if found := _match([record], LAYOUTS):
            break
    if not first:
        return iter(())
    if not (found := found or _match(first, () if need_passages else (QUESTIONS_ALONE,))):
        raise _unknown_layout(first[0])
    layout, record = found
    if "answer_start" in columns.paths and not is_labelled(fields_of(record.value)):
        raise record.place.error("--columns answer_start needs answer or answer_end too.")
    log.layout = layout.name
    log.columns = {
        field: columns.paths.get(field, name) for field, name in _columns_used(record.value)
    }
    used = {name.split(".")[0] for name in log.columns.values()} | {*log.columns.values(), ""}
    log.unused_columns = [name for name in log.unused_columns if name not in used][:100]
    drafts = _read(itertools.chain(first, records), layout)
    return gather(drafts) if layout.gathered else drafts


def _match(
    records: list[RawRecord], layouts: tuple[Layout, ...]
) -> tuple[Layout, RawRecord] | None:
    """The first record that is in one of the layouts, after that layout."""
    for record, layout in itertools.product(records, layouts):
        with suppress(BadRecord):
            if layout.matches(fields_of(record.value)):
                return layout, record
    return None


def _columns_used(value: Any, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each field of a record, and of its first question or passage, with its path."""
    try:
        names = recognise(tuple(value)) if isinstance(value, dict) else {}
    except BadRecord:
        return
    for field, name in names.items():
        held = value[name]
        if field in ("passages", "qas") and isinstance(held, dict | list) and held and not prefix:
            entry = next(iter(held.values() if isinstance(held, dict) else held))
            inner = dict(_columns_used(entry, f"{name}.*."))
            yield from inner.items() or [(field, name)]
        else:
            yield field, prefix + name


def _unknown_layout(record: RawRecord) -> InputError:
    problem = "no question and passage were recognised"
    try:
        fields_of(record.value)
    except BadRecord as error:
        problem = str(error)
    return record.place.error(f"no usable record, as {problem}. {describe(record.value)}")


def _read(records: Iterator[RawRecord], layout: Layout) -> Iterator[tuple[Place, Question]]:
    labelled = unlabelled = None
    for record in records:
        place = record.place
        fields: Fields = {}
        try:
            fields = fields_of(record.value)
            for question in layout.read(record, fields):
                place.check_length("question", len(question.text), limits.QUESTION)
                for passage in question.passages:
                    if len(passage.text) > limits.WORD:
                        place.check_length("passage", len(passage.text), limits.PASSAGE)
                        place.check_length(
                            "word", max(map(len, passage.words or [""])), limits.WORD
                        )
                    if passage.kind == "unlabelled":
                        unlabelled = unlabelled or place
                    else:
                        labelled = place
                if question.passages:
                    place.log.records += 1
                    yield place, question
        except BadRecord as problem:
            place.skip_question(problem, _passages_in(fields))
    if labelled and unlabelled:
        unlabelled.note(
            'some passages have no answer field, so are unlabelled; "" marks a negative'
        )


def _passages_in(fields: Fields) -> int:
    held = fields.get("passages", fields.get("qas"))
    return len(held) if isinstance(held, dict | list) else 1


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
