"""The pointer models' inputs: symbols, pooled into tokens, and optional features.

A Chinese symbol is a character. A word between spaces has three: itself, its start and its ending.
"""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from a3net.config import A3NetConfig, PointerConfig
from a3net.models.inputs import (
    Corpus,
    Inputs,
    VocabularyInputs,
    count_characters,
    count_words,
    fit_longest_answer,
    fit_segmentation,
)
from a3net.nn.encoded import Encoded, EncodedSide
from a3net.text.characters import Characters, Tokens
from a3net.text.chinese_words import dictionary
from a3net.text.features import compute_features, weigh
from a3net.text.pairs import Pair
from a3net.text.script import simplified, to_simplified
from a3net.text.segmentation import Text
from a3net.text.unicode_words import analyse
from a3net.text.vocabulary import MIN_COUNT, UNKNOWN, Vocabulary

if TYPE_CHECKING:
    from a3net.nn.batch import PackedBatch

# In n words, a piece needs √n times this many occurrences. A rarer one belongs to a few passages,
# which its embedding would only help to memorise.
_PIECE_COUNT = 1 / 15
_DICTIONARY_WORDS, _OWN_WORDS = 70_000, 15_000
# A rarer word is as unlikely to come again as a user's unknown words, which it then stands for.
_LEAST_COUNT = 3


class CharacterInputs(VocabularyInputs):
    config: PointerConfig

    @classmethod
    def fit(cls, config: PointerConfig, corpus: Corpus, earlier: Self | None) -> Self:
        segmentation = fit_segmentation(corpus, earlier)
        count = count_words if config.unit == "word" else count_characters
        fitted = {
            "longest_answer": fit_longest_answer(config, corpus, segmentation, count),
            "other_passages": config.other_passages is True,
            "frozen_words": False,
        }
        known = earlier.vocabulary.symbols if earlier else ()
        counts = (
            _count_symbols(corpus.words()) if segmentation == "unicode" else corpus.characters()
        )
        vocabulary = Vocabulary.from_counts(cls._normalised(config, counts), known)
        return cls(config.model_copy(update=fitted), vocabulary)

    def encode(self, pairs: Sequence[Pair]) -> Encoded:
        passages = self.flatten([pair.passage for pair in pairs])
        questions = self.flatten([pair.question for pair in pairs])
        passage, question = self._side(passages, questions), self._side(questions, passages)
        if self.config.unit == "word":
            starts, ends = passages.word_starts, passages.word_ends
        else:
            starts, ends = passages.starts, passages.ends
        return Encoded(passage, question, passages.origins, starts, ends)

    def collate(self, pairs: Sequence[Pair], identities: np.ndarray, salt: int) -> "PackedBatch":
        from a3net.nn.batch import PackedBatch, Side  # with torch, which `encode` does without

        passages, questions, origins, starts, ends = self.encode(pairs)
        passage = Side.of(passages, 2 * identities, salt)
        question = Side.of(questions, 2 * identities + 1, salt)
        first_only = self.config.occurrences == "first"
        return PackedBatch.of(pairs, passage, question, origins, starts, ends, first_only)

    def flatten(self, texts: Sequence[Text]) -> Characters:
        flat = super().flatten(texts)
        if isinstance(flat, Tokens):
            weigh(flat, self.vocabulary)
        return flat

    def cost(self, pair: Pair) -> int:
        return super().cost(pair) if self.config.unit == "word" else Inputs.cost(self, pair)

    @staticmethod
    def _normalised(config: Any, counts: dict[str, int]) -> dict[str, int]:
        return counts

    def _side(self, own: Characters, other: Characters) -> EncodedSide:
        by_word, features = self.config.unit == "word", self._features(own, other)
        tokens = own.word_counts if by_word else own.counts
        if isinstance(own, Tokens):
            hashes, sizes = own.symbols()
            symbols = self.vocabulary.of_words(hashes)
            counts = np.bincount(own.owner, sizes).astype(np.int64)
            pooled = np.bincount(own.word, sizes).astype(np.int64) if by_word else sizes
        else:
            symbols = self.vocabulary.of_characters(own.codes)
            if not by_word:
                return EncodedSide(symbols, tokens, None, tokens, features)
            counts, pooled = own.counts, own.word_lengths
        return EncodedSide(symbols, counts, pooled, tokens, features)

    def _features(self, own: Characters, other: Characters) -> np.ndarray | None:
        return None


