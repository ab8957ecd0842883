"""From start and end probabilities to the best spans."""

import torch
from torch import Tensor


def best_spans(
    log_start: Tensor, log_end: Tensor, longest: int, count: int, by_sum: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """The `count` best spans of at most `longest` tokens, from [B, T] log-probabilities whose
    padding is -inf. Returns first tokens, last tokens and scores, each [B, count] and best first.

    A score is the product of the two probabilities, or with `by_sum` their mean, which ranks as
    the paper's sum does. It is negative where an example has run out of spans.
    """
    longest = min(longest, log_start.shape[1])
    start = log_start[:, :, None]
    end = torch.nn.functional.pad(log_end, (0, longest - 1), value=-torch.inf).unfold(1, longest, 1)
    scores = (start.exp() + end.exp()) / 2 if by_sum else (start + end).exp()
    scores = scores.masked_fill(end.isneginf(), -1).flatten(1)
    top = scores.topk(min(count, scores.shape[1]))
    first = top.indices // longest
    return first, first + top.indices % longest, top.values
