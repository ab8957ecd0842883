"""Long passages, read in overlapping windows."""

from dataclasses import replace

import numpy as np

from a3net.text.pairs import Pair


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
