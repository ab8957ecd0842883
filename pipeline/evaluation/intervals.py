"""Means over seeds, and intervals over seeds and questions. docs/report.md explains them."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import stdtrit

ALPHA = 0.05
NEGLIGIBLE = 1.0  # points
_WELCH_CORRECTION = 0.4  # for m rows, it divides alpha by m to this power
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
    # Welch's degrees of freedom over those of one row: 2 if both rows' seeds vary alike, down to 1.
    balance: float = 2.0
    known: bool = True  # false where a single seed or question hides the variation
    identical: bool = False  # no question differs in any seed
    alpha: float = ALPHA  # of its bounds

    @property
    def bounds(self) -> tuple[float, float] | None:
        margin = 0.0 if self.identical else float(self.margin(self.alpha))
        return (self.difference - margin, self.difference + margin) if self.known else None

    def margin(self, alpha: float = ALPHA) -> Any:
        """Half its width. `benchmarks.verdicts`, which chose it, gives it arrays of studies."""
        freedom = max(1, self.seeds - 1)
        # Welch's test holds when a row is unstable, but with three seeds and a table's whole
        # correction it finds too little. So Student's takes all of that, and Welch's a part.
        lighter = max(alpha, ALPHA * (alpha / ALPHA) ** _WELCH_CORRECTION)
        student = self.margin_with(2 * freedom, alpha)
        return np.maximum(student, self.margin_with(self.balance * freedom, lighter))

    def margin_with(self, freedom: float, alpha: float) -> Any:
        """For that many degrees of freedom of the seeds' variance."""
        # Each part takes its own t (Banerjee). One pooled t covers too little with few seeds.
        t_seeds, t_questions = (stdtrit(n, alpha / 2) for n in (freedom, self.questions - 1))
        squared = t_seeds**2 * self.of_seeds + t_questions**2 * self._of_questions_alone
        # Seeds that agree by chance must not claim more than the questions alone allow.
        return np.sqrt(np.maximum(squared, t_questions**2 * self.of_questions))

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
    def _of_questions_alone(self) -> Any:
        return np.maximum(0.0, self.of_questions - self.of_both)


def paired_interval(
    runs: Sequence[np.ndarray], references: Sequence[np.ndarray], one_seed_suffices: bool = False
) -> Interval:
    """The mean gain over `references`. Both hold a value for each question, seed by seed.

    Answers are paired by question. Each side's seeds count as a sample of their own, which has
    twice the degrees of freedom of pairs: a seed that is lucky for one row seldom is for another.
    With `one_seed_suffices`, a single pair of runs gets an interval over the questions alone.
    """
    gains = np.subtract(runs, references)
    seeds, questions = gains.shape
    mean = float(gains.mean())
    interval = Interval(mean, seeds, questions, identical=not gains.any())
    if questions < 2 or (seeds < 2 and not one_seed_suffices):
        return replace(interval, known=False)
    by_question = gains.mean(axis=0)
    interval = replace(interval, of_questions=float(by_question.var(ddof=1) / questions))
    if seeds < 2:
        return interval
    residuals = gains - gains.mean(axis=1, keepdims=True) - by_question + mean
    of_both = (residuals**2).sum() / ((seeds - 1) * (questions - 1) * gains.size)
    ours, theirs = (float(np.mean(side, axis=1).var(ddof=1)) for side in (runs, references))
    balance = (ours + theirs) ** 2 / (ours**2 + theirs**2) if ours + theirs else 2.0
    of_seeds = (ours + theirs) / seeds
    return replace(interval, of_seeds=of_seeds, of_both=float(of_both), balance=balance)


def signed(value: float, decimals: int = 2) -> str:
    return f"{value + 0:+.{decimals}f}".replace("-", "−")


def bracketed(low: float, high: float) -> str:
    """With more decimals where two would hide on which side of 0 or of 1 point a bound lies."""

    def text(bound: float) -> str:
        telling = (n for n in range(2, 7) if abs(round(bound, n)) not in (0, NEGLIGIBLE))
        return signed(bound, next(telling, 2))

    return f"[{text(low)}, {text(high)}]"
