"""The records of a JSON or JSON-lines file, one at a time.

The standard decoder parses each record; this module only walks what holds them. ijson would
lose a whole file to one NaN or one half of an emoji, and it cannot say on which line a record is.
"""

import itertools
import json
import re
from collections.abc import Generator, Iterator
from typing import Any

from a3net.errors import InputError
from pipeline.ingest import limits
from pipeline.ingest.columns import Columns
from pipeline.ingest.names import fold
from pipeline.ingest.read_log import BadRecord, Place
from pipeline.ingest.text_buffer import Window
from pipeline.ingest.values import Fraction, RawRecord, make_object

# What starts a line that is no data: a comment, or the fence of a pasted block.
COMMENTS = ("//", "#", "```")
_COMMENT_NOTE = "passed over a comment"
# Keys whose list holds the records, as in SQuAD.
WRAPPERS = ("data", "paragraphs")
_BLANK = " \t\n\ufeff\u3000\xa0\x1a"
_BLANKS = re.compile(f"[{_BLANK}]*")
# The longest token that fails to parse when it is cut: an escaped surrogate pair.
_TOKEN = 12
_CUT_TOKEN = re.compile(rf"[\w.+\\-]{{0,{_TOKEN}}}\s*", re.ASCII)
_TRUNCATED = "the file is truncated: it ends in the middle of the JSON. Copy or export it again."
_TOO_DEEP = f"the record is nested deeper than the limit of {limits.NESTING} levels. Flatten it."
_SQUARE = bytes.maketrans(b"{}", b"[]")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))


# Not strict: a raw tab or line end inside a string can mean only one thing.
_DECODER = json.JSONDecoder(object_pairs_hook=make_object, parse_float=Fraction, strict=False)


def json_records(
    window: Window, first_lines: list[str], columns: Columns
) -> Iterator[RawRecord] | None:
    """The records of JSON lines or of a JSON document, or None for any other text."""
    data = [line for line in first_lines if not line.lstrip().startswith(COMMENTS)]
    if _is_json_lines(data, columns):
        return _line_records(window)
    start = "".join(data[:1]).lstrip(_BLANK)[:2]
    is_document = not first_lines or (start.startswith(("[", "{")) and "\0" not in start)
    return iter(Document(window, columns)) if is_document else None


def _is_json_lines(first_lines: list[str], columns: Columns) -> bool:
    """Whether each line is a record, though the first few may be broken ones."""
    lines = [line.strip(_BLANK) for line in first_lines]
    if len(lines) < 2:
        return False
    # No document has two objects in a row without a comma.
    in_a_row = any(a.endswith("}") and b.startswith("{") for a, b in itertools.pairwise(lines[1:3]))
    for number, line in enumerate(lines):
        try:
            value = _DECODER.decode(line.removesuffix(","))
        except (ValueError, RecursionError):
            goes_on = line.startswith("[") or line.endswith(("[", "{", ":", ","))
            if number == 0 and goes_on and not in_a_row:
                return False
            continue
        if isinstance(value, dict):
            if any(_asks(key, member, columns) for key, member in value.items()):
                return True
            wraps = any(fold(k) in WRAPPERS and isinstance(v, list) for k, v in value.items())
            weight = sum(_entry_weight(key, member, columns) for key, member in value.items())
            return not wraps and not _is_keyed(weight, len(value), ended=True)
    return False


def _line_records(window: Window) -> Iterator[RawRecord]:
    """A record for each line. A broken line is skipped, unless it shows that the file was cut."""
    for place, line in window.lines():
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
        else:
            yield from _checked(RawRecord(place, value), source)


