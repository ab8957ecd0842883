"""The labels of a raw-text passage, from any of the shapes in which answers are written."""

import itertools
from collections.abc import Iterator
from typing import Any

from a3net.scoring.matching import NO_ANSWER
from pipeline.ingest.read_log import BadRecord, Place
from pipeline.ingest.records import Passage
from pipeline.ingest.values import Fields, Fraction, fields_of, list_of, text_of, without_point


def labelled_passage(name: str, text: str, fields: Fields, place: Place) -> Passage:
    """The passage `text` with the answers in `fields`. An empty answer marks a negative."""
    if str(fields.get("is_impossible")).strip().lower() in ("true", "1", "1.0", "yes", "是"):
        return Passage(name, text, "negative", (NO_ANSWER,))
    if "answer" not in fields:
        return Passage(name, text, "unlabelled")
    answers, spans = [], []
    for value, start in _with_starts(fields["answer"], fields.get("answer_start")):
        written = text_of(value, "answer", place)
        if isinstance(value, Fraction) and written not in text:
            written = without_point(written)
        answer = written.strip()
        if answer and answer.lower() != NO_ANSWER:
            answers.append(answer)
            spans.append(_span(text, written, start, place))
    if not answers:
        return Passage(name, text, "negative", (NO_ANSWER,))
    marked = tuple(sorted({span for span in spans if span})) or None
    return Passage(name, text, "positive", tuple(dict.fromkeys(answers)), marked=marked)


def _with_starts(answers: Any, starts: Any) -> Iterator[tuple[Any, Any]]:
    """From "a", ["a"], [{text, answer_start}] or {text: [], answer_start: []}."""
    padded = itertools.chain(list_of(starts), itertools.repeat(None))
    for answer, start in zip(list_of(answers), padded, strict=False):
        if not isinstance(answer, dict):
            yield answer, start
        elif answer:
            fields = fields_of(answer)
            # On its own, "text" is a name for the passage.
            field = "answer" if "answer" in fields else "passage"
            if field not in fields:
                raise BadRecord("malformed", "the answer has no 'text'")
            yield from _with_starts(fields[field], fields.get("answer_start"))


def _span(text: str, written: str, start: Any, place: Place) -> tuple[int, int] | None:
    """The occurrence that `start` means, or None where it singles out none."""
    answer = written.strip()
    if start is None or start == "" or answer not in text:
        return None
    try:
        offset = int(without_point(str(start).strip()))
    except ValueError:
        offset = -1
    if offset >= 0 and text.startswith(written, offset):
        offset += written.index(answer)
        return offset, offset + len(answer)
    place.log.mended += 1
    place.note("mended a wrong answer_start from the answer's text")
    if offset < 0:
        return None
    offset = min(offset, len(text))
    around = text.rfind(answer, 0, offset + len(answer)), text.find(answer, offset)
    nearest = min((found for found in around if found >= 0), key=lambda found: abs(found - offset))
    return nearest, nearest + len(answer)
