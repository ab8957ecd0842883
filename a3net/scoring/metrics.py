"""The metrics that choose and compare models. Each gives a value for every question."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, cast

import numpy as np

from a3net.scoring.counting import score
from a3net.scoring.lexicon import Lexicon
from a3net.scoring.matching import judge
from a3net.scoring.official import Script, official_score, score_answer

MetricName = Literal["fuzzy", "strict", "squad", "cmrc"]
Answers = Sequence[Sequence[str]]  # for each pair

_HAN = re.compile("[\u3400-\u9fff\uf900-\ufaff]")
_KANA = re.compile("[\u3040-\u30ff]")
_OTHER_WORD = re.compile(r"[^\W\d_\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff]+")


@dataclass(frozen=True)
class Metric:
    name: str
    label: str
    path: tuple[str, str]  # of its figure in the result of `scores`

    @property
    def is_webqa(self) -> bool:
        return self.name in ("strict", "fuzzy")

    @property
    def family(self) -> tuple["Metric", "Metric"]:
        """The two that are shown together: the exact one, and the lenient one."""
        if self.is_webqa:
            return METRICS["strict"], METRICS["fuzzy"]
        return METRICS[f"{self.path[0]}_exact"], METRICS[self.path[0]]

    @property
    def recorded(self) -> tuple["Metric", ...]:
        """What a run with this metric records: Strict and Fuzzy always, and its own family."""
        return tuple(dict.fromkeys((*METRICS["fuzzy"].family, *self.family)))

    def credit(self, golds: Sequence[str], answers: Sequence[str], lexicon: Lexicon) -> float:
        """What one pair's answers earn, from 0 to 1."""
        if self.is_webqa:
            return float(judge(golds, answers, lexicon)[self.name == "fuzzy"])
        script, part = self.path
        return score_answer(golds, (*answers, "")[0], cast(Script, script))[part == "f1"]

    def total(self, credits: np.ndarray, answers: Answers) -> float:
        """The score of all the pairs, in percent."""
        return float(200 * credits.sum() / self._weights(answers).sum())

    def values(self, credits: np.ndarray, answers: Answers, questions: np.ndarray) -> np.ndarray:
        """A value for each question, where `questions` has each pair's question number.

        The score is a ratio of sums. The values' mean is that score, and varies as it does (the
        delta method). With one pair and one answer a question, a value is 100 times its credit.
        """
        total = self.total(credits, answers)
        earned, weights = (np.bincount(questions, x) for x in (credits, self._weights(answers)))
        return total + (200 * earned - total * weights) / weights.mean()

    def scores(self, golds: Answers, answers: Answers, lexicon: Lexicon) -> dict[str, Any]:
        """The result of `score`, with `exact` and `f1` under `squad` or `cmrc` if it is one."""
        result = score(golds, answers, lexicon)
        if not self.is_webqa:
            script = cast(Script, self.path[0])
            result[script] = official_score(golds, [(*own, "")[0] for own in answers], script)
        return result

    def of(self, scores: dict[str, Any]) -> float:
        return scores[self.path[0]][self.path[1]]

    def _weights(self, answers: Answers) -> np.ndarray:
        """WebQA's F1 counts every answer given. The others look at a pair's first answer only."""
        return np.array([1 + (len(own) if self.is_webqa else 1) for own in answers])


METRICS = {
    metric.name: metric
    for metric in (
        Metric("strict", "Strict F1", ("strict", "f1")),
        Metric("fuzzy", "Fuzzy F1", ("fuzzy", "f1")),
        Metric("squad_exact", "SQuAD EM", ("squad", "exact")),
        Metric("squad", "SQuAD F1", ("squad", "f1")),
        Metric("cmrc_exact", "CMRC EM", ("cmrc", "exact")),
        Metric("cmrc", "CMRC F1", ("cmrc", "f1")),
    )
}


def is_chinese(text: str) -> bool:
    """Whether Chinese characters outnumber the words of other scripts, and it is not Japanese."""
    han, kana, words = (len(pattern.findall(text)) for pattern in (_HAN, _KANA, _OTHER_WORD))
    return han > max(words, 5 * kana)


def default_metric(text: str) -> MetricName:
    return "fuzzy" if is_chinese(text) else "squad"
