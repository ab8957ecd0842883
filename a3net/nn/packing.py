"""Sequences of different lengths, laid end to end so that no work is spent on padding.

Shapes, here and in every model: B examples; N rows (tokens or characters) in the whole batch;
T rows in the longest example; e the embedding size; d the hidden size.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from a3net.nn.hashing import STRIDE, UNIFORM_BITS, derive, mix


@dataclass(frozen=True)
class Packing:
    """Says which rows of an [N, ...] tensor belong to which sequence. No sequence is empty."""

    offsets: Tensor  # [B + 1] sequence b is rows offsets[b]:offsets[b + 1]
    owner: Tensor  # [N] the sequence of each row
    slots: Tensor  # [N] the row's place in a flattened [B, T] tensor
    keys: Tensor  # [N] a hash of the sequence's identity and the row's position in it
    longest: int
    salt: int = 0  # stands for the seed, step and pass

    @classmethod
    def of(cls, lengths: np.ndarray, identities: np.ndarray | None = None, salt: int = 0) -> Self:
        lengths = np.asarray(lengths, np.int64)
        sequences = np.arange(len(lengths))
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        owner = np.repeat(sequences, lengths)
        position = np.arange(offsets[-1]) - offsets[owner]
        longest = int(lengths.max())
        keys = mix(mix(sequences if identities is None else identities)[owner] + position * STRIDE)
        slots, tensor = owner * longest + position, torch.from_numpy
        return cls(tensor(offsets), tensor(owner), tensor(slots), tensor(keys), longest, salt)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def salted(self, salt: int) -> Self:
        return replace(self, salt=salt)

    @cached_property
    def by_length(self) -> tuple[Tensor, list["Packing"]]:
        """Groups of sequences whose lengths differ by less than a factor of two, and the order of
        rows that lays these groups end to end. For CPU tensors only."""
        lengths = np.diff(self.offsets.numpy())
        bands = np.log2(np.maximum(lengths, 16)).astype(np.int8)
        order = np.argsort(bands[self.owner.numpy()], kind="stable")
        return torch.from_numpy(order), [Packing.of(lengths[bands == b]) for b in np.unique(bands)]

    def pad(self, x: Tensor, fill: float = 0.0) -> Tensor:
        """[N, ...] to [B, T, ...]."""
        padded = x.new_full((len(self) * self.longest, *x.shape[1:]), fill)
        return padded.index_copy_(0, self.slots, x).unflatten(0, (len(self), self.longest))

    def unpad(self, x: Tensor) -> Tensor:
        """[B, T, ...] to [N, ...]."""
        return x.flatten(0, 1).index_select(0, self.slots)

    def reverse(self, x: Tensor) -> Tensor:
        """Turn each sequence back to front."""
        ends = (self.offsets[:-1] + self.offsets[1:] - 1).index_select(0, self.owner)
        return x.index_select(0, ends - torch.arange(len(x), device=x.device))

    def sum(self, x: Tensor) -> Tensor:
        """[N, ...] to [B, ...]."""
        return x.new_zeros((len(self), *x.shape[1:])).index_add_(0, self.owner, x)

    def tile(self, x: Tensor) -> Tensor:
        """[B, ...] to [N, ...]."""
        return x.index_select(0, self.owner)

    def log_softmax(self, scores: Tensor) -> Tensor:
        """Normalise [N] scores within each sequence."""
        return self.unpad(self.pad(scores, -torch.inf).log_softmax(1))

    def pool(self, x: Tensor, scores: Tensor) -> Tensor:
        """Each sequence's mean of `x`, weighted by the softmax of `scores`."""
        return self.sum(self.log_softmax(scores).exp()[:, None] * x)

    def random_bits(self, width: int, site: int) -> Tensor:
        """[N, width] uniform integers of `UNIFORM_BITS` bits, different for each `site`."""
        columns = torch.arange(width, device=self.keys.device) * STRIDE
        rows = mix(self.keys ^ derive(self.salt, site))
        return mix(rows[:, None] + columns) >> (32 - UNIFORM_BITS)

    def noise(self, width: int, site: int) -> Tensor:
        """[N, width] standard Gaussian noise."""
        odd = 2 * self.random_bits(width, site) + 1 - 2**UNIFORM_BITS
        return torch.erfinv(odd / 2**UNIFORM_BITS) * 2**0.5