class Document:
    """The records in arrays, in wrappers such as SQuAD's, or in an object under their ids."""

    def __init__(self, window: Window, columns: Columns) -> None:
        self._window, self._columns = window, columns
        self._count = 0

    def __iter__(self) -> Iterator[RawRecord]:
        while opener := self._peek():
            if opener == "[":
                yield from self._array(1)
            elif opener == "{":
                yield from self._object(1)
            else:
                raise self._invalid("Expecting '[' or '{'")

    def _array(self, depth: int) -> Iterator[RawRecord]:
        # Decoding an item whole is much faster than walking it, so walk only the first few unless
        # they turn out to be wrappers.
        wrappers = False
        for number, _ in enumerate(self._items("]")):
            if (wrappers or number < 20) and self._peek() == "{":
                wrappers |= yield from self._object(depth + 1)
            else:
                place = self._window.place
                yield from self._record(place, *self._value())

    def _object(self, depth: int) -> Generator[RawRecord, None, bool]:
        """Yield the records that an object holds, or else itself. Return whether it held any."""
        window = self._window
        if depth > limits.NESTING:
            raise window.place.error(_TOO_DEEP)
        place = window.place
        wrapper = keyed = asks = False
        held: list[tuple[Place, Any, str, str]] = []
        size = weight = 0
        for _ in self._items("}"):
            key = self._key()
            wraps = fold(key) in WRAPPERS and not self._columns.leads_into(key)
            if wraps and self._peek() == "[" and not (keyed or asks):
                wrapper = True
                names = next((value for _, value, _, name in held if name == "columns"), None)
                yield from (_named(record, names) for record in self._array(depth + 1))
                continue
            self._peek()
            at = window.place
            value, source = self._value()
            held.append((at, value, source, key))
            asks = asks or _asks(key, value, self._columns)
            weight += 0 if keyed or asks else _entry_weight(key, value, self._columns)
            keyed = _is_keyed(weight, len(held), ended=False)
            if keyed:
                for member in held:
                    yield from self._record(*member)
                held.clear()
            else:
                size += len(key) + len(source)
                place.check_length("record", size, limits.RECORD)
        if wrapper and asks:
            raise place.error("a question stands beside 'data' or 'paragraphs'. Rename that list.")
        if not (wrapper or keyed) and _is_keyed(weight, len(held), ended=True):
            keyed = True
            yield from self._record(*held[0])
        if not (wrapper or keyed):
            value = make_object([(key, value) for _, value, _, key in held])
            yield from self._record(place, value, f"[{''.join(member[2] for member in held)}]")
        return wrapper or keyed

    def _record(
        self, place: Place, value: Any, source: str, key: str | None = None
    ) -> Iterator[RawRecord]:
        self._count += 1
        return _checked(RawRecord(place.inside(f"record {self._count}"), value, key), source)

    def _items(self, closer: str) -> Iterator[None]:
        """Stop at each item between the opener at hand and its closer. A last comma may stand."""
        self._step()
        while self._peek() != closer:
            yield
            if self._peek() == ",":
                self._step()
            elif self._peek() != closer:
                raise self._invalid(f"Expecting ',' or '{closer}'")
        self._step()

    def _key(self) -> str:
        if self._peek() != '"':
            raise self._invalid("Expecting a name in double quotes")
        key, _ = self._value()
        if self._peek() != ":":
            raise self._invalid("Expecting ':'")
        self._step()
        return key

    def _value(self) -> tuple[Any, str]:
        """The next value, and the text that it was written as."""
        window = self._window
        self._peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(window.text, window.position)
            except RecursionError:
                raise window.place.error(_TOO_DEEP) from None
            except json.JSONDecodeError as error:
                if _ran_out(error) and window.grow():
                    continue
                cut = _ran_out(error)
                window.advance(error.pos)
                raise window.place.error(_TRUNCATED) if cut else self._invalid(error.msg) from None
            except ValueError:
                raise self._invalid("A number of thousands of digits") from None
            # A number at the window's edge may go on beyond it.
            if len(window.text) - end > _TOKEN or not window.grow():
                source = window.text[window.position : end]
                window.place.check_length("record", len(source), limits.RECORD)
                window.advance(end)
                return value, source

    def _peek(self) -> str:
        """The next character that is not blank or in a comment, or "" at the end."""
        window = self._window
        while True:
            blanks = _BLANKS.match(window.text, window.position)
            assert blanks
            window.advance(blanks.end())
            if len(window.text) - window.position < _TOKEN and window.grow():
                continue
            if not window.text.startswith(COMMENTS, window.position):
                return window.text[window.position : window.position + 1]
            next(window.lines())[0].note(_COMMENT_NOTE)

    def _step(self) -> None:
        self._window.advance(self._window.position + 1)

    def _invalid(self, problem: str) -> InputError:
        window = self._window
        found = window.text[window.position : window.position + 30]
        if not found:
            return window.place.error(_TRUNCATED)
        return window.place.error(f"not valid JSON. {problem} at {found!r}. Mend it there.")


def _asks(key: str, value: Any, columns: Columns) -> bool:
    """Whether this member makes its object a record."""
    return columns.leads_into(key) or (
        isinstance(value, str) and columns.field_of(key) == "question"
    )


def _entry_weight(key: str, value: Any, columns: Columns) -> int:
    """How strongly a member suggests that its object holds records under their ids.

    One question with its passage may be just a part of a record, as in {id, input, output}.
    """
    if not isinstance(value, dict) or fold(key) in WRAPPERS:
        return 0
    fields = set(map(columns.field_of, value))
    if "question" not in fields:
        return 0
    return 2 if "passages" in fields else int("passage" in fields or "passage" in columns.paths)


def _is_keyed(weight: int, members: int, ended: bool) -> bool:
    return weight > 1 or (ended and weight == members == 1)


def _named(record: RawRecord, names: Any) -> RawRecord:
    """A row of {"columns": [...], "data": [[...], ...]}, under its columns' names."""
    row = record.value
    if isinstance(names, list) and isinstance(row, list) and len(names) == len(row):
        record.value = make_object(list(zip(map(str, names), row, strict=True)))
    return record


def _ran_out(error: ValueError) -> bool:
    """Whether more text could have put the error right."""
    if not isinstance(error, json.JSONDecodeError):
        return False
    return error.msg.startswith("Unterminated") or bool(_CUT_TOKEN.fullmatch(error.doc, error.pos))


def _checked(record: RawRecord, source: str) -> Iterator[RawRecord]:
    try:
        encoded = source.encode()
    except UnicodeEncodeError:
        record.place.skip_question(BadRecord("undecodable"))
        return
    if _too_deep(encoded):
        raise record.place.error(_TOO_DEEP)
    yield record


def _too_deep(source: bytes) -> bool:
    # Counted on the text: walking the values would take longer than parsing them did.
    if len(source) <= 2 * limits.NESTING:
        return False
    if b"\\" in source:
        source = source.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = source.translate(_SQUARE, _NOT_STRUCTURE).replace(b'""', b"")
    brackets = b"".join(marks.split(b'"')[::2])
    # Each round takes away the innermost level.
    for _ in range(limits.NESTING):
        brackets = brackets.replace(b"[]", b"")
        if not brackets:
            return False
    return True
