"""The labels of a raw-text passage, from any of the shapes in which answers are written."""

import itertools
import re
from typing import Any

from a3net.scoring.matching import NO_ANSWER
from a3net.text.segmentation import segment
from a3net.text.unicode_words import is_foreign
from pipeline.ingest.names import fold
from pipeline.ingest.read_log import BadRecord, Place
from pipeline.ingest.records import (
    Fields,
    Passage,
    fields_of,
    list_of,
    parse_literal,
    text_of,
    without_point,
)
from pipeline.ingest.spellings import as_written

# Each counts only where the passage does not have it.
_NO_ANSWER_IN_WORDS = re.compile(
    r"[(\[<【]?(?:(?:暂|暫)?(?:无|無|没有|沒有|未找到|找不到)答案|[无無]法回答|不[可能]回答|未提及"
    r"|noanswer|unanswerable|cannotanswer)[)\]>】。]?"
)
_YES_OR_NO = re.compile(
    r"(?:yes|no|true|false|是的?|否|不是|不?[对對]|[错錯][误誤]?|正[确確]|不?可以|不?能|不?[会會]"
    r"|[没沒]?有)[。.]?",
    re.IGNORECASE,
)
_YES_OR_NO_QUESTION = re.compile(r"[吗嗎][？?]?\s*$|[是能可]否|(.)[不没沒]\1")
_TRUE = ("true", "1", "1.0", "yes", "是")
_BEYOND_UTF16_UNIT = re.compile("[\U00010000-\U0010ffff]")

# How data frames, databases and people write an empty cell.
_MISSING = {"nan", "na", "n/a", "#n/a", "<na>", "null", "none", "\\n", "无", "無", "暂无", "空"}
_DASHES = re.compile("[-—–－/]+")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_NUMBERS = re.compile(r"[\[(]\s*(-?\d+(\.\d+)?(\s*,\s*|\s+|(?=[\])])))*+[\])]")
_EXPONENT = re.compile(r"-?\d(\.\d+)?[eE][-+]?\d\d?")
_LIST_OR_OBJECT = re.compile(r"""[\[{]\s*+\{?\s*["'].*[\]}]""", re.DOTALL)
_LONGEST_LIST = 10_000
# The surest first. A comma or slash inside a number or a date separates nothing.
_SEPARATORS = [
    re.compile(pattern)
    for pattern in (
        "[|｜]",
        "\n",
        "[;；]",
        "、",
        *(rf"(?<!\d){c}|{c}(?!\d{{1,3}}(?!\d))" for c in ("[,，]", "/")),
    )
]


def is_labelled(fields: Fields) -> bool:
    return "answer" in fields or any(
        f.partition(" ")[0] in ("answer", "answer_end") for f in fields
    )


def labelled_passage(name: str, text: str, fields: Fields, place: Place) -> Passage:
    """The passage `text` with the answers in `fields`. An empty answer marks a negative."""
    if "is_impossible" in fields and str(fields["is_impossible"]).strip().lower() in _TRUE:
        return Passage(name, text, "negative", (NO_ANSWER,))
    given = _answers(fields, text, place)
    if not given and not is_labelled(fields):
        return Passage(name, text, "unlabelled")
    answers, spans = {}, set()
    for value, start in given:
        if value == NO_ANSWER:
            continue
        written = text_of(value, "answer", place)
        if type(value) is not str:  # a number, which has lost its spelling
            plain = written if written in text else without_point(written)
            written = respelled(written, text, place) or plain
        answer = written.strip()
        if answer.lower() in ("", NO_ANSWER):
            continue
        is_found = answer in text
        if not is_found and _NO_ANSWER_IN_WORDS.fullmatch(fold(answer)):
            place.note(f"took {answer[:20]} for an empty answer")
            continue
        answers[answer] = is_found
        if is_found and start is not None and (span := _span(text, written, start, place)):
            spans.add(span)
    if not answers:
        return Passage(name, text, "negative", (NO_ANSWER,))
    marked = tuple(sorted(spans)) if spans else None
    if not marked and text and all(map(_YES_OR_NO.fullmatch, answers)):
        found = any(answers.values())
        if not found or _YES_OR_NO_QUESTION.search(str(fields.get("question", ""))):
            place.log.not_spans += 1
            place.note("an answer is yes or no, and not a span: it is scored, but not trained on")
            # No span is marked, so that a 是 elsewhere in the passage is not taken for the answer.
            marked = () if found else None
    return Passage(name, text, "positive", tuple(answers), None, marked)


def _answers(fields: Fields, text: str, place: Place) -> list[tuple[Any, Any]]:
    """Each answer with its offset, from `answer`, `answer 2` and so on, or from offsets alone."""
    found = []
    for field in fields:
        if field == "answer":
            found += _with_starts(fields[field], fields.get("answer_start"))
        elif " " in field or field == "answer_end":
            kind, space, number = field.partition(" ")
            starts = fields.get(f"answer_start{space}{number}")
            if kind == "answer":
                found += _with_starts(fields[field], starts)
            elif kind == "answer_end" and f"answer{space}{number}" not in fields:
                spans = itertools.zip_longest(list_of(starts), list_of(fields[field]))
                found += [(_between(text, start, end, place), start) for start, end in spans]
    return found


