"""The taggers' inputs: words, each with two flags."""

from collections import Counter
from collections.abc import Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor

from a3net.config import TaggerConfig
from a3net.errors import InputError
from a3net.models.inputs import (
    Corpus,
    VocabularyInputs,
    count_words,
    fit_longest_answer,
    fit_segmentation,
)
from a3net.nn.batch import PackedBatch, Side
from a3net.nn.hashing import mix
from a3net.nn.packing import Packing
from a3net.text.characters import Characters, contains
from a3net.text.pairs import Pair
from a3net.text.unicode_words import analyse
from a3net.text.vocabulary import Vocabulary


class WordInputs(VocabularyInputs):
    uses_word_flags = True

    @classmethod
    def fit(cls, config: TaggerConfig, corpus: Corpus, earlier: Self | None) -> Self:
        segmentation = fit_segmentation(corpus, earlier)
        fitted = {"longest_answer": fit_longest_answer(config, corpus, segmentation, count_words)}
        if config.other_passages == "auto":  # a feature that evaluation lacks is not trained on
            fitted["other_passages"] = corpus.has_other_passages()
        if earlier and earlier.config.frozen_words is True:
            vocabulary, fitted["frozen_words"] = earlier.vocabulary, True
        elif not earlier and config.frozen_words and (vectors := corpus.word_vectors()):
            vocabulary = Vocabulary(vectors[0][1:])
            fitted |= {"frozen_words": True, "embedding": vectors[1].shape[1]}
        elif not earlier and config.frozen_words is True:
            raise InputError(f"model.frozen_words: '{corpus.name}' came without word vectors.")
        else:
            known = earlier.vocabulary.symbols if earlier else ()
            counts = corpus.words()
            if segmentation == "unicode":
                counts = _folded(counts)
            vocabulary, fitted["frozen_words"] = Vocabulary.from_counts(counts, known), False
        return cls(config.model_copy(update=fitted), vocabulary)

    def collate(self, pairs: Sequence[Pair], identities: np.ndarray, salt: int) -> PackedBatch:
        def side(own: Characters, identities: np.ndarray, flags: Tensor | None) -> Side:
            rows = Packing.of(own.word_counts, identities, salt)
            words = torch.from_numpy(self.vocabulary.of_words(own.word_hashes))
            return Side(words, rows, None, rows, flags)

        passages = self.flatten([pair.passage for pair in pairs])
        questions = self.flatten([pair.question for pair in pairs])
        draws = mix(mix(identities) + salt) if self.config.other_passages else None
        passage = side(passages, 2 * identities, _word_flags(pairs, passages, questions, draws))
        question = side(questions, 2 * identities + 1, None)
        starts, ends = passages.word_starts, passages.word_ends
        first_only = self.config.occurrences == "first"
        return PackedBatch.of(pairs, passage, question, passages.origins, starts, ends, first_only)


def _folded(words: dict[str, int]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for word, count in words.items():
        counts[analyse(word).folded] += count
    return counts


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
