"""Means over seeds, and paired intervals over seeds and questions. docs/report.md explains them."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtrit

LEVEL = 0.95
BETTER, WORSE, CANT_TELL = "better", "worse", "can't tell"


@dataclass(frozen=True)
class Mean:
    value: float | None  # None without any seed
    error: float | None  # the standard error; None without a second seed
    seeds: int

    @classmethod
    def of(cls, values: Sequence[float]) -> Self:
        count = len(values)
        error = statistics.stdev(values) / math.sqrt(count) if count > 1 else None
        return cls(statistics.fmean(values) if count else None, error, count)


@dataclass(frozen=True)
class Counts:
    """One run's counts, each with an entry for every question."""

    correct: np.ndarray
    produced: np.ndarray
    pairs: np.ndarray

    @property
    def f1(self) -> float:
        return float(200 * self.correct.sum() / (self.produced.sum() + self.pairs.sum()))

    def shares(self) -> np.ndarray:
        """A value for each question. Their mean is F1, and varies as F1 does (the delta method)."""
        weights = self.produced + self.pairs
        return self.f1 + (200 * self.correct - self.f1 * weights) / weights.mean()


@dataclass(frozen=True)
class Interval:
    difference: float
    seeds: int
    bounds: tuple[float, float] | None  # None where one seed or question hides the variation

    @property
    def verdict(self) -> str:
        low, high = self.bounds or (0, 0)
        return BETTER if low > 0 else WORSE if high < 0 else CANT_TELL


def paired_interval(runs: Sequence[Counts], references: Sequence[Counts]) -> Interval:
    """The mean gain in F1 over `references`, which has the same seeds in the same order."""
    gains = np.array([a.shares() - b.shares() for a, b in zip(runs, references, strict=True)])
    seeds, questions = gains.shape
    mean = float(gains.mean())
    if seeds < 2 or questions < 2:
        return Interval(mean, seeds, None)

    # Three estimates of the mean's variance. The first two both include the third.
    by_seed, by_question = gains.mean(axis=1), gains.mean(axis=0)
    of_seeds, of_questions = by_seed.var(ddof=1) / seeds, by_question.var(ddof=1) / questions
    residuals = gains - by_seed[:, None] - by_question + mean
    of_both = (residuals**2).sum() / ((seeds - 1) * (questions - 1) * gains.size)

    # Each part takes its own t (Banerjee). One pooled t covers too little with few seeds.
    t_seeds, t_questions = stdtrit([seeds - 1, questions - 1], (1 + LEVEL) / 2)
    squared = t_seeds**2 * of_seeds + t_questions**2 * max(0.0, of_questions - of_both)
    # Seeds that agree by chance must not claim more than the questions alone allow.
    margin = math.sqrt(max(squared, t_questions**2 * of_questions))
    return Interval(mean, seeds, (mean - margin, mean + margin))