def _with_starts(answers: Any, starts: Any) -> list[tuple[Any, Any]]:
    """From "a", ["a"], [{text, answer_start}] or {text: [], answer_start: []}."""
    if type(answers) is str and type(starts) is not list:  # the usual case
        return [(answers, starts)]
    found: list[tuple[Any, Any]] = []
    later = iter(() if starts is None else list_of(starts))
    for answer in list_of(answers):
        start = next(later, None)
        if not isinstance(answer, dict):
            found.append((answer, start))
        elif answer:
            fields = fields_of(answer)
            # On its own, "text" is a name for the passage.
            field = "answer" if "answer" in fields else "passage"
            if field not in fields:
                raise BadRecord("malformed", "the answer has no 'text'")
            found += _with_starts(fields[field], fields.get("answer_start"))
    return found


def _between(text: str, start: Any, end: Any, place: Place) -> str:
    if all(text_of(each, "offset", place).strip() in ("", "-1") for each in (start, end)):
        return ""
    first, last = _offset(start), _offset(end)
    if last and _BEYOND_UTF16_UNIT.search(text, 0, last):
        place.note(
            "a character beyond U+FFFF stands before the end of a span: offsets are read as code "
            "points, so the answer is shifted if they count UTF-16 units, as browsers do"
        )
    if first is None or last is None or not 0 <= first <= last <= len(text):
        raise BadRecord("malformed", "answer_start and answer_end are no span of the passage")
    return text[first:last]


def _offset(value: Any) -> int | None:
    try:
        return value if type(value) is int else int(without_point(str(value).strip()))
    except ValueError:
        return None


def _span(text: str, written: str, start: Any, place: Place) -> tuple[int, int] | None:
    """The occurrence that `start` means, or None where it singles out none."""
    answer = written.strip()
    # NaN and -1 are usual ways to give no offset.
    if start == "" or start != start or (offset := _offset(start)) == -1:
        return None
    if offset is not None and offset >= 0 and text.startswith(written, offset):
        offset += written.index(answer)
        return offset, offset + len(answer)
    place.log.mended += 1
    place.note("mended a wrong answer_start from the answer's text")
    if offset is None or offset < 0:
        return None
    places = [match.start() for match in re.finditer(f"(?={re.escape(answer)})", text)]
    if is_foreign(text):
        splits_a_word = segment(text, "unicode").splits_a_word
        places = [p for p in places if not (splits_a_word(p) or splits_a_word(p + len(answer)))]
    if not places:
        return None
    nearest = min(places, key=lambda found: abs(found - offset))
    return nearest, nearest + len(answer)


def answers_in_cell(cell: str, passage: str, place: Place) -> Any:
    """The cell as it is if the passage has its text, and otherwise what it most likely was."""
    text = cell.strip()
    if spelling := respelled(text, passage, place):
        return cell if spelling == text else spelling
    if (text.lower() in _MISSING or _DASHES.fullmatch(text)) and not _stands_alone(text, passage):
        place.note(f"took {text[:10]} for an empty answer")
        return None
    if text in passage or len(text) > _LONGEST_LIST:
        return cell
    if without_point(text) in passage:
        return without_point(text)
    if _NUMBERS.fullmatch(text):
        numbers = [n if n in passage else without_point(n) for n in _NUMBER.findall(text)]
        # Alone, [1] may be a reference mark.
        return numbers if len(numbers) != 1 or numbers[0] in _NUMBER.findall(passage) else cell
    if (value := parse_literal(text)) is not None:
        return value
    if _LIST_OR_OBJECT.fullmatch(text):
        raise BadRecord("malformed", "the answer looks like a list, and is not a valid one")
    inside = text[1:-1] if text[0] + text[-1] == "[]" else text
    for separator in _SEPARATORS:
        parts = [part.strip() for part in separator.split(inside) if part.strip()]
        if parts and all(part in passage for part in parts):
            place.note("split an answer that is not in its passage into parts that are")
            return parts
    return cell


def _stands_alone(mark: str, passage: str) -> bool:
    """Unlike the nan in finance, or the dash in well-known."""
    alone = f"(?<![A-Za-z]){re.escape(mark)}(?![A-Za-z])"
    return bool(re.search(alone, passage)) if mark.isascii() else mark in passage


def respelled(value: str, passage: str, place: Place) -> str | None:
    spelling = as_written(value, passage)
    if spelling and spelling not in (value, without_point(value)):
        place.note("respelled a number, date or time in an answer as its passage writes it")
    return spelling


def offsets_in_cell(cell: str) -> Any:
    """From 7, [7], [7, 9], [7 9] or 7|9."""
    if cell.strip().lower() in _MISSING:
        return None
    if _EXPONENT.fullmatch(cell):
        return str(float(cell))
    return cell if re.search(r"[^-\d\s.,;|\[\]()，；、]", cell) else _NUMBER.findall(cell)
