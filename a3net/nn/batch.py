"""Question-passage pairs as the tensors that a model reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from a3net.config import ModelConfig
from a3net.nn.hashing import mix
from a3net.nn.packing import Packing
from a3net.text.characters import Characters, contains, ramps
from a3net.text.features import compute_features
from a3net.text.pairs import Pair
from a3net.text.vocabulary import Vocabulary


@dataclass(frozen=True)
class Side:
    """The passages or the questions of a batch. A token is one symbol, or a word of several."""

    symbols: Tensor  # vocabulary ids
    symbol_rows: Packing  # the symbols of each example
    words: Packing | None  # the symbols of each token, where a token can have several
    rows: Packing  # the tokens of each example
    features: Tensor | None  # [N, F]

    def salted(self, salt: int) -> Self:
        return replace(self, symbol_rows=self.symbol_rows.salted(salt), rows=self.rows.salted(salt))


@dataclass(frozen=True)
class Batch:
    passage: Side
    question: Side
    # [B, A, 2] the first and last token of each occurrence of the answer, padded with -1.
    answers: Tensor
    # [B, T, 2] each passage token's start and end in its own string. It stays on the host.
    bounds: np.ndarray

    def salted(self, salt: int) -> Self:
        """The same examples under other dropout masks and noise."""
        return replace(self, passage=self.passage.salted(salt), question=self.question.salted(salt))

    def pin_memory(self) -> Self:
        return _map_tensors(self, Tensor.pin_memory)

    def to(self, device: torch.device) -> Self:
        if device.type == "cpu":
            return self
        return _map_tensors(self, lambda tensor: tensor.to(device, non_blocking=True))


def _map_tensors(value: Any, change: Callable[[Tensor], Tensor]) -> Any:
    if isinstance(value, Tensor):
        return change(value)
    if is_dataclass(value) and not isinstance(value, type):
        parts = {f.name: _map_tensors(getattr(value, f.name), change) for f in fields(value)}
        return replace(value, **parts)
    return value


def make_batch(
    pairs: Sequence[Pair],
    config: ModelConfig,
    vocabulary: Vocabulary,
    identities: np.ndarray | None = None,
    salt: int = 0,
) -> Batch:
    """Every question and passage must have a word. An example's randomness follows from its
    identity and `salt` alone."""
    identities = np.zeros(len(pairs), np.int64) if identities is None else identities
    passages = Characters([pair.passage for pair in pairs])
    questions = Characters([pair.question for pair in pairs])
    passage = _side(passages, questions, config, vocabulary, 2 * identities)
    question = _side(questions, passages, config, vocabulary, 2 * identities + 1)
    if config.is_tagger:
        draws = mix(mix(identities) + salt) if config.other_passages else None
        passage = replace(passage, features=_word_flags(pairs, passages, questions, draws))

    if config.unit == "word":
        starts, ends = passages.word_starts, passages.word_starts + passages.word_lengths
    else:
        starts, ends = passages.starts, passages.starts + 1
    rows = passage.rows
    bounds = np.stack([starts, ends], axis=1) - passages.origins[rows.owner.numpy(), None]
    answers = _answer_tokens(pairs, passages.origins, starts, ends, rows.offsets.numpy())
    return Batch(
        passage=passage,
        question=question,
        answers=torch.from_numpy(answers[:, :1] if config.occurrences == "first" else answers),
        bounds=rows.pad(torch.from_numpy(bounds)).numpy(),
    ).salted(salt)


def _side(
    own: Characters,
    other: Characters,
    config: ModelConfig,
    vocabulary: Vocabulary,
    identities: np.ndarray,
) -> Side:
    if config.is_tagger:
        rows = Packing.of(own.word_counts, identities)
        return Side(torch.from_numpy(vocabulary.of_words(own.word_hashes)), rows, None, rows, None)

    symbols = torch.from_numpy(vocabulary.of_characters(own.codes))
    symbol_rows = Packing.of(own.counts, identities)
    features = None
    if config.features:
        values = compute_features(config.features, own, other)
        features = torch.from_numpy(own.word_means(values) if config.unit == "word" else values)
    if config.unit == "character":
        return Side(symbols, symbol_rows, None, symbol_rows, features)
    rows = Packing.of(own.word_counts, identities)
    return Side(symbols, symbol_rows, Packing.of(own.word_lengths), rows, features)


def _word_flags(
    pairs: Sequence[Pair], passages: Characters, questions: Characters, draws: np.ndarray | None
) -> Tensor:
    """[N, 2] the taggers' q-e and e-e features. `draws` picks each pair's other passage."""
    flags = np.zeros((len(passages.word_owner), 2), np.int64)
    flags[:, 0] = contains(questions.word_keys, passages.word_keys)
    for b, own in enumerate(np.split(flags, np.cumsum(passages.word_counts)[:-1])):
        pair = pairs[b]
        if pair.in_question is not None:
            own[:, 0] = pair.in_question
        if draws is not None and len(pair.in_others):
            own[:, 1] = pair.in_others[int(draws[b]) % len(pair.in_others)]
    return torch.from_numpy(flags)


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
