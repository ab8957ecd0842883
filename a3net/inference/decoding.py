"""From start and end probabilities to the best spans."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from a3net.inference.model import Span


def best_spans(
    log_start: np.ndarray, log_end: np.ndarray, bounds: np.ndarray,
    longest: int, count: int, by_sum: bool,
    exp: Callable[[np.ndarray], np.ndarray] = np.exp,
) -> list[Span]:  # fmt: skip
    """One passage's `count` best spans of at most `longest` tokens, from [T] log-probabilities and
    the tokens' [T, 2] `bounds` in characters. Of equal spans, the earlier and shorter is first.

    A score is the product of the two probabilities, or with `by_sum` their mean, which ranks as
    the paper's sum does. No span ends where `log_end` is -inf.
    """
    longest = min(longest, len(log_start))
    beyond = np.full(longest - 1, -np.inf, log_end.dtype)
    start, end = log_start[:, None], np.concatenate([log_end, beyond])
    if by_sum:
        scores = (exp(start) + sliding_window_view(exp(end), longest)) / 2
    else:
        scores = exp(start + sliding_window_view(end, longest))
    scores[sliding_window_view(end == -np.inf, longest)] = -1
    scores = scores.ravel()

    rank = max(len(scores) - count, 0)
    near = np.flatnonzero(scores >= max(np.partition(scores, rank)[rank], 0))
    best = near[np.argsort(-scores[near], kind="stable")[:count]]
    first, extent = np.divmod(best, longest)
    starts, ends = bounds[first, 0].tolist(), bounds[first + extent, 1].tolist()
    return list(map(Span, starts, ends, scores[best].tolist()))