class FeatureInputs(CharacterInputs):
    config: A3NetConfig
    vector_words = Vocabulary([])  # those that have a row in the table of word vectors

    @classmethod
    def fit(cls, config: Any, corpus: Corpus, earlier: Self | None) -> Self:
        inputs = super().fit(config, corpus, earlier)
        if earlier:  # so fine-tuning needs no encoder
            inputs.vector_words = earlier.vector_words
        elif config.word_vectors:
            inputs.vector_words = Vocabulary(itertools.chain(*choose_words(corpus)))
        return inputs

    def save(self) -> dict[str, Any]:
        words = self.vector_words.symbols
        return super().save() | ({"vector_words": words} if words else {})

    @classmethod
    def load(cls, config: Any, saved: dict[str, Any]) -> Self:
        inputs = super().load(config, saved)
        inputs.vector_words = Vocabulary(saved.get("vector_words", ()))
        return inputs

    def normalise(self, pair: Pair) -> Pair:
        pair = super().normalise(pair)
        if not self.config.simplify:
            return pair
        return Pair(simplified(pair.question), simplified(pair.passage), pair.answers)

    @staticmethod
    def _normalised(config: A3NetConfig, counts: dict[str, int]) -> dict[str, int]:
        merged: Counter[str] = Counter()
        for symbol, count in counts.items():
            merged[to_simplified(symbol) if config.simplify else symbol] += count
        return merged

    def _side(self, own: Characters, other: Characters) -> EncodedSide:
        side = super()._side(own, other)
        if not self.config.word_vectors:
            return side
        ids = vector_ids(self.vector_words, own)
        if self.config.unit == "word":
            ids = ids[own.word_lengths.cumsum() - 1]
        return side._replace(vector_ids=ids)

    def _features(self, own: Characters, other: Characters) -> np.ndarray | None:
        if not self.config.features:
            return None
        values = compute_features(self.config.features, own, other)
        return own.word_means(values) if self.config.unit == "word" else values


def choose_words(corpus: Corpus) -> tuple[list[str], list[str]]:
    """The words that get vectors: jieba's most frequent, and the training data's others."""
    own = [word for word, count in corpus.words().items() if count >= _LEAST_COUNT]
    if corpus.segmentation != "jieba":
        return [], list(dict.fromkeys(analyse(word).folded for word in own))[:_DICTIONARY_WORDS]
    words, counts, _ = dictionary()
    order = np.argsort(np.negative(counts), kind="stable")
    common = dict.fromkeys(words[number] for number in order[:_DICTIONARY_WORDS].tolist())
    characters = sorted({character for word in (*common, *own) for character in word})
    others = dict.fromkeys(to_simplified(word).lower() for word in (*characters, *own))
    return list(common), [word for word in others if word not in common][:_OWN_WORDS]


def vector_ids(words: Vocabulary, text: Characters) -> np.ndarray:
    """Each character's word or, where that has no vector, the character itself."""
    ids = words.of_words(text.word_hashes)[text.word]
    unknown = ids == UNKNOWN
    if unknown.any():
        ids[unknown] = words.of_characters(text.codes[unknown])
    return ids


def _count_symbols(words: dict[str, int]) -> dict[str, int]:
    pieces: Counter[str] = Counter()
    syllables: Counter[str] = Counter()
    for string, count in words.items():
        word = analyse(string)
        for symbol in string if word.in_syllables else word.pieces:
            (syllables if word.in_syllables else pieces)[symbol] += count
    least = max(MIN_COUNT, _PIECE_COUNT * sum(words.values()) ** 0.5)
    return syllables + Counter({piece: count for piece, count in pieces.items() if count >= least})
