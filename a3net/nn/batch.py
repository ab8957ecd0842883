"""Question-passage pairs as the tensors that a model reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from a3net.nn.encoded import EncodedSide
from a3net.nn.hashing import derive
from a3net.nn.packing import Packing
from a3net.text.characters import ramps
from a3net.text.pairs import Pair

_ALIGNMENT = 64  # bytes; enough for any type, and for vector loads


@dataclass(frozen=True)
class Batch:
    """A model's batch is a frozen dataclass of tensors that extends this. It may nest other
    dataclasses, lists, tuples and dicts."""

    def redrawn(self, number: int) -> Self:
        """The same examples under the hashed dropout masks and noise of a later pass."""
        return _map(self, Packing, lambda rows: rows.salted(derive(rows.salt, number)))

    def pin_memory(self) -> Self:
        """With all tensors in one pinned buffer, ready for `to`."""
        return self._in_buffer(self._gather(pinned=True))

    def to(self, device: torch.device) -> Self:
        """One copy moves all tensors, and on CUDA the host does not wait for it."""
        if device.type == "cpu":
            return self
        buffer, pinned = getattr(self, "_buffer", None), device.type == "cuda"
        buffer = self._gather(pinned) if buffer is None else buffer
        return self._in_buffer(buffer.to(device, non_blocking=pinned))

    def _layout(self) -> tuple[dict[Tensor, int], int]:
        """The byte at which each tensor starts in a buffer, and the buffer's size."""
        tensors: dict[Tensor, Tensor] = {}  # each once, however often the batch holds it
        _map(self, Tensor, lambda tensor: tensors.setdefault(tensor, tensor))
        starts, end = {}, 0
        for tensor in tensors:
            starts[tensor] = end
            end += tensor.nbytes + -tensor.nbytes % _ALIGNMENT
        return starts, end

    def _gather(self, pinned: bool) -> Tensor:
        starts, size = self._layout()
        buffer = torch.empty(size, dtype=torch.uint8, pin_memory=pinned)
        for tensor, start in starts.items():
            _view(buffer, start, tensor).copy_(tensor)
        return buffer

    def _in_buffer(self, buffer: Tensor) -> Self:
        views = {x: _view(buffer, start, x) for x, start in self._layout()[0].items()}
        batch = _map(self, Tensor, views.__getitem__)
        object.__setattr__(batch, "_buffer", buffer)  # not a field, so a changed batch loses it
        return batch


def _view(buffer: Tensor, start: int, like: Tensor) -> Tensor:
    return buffer[start : start + like.nbytes].view(like.dtype).view(like.shape)


def _map(value: Any, leaf: type, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, leaf):
        return change(value)
    if is_dataclass(value) and not isinstance(value, type):
        parts = {f.name: _map(getattr(value, f.name), leaf, change) for f in fields(value)}
        return replace(value, **parts)
    if type(value) in (list, tuple):
        return type(value)(_map(part, leaf, change) for part in value)
    if type(value) is dict:
        return {key: _map(part, leaf, change) for key, part in value.items()}
    return value


@dataclass(frozen=True)
class Side:
    """The passages or the questions of a batch. A token is one symbol, or a word of several."""

    symbols: Tensor  # vocabulary ids
    symbol_rows: Packing  # the symbols of each example
    words: Packing | None  # the symbols of each token, where a token can have several
    rows: Packing  # the tokens of each example
    features: Tensor | None  # [N, F]
    vector_ids: Tensor | None = None  # [N] rows of the table of word vectors

    @classmethod
    def of(cls, side: EncodedSide, identities: np.ndarray, salt: int) -> Self:
        rows = symbol_rows = Packing.of(side.counts, identities, salt)
        words = None
        if side.token_sizes is not None:
            symbol_rows = Packing.of(side.symbol_counts, identities, salt)
            words = Packing.of(side.token_sizes)
        features, vector_ids = (
            None if x is None else torch.from_numpy(x) for x in (side.features, side.vector_ids)
        )
        return cls(torch.from_numpy(side.symbols), symbol_rows, words, rows, features, vector_ids)


@dataclass(frozen=True)
class PackedBatch(Batch):
    passage: Side
    question: Side
    # [B, A, 2] the first and last token of each occurrence of the answer, padded with -1.
    answers: Tensor
    # [B, T, 2] each passage token's start and end in its own string. It stays on the host.
    bounds: np.ndarray

    @classmethod
    def of(
        cls, pairs: Sequence[Pair], passage: Side, question: Side,
        origins: np.ndarray, starts: np.ndarray, ends: np.ndarray, first_only: bool,
    ) -> Self:  # fmt: skip
        """`starts` and `ends` are the passage tokens' offsets, in which `origins` are each 0."""
        rows = passage.rows
        bounds = np.stack([starts, ends], axis=1) - origins[rows.owner.numpy(), None]
        answers = _answer_tokens(pairs, origins, starts, ends, rows.offsets.numpy())
        answers = answers[:, :1] if first_only else answers
        padded = rows.pad(torch.from_numpy(bounds)).numpy()
        return cls(passage, question, torch.from_numpy(answers), padded)


def _answer_tokens(
    pairs: Sequence[Pair],
    origins: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    offsets: np.ndarray,
) -> np.ndarray:
    """The smallest span of tokens that covers each occurrence. Where some occurrences fall
    exactly on token boundaries, only those count."""
    owner = np.repeat(np.arange(len(pairs)), [len(pair.answers) for pair in pairs])
    spans = np.concatenate([pair.answers for pair in pairs]) + origins[owner, None]
    first = np.searchsorted(ends, spans[:, 0], side="right")
    last = np.searchsorted(starts, spans[:, 1]) - 1
    exact = (starts[first] == spans[:, 0]) & (ends[last] == spans[:, 1])
    wanted = exact | (np.bincount(owner, exact, len(pairs)) == 0)[owner]

    distinct = np.unique((first << 32 | last)[wanted])
    first, last = distinct >> 32, distinct & 0xFFFFFFFF
    owner = np.searchsorted(offsets, first, side="right") - 1
    counts = np.bincount(owner, minlength=len(pairs))
    answers = np.full((len(pairs), max(counts.max(), 1), 2), -1)
    answers[owner, ramps(counts)] = np.stack([first, last], axis=1) - offsets[owner, None]
    return answers
