"""A record as a file has it, the conversions of its values, and the questions made from it."""

import ast
import codecs
import json
import math
import re
import warnings
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from a3net.text.encoding import SURROGATE
from pipeline.ingest.names import recognise
from pipeline.ingest.read_log import BadRecord, Place

# A hit negative holds the answer string without answering the question.
Kind = Literal["positive", "hit_negative", "negative", "unlabelled"]

Fields = dict[str, Any]

_WHOLE = re.compile(r"(-?\d+)\.0+")
# Python would read the ['a' 'b'] of a NumPy array as ['ab'].
_NUMPY_GAP = re.compile(r"(?<=[^,\[:]')\s+(?=')")
_NUMPY_ARRAY = re.compile(r"array\((\[.*?\])(?:,\s*dtype=[^)]*)?\)", re.DOTALL)
_LONGEST_PYTHON_LITERAL = 10_000


# Not frozen, which would make these several times slower to build.
@dataclass(slots=True)
class Passage:
    """A passage with its labels. Where the file gives `words`, `text` is their concatenation."""

    id: str
    text: str
    kind: Kind
    # The gold answers as the scorer needs them: (NO_ANSWER,) if there is none, () if unlabelled.
    answers: tuple[str, ...] = ()
    words: tuple[str, ...] | None = None
    # Character spans that the file's word labels or answer offsets mark; None if it has neither.
    marked: tuple[tuple[int, int], ...] | None = None
    # The file's own features, a byte (0 or 1) for each of `words`. `in_others` has one entry for
    # each other passage of the question, never the passage's own.
    in_question: bytes | None = None
    in_others: tuple[bytes, ...] | None = None


@dataclass(slots=True)
class Question:
    """A question with its passages, in the file's order."""

    id: str
    text: str
    passages: tuple[Passage, ...]
    words: tuple[str, ...] | None = None


@dataclass(slots=True)
class RawRecord:
    """A JSON value or a table's row. `key` is the name it stands under in a JSON object."""

    place: Place
    value: Any
    key: str | None = None


class Fraction(str):
    """A JSON number with a point, as it was written: a float would turn 3.10 into 3.1."""


class RepeatedKeys(dict[str, Any]):
    """A JSON object that has a key twice. `pairs` keeps what a dict would lose."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


def make_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    made = dict(pairs)
    return made if len(made) == len(pairs) else RepeatedKeys(pairs)


def parse_literal(cell: str) -> dict[str, Any] | list[Any] | None:
    """The list or object that a cell spells as JSON, Python or NumPy would, or else None."""
    text = cell.strip()
    if text[:1] + text[-1:] not in ("[]", "{}", "()"):
        return None
    with suppress(ValueError, RecursionError):
        return json.loads(text, parse_float=Fraction)
    if len(text) > _LONGEST_PYTHON_LITERAL:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(_NUMPY_GAP.sub(",", _NUMPY_ARRAY.sub(r"\1", text)))
        # Through JSON, so that it holds nothing that a JSON file could not.
        value = json.loads(json.dumps(value), parse_float=Fraction)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return None
    return value if isinstance(value, dict | list) else None


def pairs_of(value: dict[str, Any]) -> list[tuple[str, Any]]:
    return value.pairs if isinstance(value, RepeatedKeys) else list(value.items())


def fields_of(value: Any) -> Fields:
    """The fields of an object that we know, under our names for them."""
    if not isinstance(value, dict):
        raise BadRecord("malformed", "not an object with named fields")
    names = value if type(value) is dict else [name for name, _ in pairs_of(value)]
    fields = {}
    for field, name in recognise(tuple(names)).items():
        fields[field] = value[name]
    return fields


def has_surrogate(text: str) -> bool:
    """Several times faster than a search."""
    try:
        codecs.utf_16_encode(text)
    except UnicodeEncodeError:
        return True
    return False


def text_of(value: Any, what: str, place: Place) -> str:
    """A string or number as text, and a missing value as ""."""
    if type(value) is str:
        if not value.isascii() and has_surrogate(value):
            # Half an emoji cannot be stored. One character for one keeps the offsets.
            place.note("replaced half of a surrogate pair with U+FFFD")
            return SURROGATE.sub("\ufffd", value)
        return value
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if type(value) in (int, Fraction):
        return str(value)
    raise BadRecord("malformed", f"the {what} is not text")


def required_text(fields: Fields, field: str, place: Place) -> str:
    """The "question", without space around it, or the "passage" exactly as it is."""
    text = text_of(fields.get(field), field, place)
    if not text or text.isspace():
        raise BadRecord(f"no_{field}")
    return text.strip() if field == "question" else text


def id_of(place: Place, *candidates: Any) -> str:
    """The first of the candidates that is there, or "" for an id still to be made."""
    for value in candidates:
        if value is not None and (text := text_of(value, "id", place).strip()):
            return without_point(text) if type(value) is Fraction else text
    return ""


def without_point(number: str) -> str:
    """1945 for 1945.0, which is how a data frame saves a column of numbers that has gaps."""
    whole = _WHOLE.fullmatch(number)
    return whole[1] if whole else number


def list_of(value: Any) -> list[Any]:
    """A list as it is, and a single value as a list of one."""
    return value if isinstance(value, list) else [] if value is None else [value]


def passage_id(question_id: str, number: int) -> str:
    """The id of a question's passage, in WebQA's style."""
    return f"{question_id}#{number:02}"
