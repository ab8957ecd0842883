"""What a family of intervals shows, corrected for their number. docs/report.md explains it."""

import bisect
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pipeline.evaluation.intervals import ALPHA, NEGLIGIBLE, Interval

BETTER, WORSE, SAME, OPEN = "better", "worse", "no difference", "not significant"
POWER = 0.8
_ROUNDING = 1e-9
_MOST_SEEDS = 20  # more are not practical


@dataclass(frozen=True)
class Verdict:
    interval: Interval  # at the level that decided the conclusion, so that the two agree
    conclusion: str
    p: float  # of no difference
    p_holm: float
    seeds_needed: int | None = None

    def as_json(self) -> dict[str, Any]:
        low, high = self.interval.bounds or (None, None)
        return {
            "difference": self.interval.difference,
            "low": low,
            "high": high,
            "confidence": 1 - self.interval.alpha if self.interval.known else None,
            "conclusion": self.conclusion,
            "p": self.p if self.interval.known else None,
            "p_holm": self.p_holm if self.interval.known else None,
            "seeds_needed": self.seeds_needed,
        }


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjusted p-values, in the same order."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum(1, np.maximum.accumulate(scaled))
    return adjusted.tolist()


def judge_together(family: Sequence[Interval]) -> list[Verdict]:
    """Every interval takes the level at which Holm's procedure stopped.

    Those that it rejected exclude zero at that level, and the others include it.
    """
    differs = [i.p_value(abs(i.difference)) for i in family]
    corrected = holm(differs)
    alpha = ALPHA / max(1, sum(p >= ALPHA for p in corrected))
    verdicts = []
    for own, p, p_holm in zip(family, differs, corrected, strict=True):
        interval = replace(own, alpha=alpha)
        conclusion, needed = _conclusion(interval), None
        if conclusion == OPEN and interval.known and interval.seeds > 1:
            needed = seeds_needed(interval, alpha)
        verdicts.append(Verdict(interval, conclusion, p, p_holm, needed))
    return verdicts


def _conclusion(interval: Interval) -> str:
    if not interval.bounds:
        return OPEN
    low, high = interval.bounds
    if low > _ROUNDING or high < -_ROUNDING:
        return BETTER if low > 0 else WORSE
    return SAME if max(-low, high) < NEGLIGIBLE else OPEN


def seeds_needed(interval: Interval, alpha: float) -> int | None:
    """How many seeds find a difference of the size seen, or of 1 point if that is more."""

    def suffice(seeds: int) -> bool:
        planned = interval.with_seeds(seeds)
        reach = planned.margin(alpha) + planned.margin(2 * (1 - POWER))
        return reach <= max(NEGLIGIBLE, abs(interval.difference))

    more = range(interval.seeds + 1, _MOST_SEEDS + 1)
    place = bisect.bisect_left(more, True, key=suffice)
    return more[place] if place < len(more) else None
