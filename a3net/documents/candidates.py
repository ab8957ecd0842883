"""The possible answers in a file's passage, each with the signs that speak for or against it.

The model has learned from running prose. It knows little of tables or of lines such as
"电话：12345", and often takes the figure of a neighbouring clause.
"""

import math
import re
from typing import NamedTuple

import numpy as np

from a3net.documents.blocks import Kind
from a3net.documents.closeness import Closeness
from a3net.documents.cues import Cues
from a3net.documents.passages import DocumentPassage
from a3net.documents.retrieval import Found
from a3net.documents.spans import figures_in, gist, mended, ticked
from a3net.inference.reading import Reading
from a3net.text.punctuation import Bounds
from a3net.text.ranking import Index

_MOST_SPANS, _MOST_FIGURES = 5, 20  # in one passage
_SAME = 0.34  # the share that two spans have in common, from which they are one answer
_DOUBT = 0.02  # added to the model's probabilities, so that it cannot rule an answer out
_BESIDE_A_FIGURE = 6  # characters that the model's span may add on each side
_STOPS = "。，；、：:"
_LONGEST_VALUE = 30  # characters; in a longer one, the model looks for the answer
_LABEL = r"[^\s：:，,。；;]{1,12}(?:：|(?<!\d):(?![/:]))"
_FIELD = re.compile(rf"(?<![^\s，。；])({_LABEL})[ \t]*((?:(?![\s，]+{_LABEL})[^。；\n])+)")
_NAMED = 0.55  # how surely the question must name a field's label
_UNREAD = 0.15  # what a cell keeps although the model finds nothing in it
_NO_CELL = 1.5  # the odds that a row has no cell for what is asked


class Signs(NamedTuple):
    """What is known of a candidate. A sign that does not apply is 0."""

    # Of any:
    rank: float = 0  # how far its passage's retrieval score is under the best, as a share
    closeness: float = 0  # this and the next two are `Closeness`'s
    outmatched: float = 0
    missing_name: float = 0
    at_length: float = 0  # the question asks for a list, a procedure or a reason
    yes_or_no: float = 0
    # In prose:
    span: float = 0  # the log of the model's probability for it
    presence: float = 0  # and for its passage having an answer
    field: float = 0  # how surely the question names the label before it
    figure: float = 0  # the question asks for one
    misfit: float = 0  # minus the log of how well it suits the type asked for
    unit: float = 0  # it is in the unit asked for
    one_item: float = 0  # it is one item of a list, where all are asked for
    # In a table:
    row: float = 0
    cell: float = 0  # the log of the chance that this is the column asked for
    key: float = 0  # how surely the question names one of its row's values
    lacking: float = 0  # the share of the question's keywords that its row has not got


class Candidate(NamedTuple):
    found: int  # the number of its passage
    start: int
    end: int
    text: str  # "" for an empty cell
    gist: str
    sentence: str
    signs: Signs


def candidates_in(number: int, found: Found, reading: Reading, index: Index) -> list[Candidate]:
    """The reading's spans are in the document's offsets."""
    (passage, cues, share), text = found, reading.passage
    spans = (_of_a_row if passage.cells else _of_prose)(cues, passage, reading)
    near = Closeness(index, cues, passage)
    rivals = [start for (start, _), signs in spans.items() if signs.figure and not signs.misfit]
    candidates = []
    for (start, end), own in spans.items():
        signs = own._replace(
            rank=1 - share,
            closeness=near.at(start),
            outmatched=near.outmatched(start, rivals),
            lacking=near.lacking * own.row,
            missing_name=near.missing_name,
            at_length=cues.asks_at_length,
            yes_or_no=cues.asks_yes_or_no,
        )
        sentence = text[slice(*passage.sentence(start, end))]
        said = text[start:end]
        candidates.append(Candidate(number, start, end, said, gist(said, cues), sentence, signs))
    return candidates


def _of_a_row(cues: Cues, passage: DocumentPassage, reading: Reading) -> dict[Bounds, Signs]:
    """The likeliest cells. An empty one has no text, and stands at the row's end."""
    cells, bounds = passage.all_cells, passage.cell_bounds
    inside = [[s for s in reading.spans if start <= s.start < end] for start, end in bounds]
    read = [sum(span.score for span in spans) for spans in inside]
    odds = cues.cell_odds(cells, "\n".join(passage.labels))
    odds *= _UNREAD + np.array(read + [max(read)] * (len(cells) - len(bounds)))
    key = float(cues.names([value for _, value in passage.cells]).max())
    spans: dict[Bounds, Signs] = {}
    for n in np.argsort(-odds, kind="stable")[:_MOST_SPANS].tolist():
        start, end = own = bounds[n] if n < len(bounds) else (passage.end, passage.end)
        if end - start > _LONGEST_VALUE and inside[n] and inside[n][0].score > 0.3:
            start, end = mended(reading.passage, inside[n][0].start, inside[n][0].end, cues) or own
        cell = math.log(odds[n] / (odds.sum() + _NO_CELL))
        signs = Signs(row=1, cell=cell, key=key)
        spans.setdefault(ticked(reading.passage, start, end) or own, signs)
    return spans


