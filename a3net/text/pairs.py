"""A question and a passage, as a model reads them: a long passage in overlapping windows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from a3net.text.segmentation import Text


@dataclass(frozen=True, slots=True)
class Pair:
    """One question with one passage. The optional arrays have a 0 or 1 for each passage word."""

    question: Text
    passage: Text
    # [occurrences, 2] int32: the start and end, in characters, of each place the answer stands.
    answers: np.ndarray = field(default_factory=lambda: np.zeros((0, 2), np.int32))
    # The data set's own "the word is in the question" feature, if it has one.
    in_question: np.ndarray | None = None
    # Alternative "the word is in another passage of this question" features.
    in_others: Sequence[np.ndarray] = ()


def window_starts(length: int, window: int) -> range:
    """Where each window starts, in characters. Any stretch of up to a quarter of a window lies
    whole in one of them."""
    overlap = window // 4
    return range(0, max(length - overlap, 1), window - overlap)


def cut_window(pair: Pair, start: int, window: int) -> Pair:
    """The words that touch characters `start:start + window`, and the answers that lie whole in
    them. Offsets still refer to the whole passage."""
    passage = pair.passage
    if len(passage.string) <= window:
        return pair
    words = slice(
        np.searchsorted(passage.ends, start, side="right"),
        np.searchsorted(passage.starts, start + window),
    )
    starts, ends = passage.starts[words], passage.ends[words]
    first, stop = (starts[0], ends[-1]) if len(starts) else (0, 0)
    return replace(
        pair,
        passage=passage.only(words),
        answers=pair.answers[(pair.answers[:, 0] >= first) & (pair.answers[:, 1] <= stop)],
        in_question=None if pair.in_question is None else pair.in_question[words],
        in_others=[flags[words] for flags in pair.in_others],
    )


def windows(pair: Pair, window: int) -> dict[int, Pair]:
    """The windows that have something to read, by their start."""
    starts = window_starts(len(pair.passage.string), window) if len(pair.question) else ()
    parts = {start: cut_window(pair, start, window) for start in starts}
    return {start: part for start, part in parts.items() if len(part.passage)}
