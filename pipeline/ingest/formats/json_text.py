"""The records of a JSON or JSON-lines file."""

import gc
import itertools
import json
import re
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from a3net.text.encoding import SURROGATE
from pipeline.ingest.columns import Columns
from pipeline.ingest.files import first_lines, numbered_lines, open_text
from pipeline.ingest.names import field_of, fold
from pipeline.ingest.read_log import BadRecord, Place, ReadLog
from pipeline.ingest.records import (
    Fraction,
    RawRecord,
    has_surrogate,
    list_of,
    make_object,
    pairs_of,
)

# What starts a line that is no data: a comment, or the fence of a pasted block.
COMMENTS = ("//", "#", "```")
# Keys whose list holds the records, as in SQuAD.
_WRAPPERS = ("data", "paragraphs")

_BLANK = " \t\n\ufeff\u3000\xa0\x1a"
_NOT_BLANK = re.compile(f"[^{_BLANK}]")
_COMMENT = "(?://|#|```).*"
_COMMENT_NOTE = "passed over a comment"
# A string, or what people leave between values: a comment, a last comma, an unusual blank.
_STRING_OR_LITTER = re.compile(
    rf'("(?:[^"\\]++|\\.)*+"?)|({_COMMENT})|,(?=(?:\s|{_COMMENT}+)*+[\]}}])|[{_BLANK[3:]}]'
)
# What is left of a number, a constant or an escape where a file was cut.
_CUT_TOKEN = re.compile(r"[\w.+\\-]{0,12}\s*", re.ASCII)
_TRUNCATED = "the file is truncated: it ends in the middle of the JSON. Copy or export it again."
_TOO_DEEP = "the record is nested deeper than JSON can be read. Flatten it."

# Not strict: a raw tab or line end inside a string can mean only one thing.
_DECODER = json.JSONDecoder(object_pairs_hook=make_object, parse_float=Fraction, strict=False)


def read_json(path: Path, log: ReadLog) -> list[RawRecord]:
    """The records of a JSON or JSON-lines file of any kind. Other text has none."""
    with open_text(path, lenient=True) as text:
        return list(json_records(text, first_lines(text), log, Columns()) or ())


def json_records(
    text: TextIO, first: list[str], log: ReadLog, columns: Columns
) -> Iterator[RawRecord] | None:
    """The records of a text that starts with the lines `first`, or None if it is not JSON."""
    data = [line.strip(_BLANK) for line in first if not line.lstrip().startswith(COMMENTS)]
    if _is_json_lines(data, columns):
        return unwrapped(_line_records(text, log), columns)
    start = "".join(data[:1])[:2]
    is_document = not first or (start.startswith(("[", "{")) and "\0" not in start)
    return _document_records(text, log, columns) if is_document else None


def unwrapped(records: Iterator[RawRecord], columns: Columns) -> Iterator[RawRecord]:
    """Lines or rows, or the records that they hold, as one with SQuAD's paragraphs does."""
    for record in records:
        for key, value in _records_in([record.value], columns):
            yield RawRecord(record.place, value, key)


def _is_json_lines(lines: list[str], columns: Columns) -> bool:
    """Whether each line is a record, though the first few may be broken ones."""
    # No document has two objects in a row without a comma.
    in_a_row = any(a.endswith("}") and b.startswith("{") for a, b in itertools.pairwise(lines[1:3]))
    for number, line in enumerate(lines if len(lines) > 1 else ()):
        try:
            if isinstance(value := _DECODER.decode(line.removesuffix(",")), dict):
                return next(_records_in(value, columns), (None, None))[1] is value
        except (ValueError, RecursionError):
            goes_on = line.startswith("[") or line.endswith(("[", "{", ":", ","))
            if number == 0 and goes_on and not in_a_row:
                return False
    return False


def _line_records(text: TextIO, log: ReadLog) -> Iterator[RawRecord]:
    """A record for each line. A broken line is skipped, unless it shows that the file was cut."""
    for place, line in numbered_lines(text, log):
        source = line.strip(_BLANK).removesuffix(",")
        if not source:
            continue
        if source.startswith(COMMENTS):
            place.note(_COMMENT_NOTE)
            continue
        try:
            value = _DECODER.decode(source)
        except RecursionError:
            raise place.error(_TOO_DEEP) from None
        except ValueError as error:
            if source[0] == "{" and not line.endswith("\n") and _ran_out(error):
                raise place.error(_TRUNCATED) from None
            place.skip_question(BadRecord("invalid_json"))
            continue
        if has_surrogate(source):
            place.skip_question(BadRecord("undecodable"))
        else:
            yield RawRecord(place, value)


