"""A linear-chain conditional random field on padded [B, T, labels] scores."""

import torch
from torch import Tensor, nn


class CRF(nn.Module):
    """`real` is [B, T], true for tokens; they come before the padding."""

    def __init__(self, labels: int) -> None:
        super().__init__()
        self.first = nn.Parameter(torch.zeros(labels))
        self.last = nn.Parameter(torch.zeros(labels))
        self.transition = nn.Parameter(torch.zeros(labels, labels))  # [from, to]

    def loss(self, scores: Tensor, labels: Tensor, real: Tensor) -> Tensor:
        """[B] the negative log-likelihood of `labels`."""
        chosen = nn.functional.one_hot(labels, len(self.first)).to(scores.dtype) * real[..., None]
        is_last = real & ~nn.functional.pad(real[:, 1:], (0, 1))
        gold = (
            (chosen * scores).sum((1, 2))
            + (chosen[:, :-1] @ self.transition * chosen[:, 1:]).sum((1, 2))
            + chosen[:, 0] @ self.first
            + (chosen * is_last[..., None]).sum(1) @ self.last
        )
        return self._log_partition(scores, real) - gold

    def _log_partition(self, scores: Tensor, real: Tensor) -> Tensor:
        totals = self.first + scores[:, 0]
        for score, is_real in zip(scores.unbind(1)[1:], real.unbind(1)[1:], strict=True):
            extended = (totals[:, :, None] + self.transition).logsumexp(1) + score
            totals = torch.where(is_real[:, None], extended, totals)
        return (totals + self.last).logsumexp(1)

    def best_labels(self, scores: Tensor, real: Tensor) -> Tensor:
        """[B, T] the most likely labels, by Viterbi's algorithm."""
        stay = torch.arange(len(self.first), device=scores.device)
        totals, back = self.first + scores[:, 0], []
        for score, is_real in zip(scores.unbind(1)[1:], real.unbind(1)[1:], strict=True):
            best, source = (totals[:, :, None] + self.transition).max(1)
            totals = torch.where(is_real[:, None], best + score, totals)
            back.append(torch.where(is_real[:, None], source, stay))
        path = [(totals + self.last).argmax(1, keepdim=True)]
        for source in reversed(back):
            path.append(source.gather(1, path[-1]))
        return torch.cat(path[::-1], dim=1)
