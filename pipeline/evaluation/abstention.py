"""Whether a test's own measure expects some questions to go unanswered, as SQuAD 2.0's does."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from a3net.scoring import Lexicon
from a3net.scoring.metrics import Metric
from pipeline.data.split import Split

if TYPE_CHECKING:
    from pipeline.data.dataset import Dataset
    from pipeline.evaluation.gold import Gold
    from pipeline.experiment.settings import Recipe

# WebQA has passages without the answer too, but among others of the same question.
_LEAST_UNANSWERABLE = 0.1
_MOST_NEGATIVES = 0.5


def abstains_on_split(metric: Metric, split: Split) -> bool:
    return _expects_abstention(metric, split.is_negative, split.question_numbers)


def abstains_on(metric: Metric, gold: "Gold") -> bool:
    is_negative = np.array([passage.kind.endswith("negative") for _, passage in gold.pairs], bool)
    return _expects_abstention(metric, is_negative, gold.question_numbers)


def suited_to(dataset: "Dataset", recipe: "Recipe") -> "Recipe":
    """Where validation has unanswerable questions, a run learns to abstain from training's."""
    if not abstains_on_split(recipe.metric_on(dataset), dataset.split("validation")):
        return recipe
    if not (share := float(dataset.split("train").is_negative.mean())):
        return recipe
    negatives = min(max(round(share, 2), 0.01), _MOST_NEGATIVES)
    return replace(recipe, for_data={"model.no_answer": True, "train.negatives": negatives})


def _expects_abstention(metric: Metric, is_negative: np.ndarray, questions: np.ndarray) -> bool:
    """A measure that credits a rightly empty answer needs only one such pair. Strict and Fuzzy,
    which are also the default for other Chinese data, need questions like SQuAD 2.0's."""
    if not is_negative.any() or metric.credit([], [], Lexicon.builtin()):
        return bool(is_negative.any())
    is_alone = np.bincount(questions)[questions] == 1
    return bool((is_negative & is_alone).mean() >= _LEAST_UNANSWERABLE)
