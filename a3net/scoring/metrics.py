"""The metrics that choose and compare models. Each gives a value for every question."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from a3net.errors import InputError, suggest
from a3net.scoring.counting import score
from a3net.scoring.lexicon import Lexicon
from a3net.scoring.matching import judge
from a3net.scoring.official import score_answer

Answers = Sequence[Sequence[str]]  # for each pair

_HAN = re.compile("[\u3400-\u9fff\uf900-\ufaff]")
_KANA = re.compile("[\u3040-\u30ff]")
_OTHER_WORD = re.compile(r"[^\W\d_\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff]+")


@dataclass(frozen=True)
class Metric(ABC):
    """A new metric is a subclass that defines `credit`, and its entries in `METRICS`."""

    name: str
    label: str
    path: tuple[str, str]  # of its figure in the result of `scores`

    title: ClassVar[str] = ""  # of its family
    summary: ClassVar[str] = ""  # how the family's members differ, for a report
    rates: ClassVar[tuple[str, ...]] = ()  # further figures beside its own, in `scores`
    uses_lexicon: ClassVar[bool] = False

    @abstractmethod
    def credit(self, golds: Sequence[str], answers: Sequence[str], lexicon: Lexicon) -> float:
        """What one pair's answers earn, from 0 to 1."""

    @property
    def family(self) -> tuple["Metric", ...]:
        """Those of its class, which are shown together: from the exact one to the lenient one."""
        return tuple(metric for metric in METRICS.values() if type(metric) is type(self))

    @property
    def recorded(self) -> tuple["Metric", ...]:
        """What a run with this metric records: Strict and Fuzzy always, and its own family."""
        return tuple(dict.fromkeys((*METRICS["fuzzy"].family, *self.family)))

    def is_comparable(self, scores: dict[str, Any]) -> bool:
        """With published figures, as far as the lexicon behind these `scores` decides it."""
        return scores["comparable"] or not self.uses_lexicon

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

    def scores(
        self, golds: Answers, answers: Sequence[Sequence[str] | None], lexicon: Lexicon
    ) -> dict[str, Any]:
        """The result of `score`, which has WebQA's figures, and its family's at their paths.

        None is a missing prediction. Unlike an empty one, it never earns anything.
        """
        result = score(golds, [own or () for own in answers], lexicon)
        given = [pair for pair in zip(golds, answers, strict=True) if pair[1] is not None]
        for metric in self.family:
            figures, key = result.setdefault(metric.path[0], {}), metric.path[1]
            if key not in figures:
                earned = sum(metric.credit(gold, own or (), lexicon) for gold, own in given)
                figures[key] = 100 * earned / max(len(golds), 1)
        return result

    def of(self, scores: dict[str, Any]) -> float:
        return scores[self.path[0]][self.path[1]]

    def _weights(self, answers: Answers) -> np.ndarray:
        """Each pair's share of the denominator. Equal ones make the score a mean."""
        return np.full(len(answers), 2)


class WebQA(Metric):
    title = "WebQA"
    summary = "Strict asks for the gold answer's own text. Fuzzy also accepts synonyms."
    rates = "precision", "recall"
    uses_lexicon = True

    def credit(self, golds: Sequence[str], answers: Sequence[str], lexicon: Lexicon) -> float:
        return float(judge(golds, answers, lexicon)[self.name == "fuzzy"])

    def _weights(self, answers: Answers) -> np.ndarray:
        """Its F1 counts every pair, and every answer given."""
        return np.array([1 + len(own) for own in answers])


class SQuAD(Metric):
    title = "SQuAD"
    summary = "EM is exact match, and F1 the overlap with the nearest gold answer."

    def credit(self, golds: Sequence[str], answers: Sequence[str], lexicon: Lexicon) -> float:
        return score_answer(golds, (*answers, "")[0], "squad")[self.path[1] == "f1"]


class CMRC(Metric):
    title = "CMRC 2018"
    summary = SQuAD.summary

    def credit(self, golds: Sequence[str], answers: Sequence[str], lexicon: Lexicon) -> float:
        return score_answer(golds, (*answers, "")[0], "cmrc")[self.path[1] == "f1"]


METRICS: dict[str, Metric] = {
    metric.name: metric
    for metric in (
        WebQA("strict", "Strict F1", ("strict", "f1")),
        WebQA("fuzzy", "Fuzzy F1", ("fuzzy", "f1")),
        SQuAD("squad_exact", "SQuAD EM", ("squad", "exact")),
        SQuAD("squad", "SQuAD F1", ("squad", "f1")),
        CMRC("cmrc_exact", "CMRC EM", ("cmrc", "exact")),
        CMRC("cmrc", "CMRC F1", ("cmrc", "f1")),
    )
}
# Those that a user can choose. The others are shown beside them.
_CHOICES = tuple(name for name, metric in METRICS.items() if name == metric.path[0])
if TYPE_CHECKING:
    MetricName = str
else:
    MetricName = Literal[_CHOICES]


def find_metric(name: str) -> Metric:
    if name.lower() not in _CHOICES:
        raise InputError(f"There is no metric '{name}'. {suggest(name, _CHOICES)}")
    return METRICS[name.lower()]


def is_chinese(text: str) -> bool:
    """Whether Chinese characters outnumber the words of other scripts, and it is not Japanese."""
    han, kana, words = (len(pattern.findall(text)) for pattern in (_HAN, _KANA, _OTHER_WORD))
    return han > max(words, 5 * kana)


def default_metric(text: str) -> MetricName:
    return "fuzzy" if is_chinese(text) else "squad"
