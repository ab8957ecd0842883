"""Read a data file: detect its layout, check what it yields, and settle the ids."""

import hashlib
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from a3net.errors import InputError
from pipeline.ingest import limits
from pipeline.ingest.columns import Columns, describe
from pipeline.ingest.files import DataFile
from pipeline.ingest.formats import file_records
from pipeline.ingest.labels import is_labelled
from pipeline.ingest.layouts import LAYOUTS, layout_of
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
    ids, columns = _Ids(), Columns(file.options.columns)
    try:
        records = file_records(file, log, columns, need_passages)
        records = _detect_layout(records, log, columns, need_passages)
        drafts = _read(records)
        for place, draft in _gather(drafts) if log.layout in ("table", "questions") else drafts:
            if question := ids.settle(draft, place):
                log.questions += 1
                log.passages += len(question.passages)
                yield question
    except MemoryError:
        raise InputError(f"{file} needs more memory than there is. Use a part of it.") from None
    except RecursionError:
        raise InputError(f"{file} has a record that is nested too deeply. Flatten it.") from None
    log.check()


def _detect_layout(
    records: Iterator[RawRecord], log: ReadLog, columns: Columns, need_passages: bool
) -> Iterator[RawRecord]:
    """The records, after `columns`. The first known layout among them is entered in `log`."""
    if (start := next(records, None)) is None:
        return records
    names = list(start.value) if isinstance(start.value, dict) else []
    records = columns.apply(itertools.chain([start], records))
    first, example, problem = [], None, "no question and passage were recognised"
    for record in itertools.islice(records, _FIRST_RECORDS):
        first.append(record)
        try:
            layout = layout_of(fields_of(record.value))
        except BadRecord as error:
            problem = str(error) if len(first) == 1 else problem
            continue
        if layout and (layout != "questions" or not (need_passages or example)):
            log.layout, example = layout, record
            if layout != "questions":  # a later record may have a passage
                break
    if not example:
        raise first[0].place.error(f"no usable record, as {problem}. {describe(first[0].value)}")
    if "answer_start" in columns.paths and not is_labelled(fields_of(example.value)):
        raise example.place.error("--columns answer_start needs answer or answer_end too.")
    log.columns = {
        field: columns.paths.get(field, name) for field, name in _columns_used(example.value)
    }
    used = {name.split(".")[0] for name in log.columns.values()} | {*log.columns.values(), ""}
    log.unused_columns = [name for name in names if name not in used][:100]
    return itertools.chain(first, records)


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


def _read(records: Iterator[RawRecord]) -> Iterator[tuple[Place, Question]]:
    labelled = unlabelled = None
    for record in records:
        place = record.place
        fields: Fields = {}
        try:
            fields = fields_of(record.value)
            for question in LAYOUTS[place.log.layout](record, fields):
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
            held = fields.get("passages", fields.get("qas"))
            place.skip_question(problem, len(held) if isinstance(held, dict | list) else 1)
    if labelled and unlabelled:
        unlabelled.note(
            'some passages have no answer field, so are unlabelled; "" marks a negative'
        )


def _repeated_id(name: str, what: str, place: Place) -> InputError:
    return place.error(
        f"the id {quoted(name)} is repeated: an earlier, different {what} has it too. Give each "
        f"{what} its own id, or leave the ids out and they are made for you."
    )


def _gather(rows: Iterable[tuple[Place, Question]]) -> Iterator[tuple[Place, Question]]:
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


class _Ids:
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
