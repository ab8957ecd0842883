"""Whether a test's own measure expects some questions to go unanswered, as SQuAD 2.0's does."""

from typing import TYPE_CHECKING

import numpy as np

from a3net.scoring import Lexicon
from a3net.scoring.metrics import Metric
from pipeline.data.split import Split

if TYPE_CHECKING:
    from pipeline.evaluation.gold import Gold

# WebQA has passages without the answer too, but among others of the same question.
_LEAST_UNANSWERABLE = 0.1


def abstains_on_split(metric: Metric, split: Split) -> bool:
    return _expects_abstention(metric, split.is_negative, split.question_numbers)


def abstains_on(metric: Metric, gold: "Gold") -> bool:
    is_negative = np.array([passage.kind.endswith("negative") for _, passage in gold.pairs], bool)
    return _expects_abstention(metric, is_negative, gold.question_numbers)


def _expects_abstention(metric: Metric, is_negative: np.ndarray, questions: np.ndarray) -> bool:
    """A measure that credits a rightly empty answer needs only one such pair. Strict and Fuzzy,
    which are also the default for other Chinese data, need questions like SQuAD 2.0's."""
    if not is_negative.any() or metric.credit([], [], Lexicon.builtin()):
        return bool(is_negative.any())
    is_alone = np.bincount(questions)[questions] == 1
    return bool((is_negative & is_alone).mean() >= _LEAST_UNANSWERABLE)
