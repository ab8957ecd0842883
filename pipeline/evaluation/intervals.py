"""Means over seeds, and paired intervals over seeds and questions. docs/report.md explains them."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import stdtrit

ALPHA = 0.05
_LEAST_P = 1e-12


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
class Interval:
    difference: float
    seeds: int
    questions: int = 0
    # Three estimates of the difference's variance. The first two both include the third.
    of_seeds: float = 0.0
    of_questions: float = 0.0
    of_both: float = 0.0
    known: bool = True  # false where a single seed or question hides the variation
    identical: bool = False  # no question differs in any seed

    @property
    def bounds(self) -> tuple[float, float] | None:
        margin = self.margin()
        return (self.difference - margin, self.difference + margin) if self.known else None

    def margin(self, alpha: float = ALPHA) -> float:
        # Each part takes its own t (Banerjee). One pooled t covers too little with few seeds.
        freedom = [max(1, self.seeds - 1), max(1, self.questions - 1)]
        t_seeds, t_questions = stdtrit(freedom, alpha / 2)
        squared = t_seeds**2 * self.of_seeds + t_questions**2 * self._of_questions_alone
        # Seeds that agree by chance must not claim more than the questions alone allow.
        return math.sqrt(max(squared, t_questions**2 * self.of_questions))

    def p_value(self, distance: float) -> float:
        """The least alpha at which the margin is within `distance`."""
        if not self.known or distance <= 1e-9:
            return 1.0
        if self.margin(_LEAST_P) <= distance:
            return _LEAST_P
        root = brentq(lambda x: self.margin(math.exp(x)) - distance, math.log(_LEAST_P), 0)
        return math.exp(root)

    def with_seeds(self, seeds: int) -> Self:
        """What to expect from that many seeds on the same questions."""
        share, alone = self.seeds / seeds, self._of_questions_alone
        return replace(
            self,
            seeds=seeds,
            of_seeds=share * self.of_seeds,
            of_questions=alone + share * (self.of_questions - alone),
            of_both=share * self.of_both,
        )

    @property
    def _of_questions_alone(self) -> float:
        return max(0.0, self.of_questions - self.of_both)


def paired_interval(
    runs: Sequence[np.ndarray], references: Sequence[np.ndarray], one_seed_suffices: bool = False
) -> Interval:
    """The mean gain over `references`. Both hold a value for each question, seed by seed.

    With `one_seed_suffices`, a single pair of runs gets an interval over the questions alone.
    """
    gains = np.subtract(runs, references)
    seeds, questions = gains.shape
    mean = float(gains.mean())
    interval = Interval(mean, seeds, questions, identical=not gains.any())
    if questions < 2 or (seeds < 2 and not one_seed_suffices):
        return replace(interval, known=False)
    by_seed, by_question = gains.mean(axis=1), gains.mean(axis=0)
    interval = replace(interval, of_questions=float(by_question.var(ddof=1) / questions))
    if seeds < 2:
        return interval
    residuals = gains - by_seed[:, None] - by_question + mean
    of_both = (residuals**2).sum() / ((seeds - 1) * (questions - 1) * gains.size)
    return replace(interval, of_seeds=float(by_seed.var(ddof=1) / seeds), of_both=float(of_both))


def signed(value: float) -> str:
    return f"{value + 0:+.2f}".replace("-", "−")
