"""How a model turns text into its batches: fitted to the training data, and saved with it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

import numpy as np

from a3net.config import ModelConfig, StudyModelConfig, TransformerConfig
from a3net.text.characters import Characters, Tokens
from a3net.text.pairs import Pair
from a3net.text.segmentation import Segmentation, Text, recut
from a3net.text.unicode_words import analyse
from a3net.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from a3net.nn.batch import Batch

_ANSWERS_COVERED = 99.5  # percent


class Corpus(Protocol):
    """What a model may learn about the training data before it trains."""

    @property
    def name(self) -> str: ...

    @property
    def segmentation(self) -> Segmentation: ...

    def characters(self) -> dict[str, int]:
        """Counts, most frequent first."""

    def words(self) -> dict[str, int]:
        """Counts, most frequent first."""

    def word_vectors(self) -> tuple[list[str], np.ndarray] | None:
        """Row 0 stands for unknown words."""

    def positives(self) -> list[Pair]:
        """An even sample of the pairs that hold their answer."""

    def has_other_passages(self) -> bool:
        """Whether every split has `Pair.in_others`."""


class Inputs(ABC):
    uses_word_flags: ClassVar[bool] = False  # `Pair.in_question` and `Pair.in_others`
    config: ModelConfig  # with its `auto` settings resolved
    segmentation: Segmentation = "jieba"  # set by whoever fits or loads them

    @classmethod
    @abstractmethod
    def fit(cls, config: Any, corpus: Corpus, earlier: Self | None) -> Self:
        """`earlier` belongs to the model being fine-tuned, whose ids must keep their meaning."""

    def normalise(self, pair: Pair) -> Pair:
        """The whole pair as the model wants it, before any window is cut. Offsets must be kept."""
        question, passage = (recut(t, self.segmentation) for t in (pair.question, pair.passage))
        if question is pair.question and passage is pair.passage:
            return pair
        return Pair(question, passage, pair.answers)

    @abstractmethod
    def collate(self, pairs: Sequence[Pair], identities: np.ndarray, salt: int) -> "Batch":
        """Every question and passage has a word. An example's hashed randomness follows from its
        identity and `salt` alone."""

    @abstractmethod
    def save(self) -> dict[str, Any]:
        """Entries for `model.json`."""

    @classmethod
    @abstractmethod
    def load(cls, config: Any, saved: dict[str, Any]) -> Self: ...

    def cost(self, pair: Pair) -> int:
        """An example's work, for balancing workers. A question meets half as many weights."""
        passage, question = (int(t.ends[-1] - t.starts[0]) for t in (pair.passage, pair.question))
        return 2 * passage + question


class VocabularyInputs(Inputs):
    """Symbols that are looked up in a vocabulary, as in all of the paper's models."""

    config: StudyModelConfig

    def __init__(self, config: StudyModelConfig, vocabulary: Vocabulary) -> None:
        self.config, self.vocabulary = config, vocabulary

    def save(self) -> dict[str, Any]:
        return {"vocabulary": self.vocabulary.symbols}

    @classmethod
    def load(cls, config: StudyModelConfig, saved: dict[str, Any]) -> Self:
        return cls(config, Vocabulary(saved["vocabulary"]))

    def cost(self, pair: Pair) -> int:
        return 2 * len(pair.passage) + len(pair.question)

    def flatten(self, texts: Sequence[Text]) -> Characters:
        return Tokens(texts) if self.segmentation == "unicode" else Characters(texts)


def fit_segmentation(corpus: Corpus, earlier: Inputs | None) -> Segmentation:
    """A model keeps the one that it was first trained with, as its embeddings belong to it."""
    return earlier.segmentation if earlier else corpus.segmentation


def fit_longest_answer(
    config: StudyModelConfig | TransformerConfig,
    corpus: Corpus,
    segmentation: Segmentation,
    count: Callable[[Text, int, int], int],
) -> int:
    """In tokens, as `count(passage, start, end)` finds them in an answer. `auto` covers nearly all
    answers, and is never under the paper's limit."""
    if config.longest_answer != "auto":
        return config.longest_answer
    lengths = [1]
    for pair in corpus.positives():
        lengths.append(count(recut(pair.passage, segmentation), *pair.answers[0].tolist()))
    covering = int(np.percentile(lengths, _ANSWERS_COVERED, method="higher"))
    return max(covering, StudyModelConfig.model_fields["longest_answer"].default)


def count_words(text: Text, start: int, end: int) -> int:
    return int(np.count_nonzero((text.ends > start) & (text.starts < end)))


def count_characters(text: Text, start: int, end: int) -> int:
    """By Unicode's rules, a word between spaces counts as one."""
    if text.segmentation != "unicode":
        return end - start
    words = text.only((text.ends > start) & (text.starts < end)).words()
    return sum(len(word) if analyse(word).in_syllables else 1 for word in words)