def _document_records(text: TextIO, log: ReadLog, columns: Columns) -> Iterator[RawRecord]:
    source = text.read()
    is_damaged = has_surrogate(source)
    with _collector_paused():
        records = deque(_records_in(_decode(source, log), columns))
    del source
    for number in range(1, len(records) + 1):
        key, value = records.popleft()  # its memory can then hold what the caller makes of it
        place = log.place("record", number, key or _id_in(value))
        if is_damaged and SURROGATE.search(json.dumps([key, value], ensure_ascii=False)):
            place.skip_question(BadRecord("undecodable"))
        else:
            yield RawRecord(place, value, key)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """JSON has no cycles, and the search for them would double the cost of decoding it."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        # Together these make the new objects old ones, without visiting them.
        gc.freeze()
        gc.unfreeze()
        if was_enabled:
            gc.enable()


def _decode(source: str, log: ReadLog, is_tidied: bool = False) -> list[Any]:
    """The items of an array, or an object alone. Files that were joined have several."""
    documents, position = [], 0
    try:
        while start := _NOT_BLANK.search(source, position):
            position = start.start()
            if start[0] not in "[{":
                raise json.JSONDecodeError("Expecting '[' or '{'", source, position)
            document, position = _DECODER.raw_decode(source, position)
            documents += list_of(document)
    except (ValueError, RecursionError) as error:
        if not is_tidied:
            return _decode(_tidied(source, log), log, is_tidied=True)
        begun, position = position, getattr(error, "pos", position)
        place = _line_at(source, position, log)
        if isinstance(error, RecursionError):
            raise place.error(_TOO_DEEP) from None
        if position > begun and _ran_out(error):
            raise place.error(_TRUNCATED) from None
        problem = f"{getattr(error, 'msg', error)} at {source[position : position + 30]!r}"
        raise place.error(f"not valid JSON. {problem}. Mend it there.") from None
    return documents


def _tidied(source: str, log: ReadLog) -> str:
    """The text without its litter, and with every line where it was."""

    def kept(match: re.Match[str]) -> str:
        if match[2] and _COMMENT_NOTE in log.notes:
            log.notes[_COMMENT_NOTE] += 1
        elif match[2]:
            _line_at(source, match.start(), log).note(_COMMENT_NOTE)
        return match[1] or " "

    return _STRING_OR_LITTER.sub(kept, source)


def _line_at(source: str, position: int, log: ReadLog) -> Place:
    return log.place("line", source.count("\n", 0, position) + 1)


def _ran_out(error: Exception) -> bool:
    """Whether more text could have put the error right."""
    return isinstance(error, json.JSONDecodeError) and (
        error.msg.startswith("Unterminated") or bool(_CUT_TOKEN.fullmatch(error.doc, error.pos))
    )


def _records_in(value: Any, columns: Columns) -> Iterator[tuple[str | None, Any]]:
    """The records in an array, in wrappers such as SQuAD's, or in an object under their ids."""
    if isinstance(value, list):
        for item in value:
            yield from _records_in(item, columns) if isinstance(item, dict) else [(None, item)]
        return
    wrapped: list[Any] = []
    weight = 0
    for key, member in pairs_of(value) if isinstance(value, dict) else ():
        if columns.asks(key, member):
            wrapped, weight = [], 0
            break
        if fold(key) in _WRAPPERS:
            # A list of one is sometimes saved bare.
            is_bare = isinstance(member, dict) and {"qas", "paragraphs"} & set(map(fold, member))
            wrapped += [list_of(member)] if is_bare or isinstance(member, list) else []
        elif isinstance(member, dict) and (weight := weight + _entry_weight(member, columns)) > 1:
            break
    if weight > 1 or (weight and len(value) == 1):
        yield from pairs_of(value)
    elif wrapped:
        names = value.get("columns")  # as in {"columns": [...], "data": [[...], ...]}
        for name, row in _records_in(list(itertools.chain(*wrapped)), columns):
            is_row = isinstance(names, list) and isinstance(row, list) and len(names) == len(row)
            yield name, make_object(list(zip(map(str, names), row, strict=True))) if is_row else row
    else:
        yield None, value


def _entry_weight(member: dict[str, Any], columns: Columns) -> int:
    """How strongly a member suggests that its object holds records under their ids.

    One question with its passage may be just a part of a record, as in {id, input, output}.
    """
    fields = set(map(columns.field_of, member))
    if "question" not in fields:
        return 0
    return 2 if "passages" in fields else int("passage" in fields or "passage" in columns.paths)


def _id_in(value: Any) -> Any:
    for name in value if isinstance(value, dict) else ():
        if field_of(name) in ("id", "question_id"):
            return value[name]
    return None
