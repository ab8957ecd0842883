"""A model's reading of a file's passage, corrected by what the model cannot see: the layout.

The model has learned from running prose. It takes a heading for a sentence, and knows little of
tables or of lines such as "电话：12345".
"""

import math
import re

import numpy as np

from a3net.documents.blocks import Kind
from a3net.documents.cues import Cues
from a3net.documents.passages import DocumentPassage
from a3net.documents.retrieval import Found
from a3net.documents.tables import HEADER_ROW
from a3net.inference.model import Span
from a3net.inference.reading import Reading

_LONGEST_VALUE = 30  # characters; in a longer one, the model looks for the answer
_LABEL = r"[^\s：:，,。；;]{1,12}(?:：|(?<!\d):(?![/:]))"
_FIELD = re.compile(rf"(?<![^\s，。；])({_LABEL})[ \t]*((?:(?![\s，]+{_LABEL})[^。；\n])+)")
_NAMED = 0.55  # how surely the question must name a field's label
_FIELD_ODDS = 2.0  # against all the model's spans, for a label that it names in full
_ODDS = {Kind.HEADING: 0.25, Kind.CAPTION: 0.25, Kind.CODE: 0.4}  # of a span in such a block
# The coverage that halves a passage's presence. A row has fewer of a question's words than prose.
_HALF_IN_PROSE, _HALF_IN_A_ROW, _STEEPNESS = 0.6, 0.5, 10
_UNREAD = 0.15  # what a cell keeps although the model finds nothing in it
_NO_CELL = 1.5  # the odds that a row has no cell for what is asked
_HEADER_ROW = 0.3


def with_layout(cues: Cues, found: Found, reading: Reading) -> Reading:
    """The reading's spans are in the document's offsets, and so are the result's."""
    correct = _of_a_row if found.passage.cells else _of_prose
    spans, presence = correct(cues, found.passage, reading)
    # A passage that lacks the question's rare words is about something else.
    half = _HALF_IN_A_ROW if found.passage.cells else _HALF_IN_PROSE
    presence /= 1 + math.exp(_STEEPNESS * (half - found.coverage))
    return Reading(reading.passage, sorted(spans, key=lambda span: -span.score), presence)


def _of_a_row(cues: Cues, passage: DocumentPassage, reading: Reading) -> tuple[list[Span], float]:
    bounds = passage.cell_bounds
    inside = [[s for s in reading.spans if start <= s.start < end] for start, end in bounds]
    odds = cues.cell_odds(passage.cells, "\n".join(passage.labels))
    odds *= _UNREAD + np.array([sum(span.score for span in spans) for spans in inside])
    spans = []
    for (start, end), chance, own in zip(
        bounds, odds / (odds.sum() + _NO_CELL), inside, strict=True
    ):
        if own and end - start > _LONGEST_VALUE and own[0].score > 0.3:
            start, end, _ = own[0]
        spans.append(Span(start, end, float(chance)))
    return spans, _HEADER_ROW if passage.block.level == HEADER_ROW else 1.0


def _of_prose(cues: Cues, passage: DocumentPassage, reading: Reading) -> tuple[list[Span], float]:
    document = passage.document
    fields = _named_fields(cues, passage)
    if not (spans := [*(_without_stop(reading.passage, s) for s in reading.spans), *fields]):
        return spans, reading.presence
    texts = [reading.passage[start:end] for start, end, _ in spans]
    priors = np.array([cues.fit(text) for text in texts])
    priors[len(reading.spans) :] **= 0.5
    priors *= [_ODDS.get(document.blocks[document.block_at(span.start)].kind, 1) for span in spans]

    # What the priors take from the spans goes partly to the other spans, and partly to "not here".
    scores = np.array([span.score for span in spans]) + 1e-12
    scores[len(reading.spans) :] *= _FIELD_ODDS
    kept = float(scores @ priors / scores.sum())
    scores *= priors / kept / max(1, scores.sum())
    presence = max([reading.presence, *(span.score for span in fields)]) * math.sqrt(kept)
    return [Span(s.start, s.end, p) for s, p in zip(spans, scores.tolist(), strict=True)], presence


def _without_stop(text: str, span: Span) -> Span:
    kept = text[span.start : span.end].rstrip("。，；、：")
    return span._replace(end=span.start + len(kept)) if kept else span


def _named_fields(cues: Cues, passage: DocumentPassage) -> list[Span]:
    """The short values whose labels the question names best, scored by how surely it does."""
    found = _FIELD.finditer(passage.document.text, passage.start, passage.end)
    fields = list({f[0]: f for f in found if 0 < len(f[2].strip()) <= _LONGEST_VALUE}.values())
    named = cues.names([field[1][:-1] for field in fields]).tolist() if fields else []
    return [
        Span(field.start(2), field.start(2) + len(field[2].rstrip()), share)
        for field, share in zip(fields, named, strict=True)
        if share == max(named) > _NAMED
    ]
