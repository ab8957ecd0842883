"""A model's answers for pairs of any length."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace

import numpy as np

from a3net.inference.model import Around, Decoded, ReadingModel, Span
from a3net.scoring import normalise
from a3net.text.pairs import Pair, windows
from a3net.text.punctuation import trim_brackets

# Each passage offers at least this many answers, so that runners-up can add up across passages.
CANDIDATES = 5
_BATCH_CHARACTERS = 8000
# Spans looked at for each answer wanted, since several can hold the same text.
_SPANS_PER_ANSWER = 10


@dataclass(frozen=True)
class Reading:
    """What a model makes of one passage."""

    passage: str
    spans: list[Span]  # a pointer's distinct answers, best first; or all that a tagger marked
    presence: float  # the probability that the answer is here; 1 if the model cannot tell


def read(
    model: ReadingModel,
    pairs: Sequence[Pair],
    count: int = 1,
    around: Around = nullcontext,
    distinct: bool = True,
) -> list[Reading]:
    """Read every pair, to the end of its passage. Pointers give up to `count` answers each.

    Each batch is decoded inside the context that `around` makes for it. Without `distinct`, a
    reading has every span that was looked at, and the caller applies `best_distinct`.
    """
    config = model.config
    normal = map(model.inputs.normalise, pairs)
    parts = [(i, w) for i, pair in enumerate(normal) for w in windows(pair, config.window).values()]
    looked_at = (
        1 if count == 1 and not config.pools_equal_answers else (count + 1) * _SPANS_PER_ANSWER
    )
    decoded: list[list[Decoded]] = [[] for _ in pairs]
    for group in _similar_lengths(parts):
        owners, members = zip(*group, strict=True)
        results = model.decode_pairs(members, np.array(owners), looked_at, around)
        for i, result in zip(owners, results, strict=True):
            decoded[i].append(result)
    readings = [
        _join_windows(model, pair.passage.string, results)
        for pair, results in zip(pairs, decoded, strict=True)
    ]
    return [best_distinct(model, reading, count) for reading in readings] if distinct else readings


def _similar_lengths(parts: list[tuple[int, Pair]]) -> Iterator[list[tuple[int, Pair]]]:
    def size(part: tuple[int, Pair]) -> int:
        passage, question = part[1].passage, part[1].question
        return int(passage.ends[-1] - passage.starts[0]) + len(question.string)

    group: list[tuple[int, Pair]] = []
    for part in sorted(parts, key=size):
        if group and (len(group) + 1) * size(part) > _BATCH_CHARACTERS:
            yield group
            group = []
        group.append(part)
    if group:
        yield group


def _join_windows(model: ReadingModel, passage: str, results: list[Decoded]) -> Reading:
    if not results:
        return Reading(passage, [], 0.0)
    config = model.config
    logits = np.array([result.presence for result in results])
    beliefs = -np.logaddexp(0, -logits) if config.can_abstain else logits
    places: dict[tuple[int, int], float] = {}
    for result, weight in zip(results, np.exp(beliefs - beliefs.max()).tolist(), strict=True):
        for start, end, score in result.spans:
            places[start, end] = max(places.get((start, end), 0.0), weight * score)
    ranked = sorted(places.items(), key=lambda item: (-item[1], item[0][0]))
    if config.trims_brackets:
        spans = [Span(*trim_brackets(passage, *place), score) for place, score in ranked]
    else:
        spans = [Span(*place, score) for place, score in ranked]
    return Reading(passage, spans, float(np.exp(beliefs.max())) if config.can_abstain else 1.0)


def best_distinct(model: ReadingModel, reading: Reading, count: int) -> Reading:
    """A pointer's best span of each text, with its own score or that of all its occurrences."""
    if model.config.gives_several_answers:
        return reading
    best: dict[str, Span] = {}
    pools = model.config.pools_equal_answers
    for span in reading.spans:
        text = normalise(reading.passage[span.start : span.end])
        if text not in best:
            best[text] = span
        elif pools:
            best[text] = Span(*best[text][:2], min(1.0, best[text].score + span.score))
    return replace(reading, spans=sorted(best.values(), key=_best_first)[:count])


def _best_first(span: Span) -> tuple[float, int]:
    return -span.score, span.start
