"""A linear-chain conditional random field on padded [B, T, labels] scores."""

import torch
from torch import Tensor, nn

_IMPOSSIBLE = -1e30  # -inf would make gradients NaN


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
        # A CPU is bound by arithmetic, and a card by the number of launches.
        log_partition = self._by_position if scores.is_cpu else self._by_halving
        return log_partition(scores, real) - gold

    def _by_position(self, scores: Tensor, real: Tensor) -> Tensor:
        """[B] the log-partition function, by the forward algorithm."""
        totals = self.first + scores[:, 0]
        for score, is_real in zip(scores.unbind(1)[1:], real.unbind(1)[1:], strict=True):
            extended = (totals[:, :, None] + self.transition).logsumexp(1) + score
            totals = torch.where(is_real[:, None], extended, totals)
        return (totals + self.last).logsumexp(1)

    def _by_halving(self, scores: Tensor, real: Tensor) -> Tensor:
        """The same in log2(T) rounds. Each position after the first is a [from, to] matrix, and
        their product in the log semiring is associative. Padding is that semiring's identity."""
        moves = scores.shape[1] - 1
        spare = 2 ** max(moves - 1, 0).bit_length() - moves
        matrices = self.transition + nn.functional.pad(scores[:, 1:], (0, 0, 0, spare))[:, :, None]
        identity = torch.full_like(self.transition, _IMPOSSIBLE).fill_diagonal_(0)
        is_move = nn.functional.pad(real[:, 1:], (0, spare))
        matrices = torch.where(is_move[..., None, None], matrices, identity)
        while matrices.shape[1] > 1:
            left, right = matrices.unflatten(1, (-1, 2)).unbind(2)
            matrices = (left[..., None] + right[:, :, None]).logsumexp(3)
        start = self.first + scores[:, 0]
        return (start[:, :, None] + matrices[:, 0] + self.last).logsumexp((1, 2))

    def best_labels(self, scores: Tensor, real: Tensor) -> Tensor:
        """[B, T] the most likely labels, by Viterbi's algorithm. It runs on the host, where a
        position costs no launches."""
        scores, real, transition = scores.cpu(), real.cpu(), self.transition.cpu()
        stay = torch.arange(len(self.first))
        totals, back = self.first.cpu() + scores[:, 0], []
        for score, is_real in zip(scores.unbind(1)[1:], real.unbind(1)[1:], strict=True):
            best, source = (totals[:, :, None] + transition).max(1)
            totals = torch.where(is_real[:, None], best + score, totals)
            back.append(torch.where(is_real[:, None], source, stay))
        path = [(totals + self.last.cpu()).argmax(1, keepdim=True)]
        for source in reversed(back):
            path.append(source.gather(1, path[-1]))
        return torch.cat(path[::-1], dim=1).to(self.first.device)
