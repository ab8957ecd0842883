"""What a table's intervals show, corrected for how many there are. docs/report.md explains it."""

import bisect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pipeline.report.intervals import ALPHA, Interval

BETTER, WORSE, CANT_TELL = "better", "worse", "can't tell"
EQUIVALENT, IDENTICAL = "within 1 point", "identical"
TOO_FEW_SEEDS, TOO_FEW_QUESTIONS = "too few seeds", "too few questions"

NEGLIGIBLE = 1.0  # points of F1
POWER = 0.8
_MOST_SEEDS = 1000


@dataclass(frozen=True)
class Verdict:
    interval: Interval
    conclusion: str
    p: float  # of no difference
    p_holm: float
    seeds_needed: int | None = None

    @property
    def tone(self) -> str:
        """A class of the HTML page."""
        return self.conclusion if self.conclusion in (BETTER, WORSE) else "open"

    def as_json(self) -> dict[str, Any]:
        low, high = self.interval.bounds or (None, None)
        return {
            "difference": self.interval.difference,
            "low": low,
            "high": high,
            "verdict": self.conclusion if self.conclusion in (BETTER, WORSE) else CANT_TELL,
            "conclusion": self.conclusion,
            "p": self.p if self.interval.known else None,
            "p_holm": self.p_holm if self.interval.known else None,
            "seeds_needed": self.seeds_needed,
        }


Verdicts = dict[str, Verdict | None]  # by measure; None where runs are missing


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjusted p-values, in the same order."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum(1, np.maximum.accumulate(scaled))
    return adjusted.tolist()


def judge_together(lines: Sequence[Mapping[str, Interval | None]]) -> list[Verdicts]:
    """The verdicts of one table, which has an interval for each line and measure."""
    family = {(n, k): i for n, line in enumerate(lines) for k, i in line.items() if i}
    differs = [i.p_value(abs(i.difference)) for i in family.values()]
    equivalent = holm([i.p_value(NEGLIGIBLE - abs(i.difference)) for i in family.values()])
    verdicts = {
        key: _verdict(interval, *p_values, alpha=ALPHA / len(family))
        for (key, interval), *p_values in zip(
            family.items(), differs, holm(differs), equivalent, strict=True
        )
    }
    return [{kind: verdicts.get((n, kind)) for kind in line} for n, line in enumerate(lines)]


def _verdict(
    interval: Interval, p: float, p_holm: float, p_equivalent: float, *, alpha: float
) -> Verdict:
    needed = None
    if interval.identical:
        conclusion = IDENTICAL
    elif p_holm < ALPHA:
        conclusion = BETTER if interval.difference > 0 else WORSE
    elif p_equivalent < ALPHA:
        conclusion = EQUIVALENT
    elif not interval.known:
        conclusion = TOO_FEW_QUESTIONS if interval.questions == 1 else TOO_FEW_SEEDS
    else:
        # An interval from one seed is over the questions alone.
        needed = seeds_needed(interval, alpha) if interval.seeds > 1 else None
        conclusion = TOO_FEW_SEEDS if needed or not interval.questions else TOO_FEW_QUESTIONS
    return Verdict(interval, conclusion, p, p_holm, needed)


def seeds_needed(interval: Interval, alpha: float) -> int | None:
    """How many seeds find a difference of the size seen, or of 1 point if that is more."""

    def suffice(seeds: int) -> bool:
        planned = interval.with_seeds(seeds)
        reach = planned.margin(alpha) + planned.margin(2 * (1 - POWER))
        return reach <= max(NEGLIGIBLE, abs(interval.difference))

    more = range(interval.seeds + 1, _MOST_SEEDS + 1)
    place = bisect.bisect_left(more, True, key=suffice)
    return more[place] if place < len(more) else None


def verdict_datum(verdicts: Verdicts) -> dict[str, Any]:
    """Flat, as a line of CSV, and with the same keys where a verdict is missing."""
    absent = dict.fromkeys(Verdict(Interval(0, 0), "", 1, 1).as_json())
    return {
        f"{kind}_{key}": value
        for kind, verdict in verdicts.items()
        for key, value in (verdict.as_json() if verdict else absent).items()
    }