def _of_prose(cues: Cues, passage: DocumentPassage, reading: Reading) -> dict[Bounds, Signs]:
    document, fields, spans = passage.document, _named_fields(cues, passage), {}
    for (start, end), probability in _distinct_spans(cues, passage, reading, list(fields)).items():
        kind = document.blocks[document.block_at(start)].kind
        if kind == Kind.HEADING and (cues.asks_at_length or cues.asks_yes_or_no):
            continue  # it only names the topic
        spans[start, end] = Signs(
            span=math.log(min(1, probability) + _DOUBT),
            presence=math.log(reading.presence + _DOUBT),
            field=fields.get((start, end), 0),
            figure=cues.asks_for_a_figure,
            misfit=-math.log(cues.fit(document.text[start:end])),
            unit=cues.is_in_the_unit(document.text[start:end]),
            one_item=cues.asks_at_length and kind == Kind.ITEM,
        )
    return spans


def _distinct_spans(
    cues: Cues, passage: DocumentPassage, reading: Reading, fields: list[Bounds]
) -> dict[Bounds, float]:
    """The fields, the figures of the type asked for, and the model's other best spans. Each has
    the probability of all the model's spans that say the same."""
    # A model that is sure of one figure offers no other, so they are all listed.
    figures = {
        figure: 0.0
        for figure in figures_in(reading.passage, passage.start, passage.end, cues)[:_MOST_FIGURES]
        if not any(_overlap(figure, f) for f in fields) and _as_answer(cues, passage, *figure)
    }
    worded: dict[Bounds, Bounds] = {}
    others: dict[Bounds, float] = {}
    for start, end, probability in reading.spans:
        if not (span := _as_answer(cues, passage, start, end)):
            continue
        inside = [figure for figure in figures if _overlap(figure, span)]
        for figure in inside:
            figures[figure] += probability / len(inside)
        if not inside:
            others[span] = others.get(span, 0.0) + probability
        elif len(inside) == 1 and inside[0] not in worded:
            worded[inside[0]] = _worded(reading.passage, inside[0], span)
    chosen = list(fields)
    for span in others:
        if len(chosen) < _MOST_SPANS and all(_overlap(span, other) < _SAME for other in chosen):
            chosen.append(span)
    spans = {c: sum(p * _overlap(c, span) for span, p in others.items()) for c in chosen}
    for figure, probability in figures.items():
        spans[_as_answer(cues, passage, *worded.get(figure, figure)) or figure] = probability
    return spans


def _worded(text: str, figure: Bounds, span: Bounds) -> Bounds:
    """A figure with the few words that the model reads with it, as in 次年3月31日前."""
    (start, end), (first, stop) = figure, span
    before, after = text[first:start], text[end:stop]
    is_whole = text[stop : stop + 1] in f"{_STOPS}\n" or re.fullmatch(
        "[以之]?[内前后上下起]", after
    )
    keeps = [
        len(side) <= _BESIDE_A_FIGURE and set(side).isdisjoint(_STOPS) for side in (before, after)
    ]
    return start - len(before) * keeps[0], end + len(after) * bool(keeps[1] and is_whole)


def _overlap(one: Bounds, other: Bounds) -> float:
    common = min(one[1], other[1]) - max(one[0], other[0])
    return max(0, common) / (max(one[1], other[1]) - min(one[0], other[0]))


def _as_answer(cues: Cues, passage: DocumentPassage, start: int, end: int) -> Bounds | None:
    """A span without its clause's number and the stops at its ends, and mended."""
    document = passage.document
    if not cues.asks_for_a_clause:
        number = document.block_at(start)
        start = max(start, document.starts[number] + document.blocks[number].number)
    text = document.text[start:end]
    start, end = end - len(text.lstrip(f"{_STOPS} \u3000")), start + len(text.rstrip(f"{_STOPS} "))
    chosen = ticked(document.text, start, end) if start < end else None
    return chosen and mended(document.text, *chosen, cues)


def _named_fields(cues: Cues, passage: DocumentPassage) -> dict[Bounds, float]:
    """The short values whose labels the question names best, and how surely it does. A clause
    that starts with its subject, as in "婚假：员工享有十天婚假。", is no field."""
    text = passage.document.text
    found = _FIELD.finditer(text, passage.start, passage.end)
    values = (f for f in found if "，" not in f[2] and not text.startswith(("。", "；"), f.end()))
    fields = list({f[0]: f for f in values if 0 < len(f[2].strip()) <= _LONGEST_VALUE}.values())
    named = cues.names([field[1][:-1] for field in fields]).tolist() if fields else []
    return {
        value: share
        for field, share in zip(fields, named, strict=True)
        if share == max(named) > _NAMED
        and (value := ticked(text, field.start(2), field.start(2) + len(field[2].rstrip())))
    }
