"""The pointer models' inputs: characters, grouped into words or not, and optional features."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch

from a3net.config import A3NetConfig, PointerConfig
from a3net.models.inputs import Corpus, Inputs, VocabularyInputs, fit_longest_answer
from a3net.nn.batch import PackedBatch, Side
from a3net.nn.packing import Packing
from a3net.text.characters import Characters
from a3net.text.features import compute_features
from a3net.text.pairs import Pair
from a3net.text.script import simplified, to_simplified
from a3net.text.vocabulary import Vocabulary


class CharacterInputs(VocabularyInputs):
    config: PointerConfig

    @classmethod
    def fit(cls, config: PointerConfig, corpus: Corpus, earlier: Self | None) -> Self:
        fitted = {
            "longest_answer": fit_longest_answer(config, corpus, config.unit == "word"),
            "other_passages": config.other_passages is True,
            "frozen_words": False,
        }
        known = earlier.vocabulary.symbols if earlier else ()
        vocabulary = Vocabulary.from_counts(cls._count(config, corpus), known)
        return cls(config.model_copy(update=fitted), vocabulary)

    def collate(self, pairs: Sequence[Pair], identities: np.ndarray, salt: int) -> PackedBatch:
        passages = Characters([pair.passage for pair in pairs])
        questions = Characters([pair.question for pair in pairs])
        passage = self._side(passages, questions, 2 * identities, salt)
        question = self._side(questions, passages, 2 * identities + 1, salt)
        if self.config.unit == "word":
            starts, ends = passages.word_starts, passages.word_starts + passages.word_lengths
        else:
            starts, ends = passages.starts, passages.starts + 1
        first_only = self.config.occurrences == "first"
        return PackedBatch.of(pairs, passage, question, passages.origins, starts, ends, first_only)

    def cost(self, pair: Pair) -> int:
        return super().cost(pair) if self.config.unit == "word" else Inputs.cost(self, pair)

    @staticmethod
    def _count(config: Any, corpus: Corpus) -> dict[str, int]:
        return corpus.characters()

    def _side(self, own: Characters, other: Characters, identities: np.ndarray, salt: int) -> Side:
        symbols = torch.from_numpy(self.vocabulary.of_characters(own.codes))
        symbol_rows, features = Packing.of(own.counts, identities, salt), self._features(own, other)
        if self.config.unit == "character":
            return Side(symbols, symbol_rows, None, symbol_rows, features)
        rows = Packing.of(own.word_counts, identities, salt)
        return Side(symbols, symbol_rows, Packing.of(own.word_lengths), rows, features)

    def _features(self, own: Characters, other: Characters) -> torch.Tensor | None:
        return None


class FeatureInputs(CharacterInputs):
    config: A3NetConfig

    def normalise(self, pair: Pair) -> Pair:
        if not self.config.simplify:
            return pair
        return Pair(simplified(pair.question), simplified(pair.passage), pair.answers)

    @staticmethod
    def _count(config: A3NetConfig, corpus: Corpus) -> dict[str, int]:
        counts: Counter[str] = Counter()
        for character, count in corpus.characters().items():
            counts[to_simplified(character) if config.simplify else character] += count
        return counts

    def _features(self, own: Characters, other: Characters) -> torch.Tensor | None:
        if not self.config.features:
            return None
        values = compute_features(self.config.features, own, other)
        return torch.from_numpy(own.word_means(values) if self.config.unit == "word" else values)
