"""Cuts a worker's share of a batch into the parts whose gradients are accumulated."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from a3net.text.pairs import Pair


def cut_into_parts(own: np.ndarray, pairs: Sequence[Pair], count: int) -> list[np.ndarray]:
    """`own` indexes `pairs`. Of at most `count` parts, the largest is as small as it can be once
    its examples are padded to its longest."""
    if count == 1 or not len(own):
        return [own] if len(own) else []
    lengths = np.array([_characters(pairs[number]) for number in own])
    order = np.argsort(-lengths, kind="stable")
    own, lengths = own[order], lengths[order]

    def cuts(size: int) -> list[int]:
        places = [0]
        while places[-1] < len(own):
            places.append(places[-1] + size // lengths[places[-1]])
        return places[1:-1]

    sizes = range(lengths[0], lengths[0] * len(own) + 1)
    least = sizes[bisect_left(sizes, True, key=lambda size: len(cuts(size)) < count)]
    return np.split(own, cuts(least))


def _characters(pair: Pair) -> int:
    return int(pair.passage.ends[-1] - pair.passage.starts[0]) + len(pair.question.string)
