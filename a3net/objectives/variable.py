"""A perturbed variable and its geometry. A norm is an example's or a word's, without padding."""

import zlib
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor
from torch.linalg import vector_norm

from a3net.nn.packing import Packing
from a3net.objectives.config import AdversarialConfig

_SAFE_NORM = 1e-12  # above it, squares that underflow in float32 are too small to matter


class Product(NamedTuple):
    """A perturbation that is never stored: one operation scales it and adds it to X."""

    direction: Tensor
    scales: Tensor


class Variable:
    """One call of a target. A method reads `x` and `gradient`, and sets `r`.

    Norms and lengths broadcast against `x`.
    """

    def __init__(
        self,
        name: str,
        x: Tensor,
        config: AdversarialConfig,
        mask: Tensor | None,
        find_answer: Callable[["Variable"], Tensor],
        rows: Packing | None = None,
        words: Packing | None = None,
    ) -> None:
        self.name, self.epsilon, self._relative = name, config.epsilon[name], config.relative
        self.x = x  # its value in the first pass
        self.r: Tensor | Product | float | None = None  # what later passes add to it
        self.rows = rows  # how a built-in model packs the examples into x's first dimension
        self.resolution = 0.0  # the smallest relative change that the model's arithmetic keeps
        self.generator: torch.Generator | None = None
        self._gradient: Tensor | None = None
        self._find_answer, self._wide = find_answer, torch.promote_types(x.dtype, torch.float32)
        by_word = config.norm == "word"
        self._groups, self._units = (words, x.shape[:-1]) if by_word else (rows, x.shape[:1])
        self._real = None
        if mask is not None and x.shape[: mask.dim()] == mask.shape:
            self._real = (mask != 0).view(*mask.shape, *[1] * (x.dim() - mask.dim()))

    @property
    def gradient(self) -> Tensor:
        """At X + r, from the latest backward pass or probe."""
        return torch.zeros_like(self.x) if self._gradient is None else self._gradient

    def set_gradient(self, gradient: Tensor | None) -> None:
        self._gradient = gradient

    @cached_property
    def in_answer(self) -> Tensor:
        """For each row of X, whether it lies in a gold answer."""
        return self._find_answer(self)

    @cached_property
    def size(self) -> Tensor:
        """‖X‖."""
        return self.norm(self.x)

    @property
    def radius(self) -> Tensor | float:
        """The length of r that ε stands for."""
        return self.epsilon * self.size if self._relative else self.epsilon

    def norm(self, y: Tensor) -> Tensor:
        """‖y‖, for a tensor of X's shape."""
        return self._grouped(vector_norm(self._flat(self._unpadded(y)), dim=1, dtype=self._wide))

    def rescaled(self, direction: Tensor, length: Tensor | float) -> Tensor:
        """`direction` with the norm `length`, or zero where it is zero."""
        return torch.mul(*self.lazily_rescaled(direction, length))

    def lazily_rescaled(self, direction: Tensor, length: Tensor | float) -> Product:
        direction = self._unpadded(direction)
        size = self._grouped(_lengths(self._flat(direction), self._wide))
        scales = torch.where(size > 0, length / size, 0)
        return Product(direction, scales.clamp_max(torch.finfo(self._wide).max).to(self._wide))

    def projected(self, r: Tensor) -> Tensor:
        """The point nearest to `r` in the ball of `radius`."""
        norm, radius = self.norm(r), self.radius
        return r * torch.where(norm > radius, radius / norm, 1)

    def noise(self) -> Tensor:
        """Standard Gaussian. For packed rows it is a hash, so it is the same on any worker."""
        if self.rows is None:
            return self._unpadded(torch.empty_like(self.x).normal_(generator=self.generator))
        return self.rows.noise(self.x.shape[1], zlib.crc32(self.name.encode())).to(self.x.dtype)

    def _unpadded(self, y: Tensor) -> Tensor:
        return y if self._real is None else y * self._real

    def _flat(self, y: Tensor) -> Tensor:
        return y.reshape(self._units.numel(), -1)

    def _grouped(self, norms: Tensor) -> Tensor:
        """From each row's norm to that of its group of rows."""
        if self._groups is not None:
            norms = self._groups.tile(self._groups.sum(norms.square()).sqrt())
        return norms.view(*self._units, *[1] * (self.x.dim() - len(self._units)))


def _lengths(rows: Tensor, wide: torch.dtype) -> Tensor:
    """Norms in float64, because a well-learned example has a gradient whose squares underflow."""
    if not rows.is_cpu:  # Apple's GPUs lack float64
        return vector_norm(rows, dim=1, dtype=wide if rows.is_mps else torch.float64)
    # A CPU is slow to convert, so only the rows that need it are converted.
    lengths = vector_norm(rows, dim=1, dtype=wide).double()
    extreme = (lengths < _SAFE_NORM) | lengths.isinf()
    lengths[extreme] = vector_norm(rows[extreme], dim=1, dtype=torch.float64)
    return lengths
