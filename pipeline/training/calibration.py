"""Fits a trained model's scores, and the threshold to abstain under, to held-out questions."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from a3net.inference.evidence import combine
from a3net.inference.model import Calibration
from a3net.inference.reading import CANDIDATES, read
from a3net.models.base import Model
from a3net.scoring import Lexicon
from a3net.scoring.metrics import Metric
from a3net.text.pairs import Pair
from pipeline.training.sampler import Sampler

_UNCHANGED = np.array(Calibration(1.0, 0.0, 0.0))
_PRIOR = 2.0  # draws a fit on few questions towards no change


class Outcome(NamedTuple):
    """The final answer to a question from some passages."""

    evidence: float
    presence: float
    is_right: bool
    is_answerable: bool


def calibrate(
    model: Model, sampler: Sampler, metric: Metric, lexicon: Lexicon, least_kept: float
) -> None:
    """An answer is right if `metric` gives it full credit."""
    outcomes = list(_held_out_outcomes(model, sampler, metric, lexicon))
    if any(outcome.is_right for outcome in outcomes):
        model.calibration = fit_calibration(outcomes)
        scores = [model.calibration.chance(each.evidence, each.presence) for each in outcomes]
        model.threshold = best_threshold(scores, outcomes, least_kept)


def fit_calibration(outcomes: Sequence[Outcome]) -> Calibration:
    """Logistic regression. More evidence never lowers the chance, so answers keep their order."""
    terms = np.array([Calibration.terms(each.evidence, each.presence) for each in outcomes])
    right = np.array([each.is_right for each in outcomes])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits, shift = terms @ weights, weights - _UNCHANGED
        value = np.logaddexp(0, logits).sum() - logits @ right + _PRIOR * shift @ shift / 2
        return value, terms.T @ (expit(logits) - right) + _PRIOR * shift

    bounds = [(0.1, None), (None, None), (None, None)]
    return Calibration(*minimize(loss, _UNCHANGED, jac=True, bounds=bounds).x.tolist())


def best_threshold(
    scores: Sequence[float], outcomes: Sequence[Outcome], least_kept: float
) -> float:
    """For the best F1 of right answers among those given (precision) and among the answerable
    questions (recall), of the thresholds that keep the share `least_kept` of the right answers."""
    order = np.argsort(scores, kind="stable")[::-1]
    right = np.cumsum([outcomes[number].is_right for number in order])
    answerable = sum(outcome.is_answerable for outcome in outcomes)
    f1 = 2 * right / (np.arange(1, len(order) + 1) + answerable)
    f1[right < least_kept * right[-1]] = 0
    return scores[order[f1.argmax()]]


def _held_out_outcomes(
    model: Model, sampler: Sampler, metric: Metric, lexicon: Lexicon
) -> Iterator[Outcome]:
    """Each passage with the answer, alone and among the question's negatives; and the negatives,
    together and the first alone."""
    split = sampler.split
    for _, same in itertools.groupby(sampler.held_out.tolist(), split.question_numbers.__getitem__):
        rows = np.array(list(same))
        answered = rows[split.has_answer[rows]].tolist()
        if not answered:
            continue
        golds = split.table["answers"][answered[0]].as_py()
        negatives: list[Pair] = split.pairs(rows[split.is_negative[rows]])
        negatives += sampler.negatives_of(answered[0])
        own, *others = read(model, [*split.pairs(np.array(answered[:1])), *negatives], CANDIDATES)
        cases = [([own], True), ([own, *others], True), (others[:1], False), (others, False)]
        for readings, is_answerable in cases:
            for best in combine(readings)[:1]:
                is_right = is_answerable and metric.credit(golds, [best.text], lexicon) == 1
                presence = readings[best.passage].presence
                yield Outcome(best.score, presence, is_right, is_answerable)
