"""Read a data file: tell its syntax and layout from its content, and check what it yields."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from a3net.errors import InputError
from a3net.text.encoding import NAME_THE_ENCODING
from pipeline.ingest import limits
from pipeline.ingest.data_files import DataFile
from pipeline.ingest.ids import Ids, gather
from pipeline.ingest.json_records import COMMENTS, json_records
from pipeline.ingest.layouts import LAYOUTS, Layout
from pipeline.ingest.read_log import BadRecord, Place, ReadLog, quoted
from pipeline.ingest.records import Question
from pipeline.ingest.table_records import find_header, table_records
from pipeline.ingest.text_buffer import Window
from pipeline.ingest.text_files import open_text
from pipeline.ingest.values import Fields, Record, fields_of

# How far to look for a header, and for a record of a known layout.
_FIRST_LINES = 50
_FIRST_RECORDS = 100
_JSON_START = re.compile(r'\{\s*["}]|\[\s*[{\]]')
_EXPECTED = (
    "The simplest layout has the columns or fields question, passage and answer "
    "(or 问题, 段落 and 答案); docs/data-files.md lists the others."
)


def read_questions(file: DataFile | Path | str, log: ReadLog | None = None) -> Iterator[Question]:
    """Stream the questions of a file in any layout.

    Bad records are skipped and entered in `log`, whose `warnings()` the caller should show.
    An InputError can come as late as the end, so keep nothing until the stream has finished.
    """
    log = ReadLog() if log is None else log
    log.file = str(file)
    ids = Ids()
    with open_text(file, log, lenient=True, way_out=NAME_THE_ENCODING) as text:
        for place, draft in _drafts(_records(Window(text, log)), log):
            if question := ids.settle(draft, place):
                log.questions += 1
                log.passages += len(question.passages)
                yield question
    log.check()


def _records(window: Window) -> Iterator[Record]:
    lines = window.first_lines(_FIRST_LINES)
    data = [line for line in lines if not line.lstrip().startswith(COMMENTS)]
    start = "".join(line[:100] for line in data[:2]).lstrip("\ufeff \t")
    if not _JSON_START.match(start) and (header := find_header(lines)):
        return table_records(window, header)
    if records := json_records(window, lines):
        return records
    raise InputError(
        f"{window.log.file} is not JSON, and has no header that names a question column and a "
        f"passage column. It starts with {quoted(lines[0])}; if that is garbled, name the "
        f"file's encoding with --encoding. {_EXPECTED}"
    )


def _drafts(records: Iterator[Record], log: ReadLog) -> Iterator[tuple[Place, Question]]:
    """Questions whose ids are still to be settled."""
    first = []
    for record in itertools.islice(records, _FIRST_RECORDS):
        first.append(record)
        if layout := _layout_of(record):
            log.layout = layout.name
            drafts = _read(itertools.chain(first, records), layout)
            return gather(drafts) if layout.gathered else drafts
    if first:
        raise _unknown_layout(first[0])
    return iter(())


def _layout_of(record: Record) -> Layout | None:
    try:
        fields = fields_of(record.value)
    except BadRecord:
        return None
    return next((layout for layout in LAYOUTS if layout.matches(fields)), None)


def _unknown_layout(record: Record) -> InputError:
    try:
        fields_of(record.value)
        found = f"its fields are {', '.join(map(quoted, list(record.value)[:10])) or 'none'}"
    except BadRecord as problem:
        found = str(problem)
    return record.place.error(f"no usable record, as this is no known layout: {found}. {_EXPECTED}")


def _read(records: Iterator[Record], layout: Layout) -> Iterator[tuple[Place, Question]]:
    labelled = unlabelled = None
    for record in records:
        fields: Fields = {}
        try:
            fields = fields_of(record.value)
            for question in layout.read(record, fields):
                _check_lengths(question, record.place)
                for passage in question.passages:
                    if passage.kind == "unlabelled":
                        unlabelled = unlabelled or record.place
                    else:
                        labelled = record.place
                if question.passages:
                    record.place.log.records += 1
                    yield record.place, question
        except BadRecord as problem:
            record.place.skip_question(problem, _passages_in(fields))
    if labelled and unlabelled:
        unlabelled.note(
            'some passages have no answer field, so are unlabelled; "" marks a negative'
        )


def _passages_in(fields: Fields) -> int:
    held = fields.get("passages", fields.get("qas"))
    return len(held) if isinstance(held, dict | list) else 1


def _check_lengths(question: Question, place: Place) -> None:
    place.check_length("question", len(question.text), limits.QUESTION)
    for passage in question.passages:
        place.check_length("passage", len(passage.text), limits.PASSAGE)
        if passage.words and len(passage.text) > limits.WORD:
            place.check_length("word", max(map(len, passage.words)), limits.WORD)
