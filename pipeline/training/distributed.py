"""The process group of a run. A lone worker is one too, so the loop has no special case."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

T = TypeVar("T")


@dataclass(frozen=True)
class ProcessGroup:
    rank: int = 0
    size: int = 1

    @classmethod
    def current(cls) -> Self:
        return cls(dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else cls()

    @property
    def is_rank_zero(self) -> bool:
        """Rank 0 alone reads and writes the run's folder."""
        return self.rank == 0

    def partition(self, costs: np.ndarray) -> np.ndarray:
        """This worker's places in a list. All get nearly the same cost, and a place goes to one."""
        loads, owners = [0] * self.size, np.zeros(len(costs), np.int64)
        for place in np.argsort(-costs, kind="stable").tolist():
            owners[place] = idlest = loads.index(min(loads))
            loads[idlest] += int(costs[place])
        return np.flatnonzero(owners == self.rank)

    def all_reduce(self, tensors: list[Tensor]) -> None:
        """Replace each tensor by its sum over the workers, in one exchange."""
        if self.size > 1:
            flat = torch.cat([tensor.flatten() for tensor in tensors])
            dist.all_reduce(flat)
            parts = flat.split([tensor.numel() for tensor in tensors])
            sums = [part.view_as(tensor) for part, tensor in zip(parts, tensors, strict=True)]
            torch._foreach_copy_(tensors, sums)

    def reduce_gradients(self, parameters: Sequence[Tensor], loss: Tensor) -> Tensor:
        """Sum the gradients and `loss` over the workers, and return that loss. The sum is taken in
        place in one flat buffer, of which the gradients become views."""
        if self.size == 1:
            return loss
        gradients = [p.new_zeros(p.shape) if p.grad is None else p.grad for p in parameters]
        flat = torch.cat([tensor.flatten() for tensor in (loss, *gradients)])
        dist.all_reduce(flat)
        total, *parts = flat.split([1, *(parameter.numel() for parameter in parameters)])
        for parameter, part in zip(parameters, parts, strict=True):
            parameter.grad = part.view_as(parameter)
        return total[0]

    def all_gather(self, value: T) -> list[T]:
        """Every worker's value, by rank."""
        if self.size == 1:
            return [value]
        values: list[Any] = [None] * self.size
        dist.all_gather_object(values, value)
        return values
