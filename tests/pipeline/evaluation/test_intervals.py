"""`pytest -s` prints the coverages."""

import numpy as np
import pytest
from scipy import stats

from a3net.scoring.metrics import METRICS
from pipeline.evaluation.intervals import Mean, bracketed, paired_interval

STUDIES = 1000


def counts(correct):
    return 100 * np.asarray(correct, float)


def simulate(random, seeds, questions, seed_effect, taste, passages, tagger, skills):
    """Two models' runs. An answer is right if skill, ease, taste and luck add up to more than 0."""
    ease = random.normal(size=(questions, 1))
    for skill in skills:
        own = taste * random.normal(size=(questions, 1))
        level = skill + ease + own + seed_effect * random.normal(size=(seeds, 1, 1))
        right = level + 0.5 * random.normal(size=(seeds, questions, passages)) > 0
        produced = random.choice([0, 1, 2], right.shape) if tagger else np.ones(right.shape)
        earned, weights = (right & (produced > 0)).sum(axis=2), produced.sum(axis=2) + passages
        f1 = 200 * earned.sum(axis=1, keepdims=True) / weights.sum(axis=1, keepdims=True)
        yield f1 + (200 * earned - f1 * weights) / weights.mean(axis=1, keepdims=True)


@pytest.mark.parametrize(
    ("seeds", "questions", "seed_effect", "taste", "passages", "tagger"),
    [
        (3, 1512, 0.0, 0.0, 1, False),
        (3, 1512, 0.03, 0.2, 1, False),
        (3, 1512, 0.2, 0.2, 1, False),
        (3, 500, 0.0, 1.0, 1, False),
        (2, 500, 0.1, 0.2, 1, False),
        (10, 500, 0.1, 0.5, 1, False),
        (3, 60, 0.03, 0.2, 1, False),
        (3, 100, 0.03, 1.0, 10, False),
        (3, 500, 0.03, 0.5, 1, True),
    ],
)
def test_the_interval_covers_the_true_difference(
    seeds, questions, seed_effect, taste, passages, tagger
):
    skills = (-0.3, -0.4)
    accuracy = stats.norm.cdf(np.array(skills) / np.sqrt(1.25 + taste**2 + seed_effect**2))
    truth = 100 * (accuracy[0] - accuracy[1]) * (2 / 3 if tagger else 1)
    random = np.random.default_rng(0)
    world = (seeds, questions, seed_effect, taste, passages, tagger, skills)
    low, high = np.array(
        [paired_interval(*simulate(random, *world)).bounds for _ in range(STUDIES)]
    ).T
    coverage = ((low <= truth) & (truth <= high)).mean()
    print(f"{world[:-1]}: covers {coverage:.1%}, median margin {np.median(high - low) / 2:.1f}")
    # The lower limit is 95% less two standard errors. The upper one catches a needless width.
    assert 0.94 <= coverage <= 0.995


def test_when_only_seeds_vary_it_is_welchs_interval_and_students_once_corrected():
    ours, theirs = [50, 70, 80], [40, 40, 30]
    interval = paired_interval(*(np.outer(side, np.ones(50)) for side in (ours, theirs)))
    welch = stats.ttest_ind(ours, theirs, equal_var=False).confidence_interval()
    assert interval.bounds == pytest.approx(tuple(welch))
    student = stats.ttest_ind(ours, theirs).confidence_interval(0.999)
    assert interval.margin(0.001) == pytest.approx(student.high - interval.difference)


def test_rounding_never_moves_a_bound_onto_zero_or_one_point():
    assert bracketed(0.004, 2.5) == "[+0.004, +2.50]"
    assert bracketed(-0.9996, -0.0) == "[−0.9996, +0.00]"


def test_when_only_questions_vary_it_is_the_paired_t_interval():
    ours, theirs = np.random.default_rng(1).integers(0, 2, (2, 200))
    interval = paired_interval([counts(ours)] * 3, [counts(theirs)] * 3)
    expected = stats.ttest_rel(100 * ours, 100 * theirs).confidence_interval()
    assert interval.bounds == pytest.approx(tuple(expected))


def test_seeds_that_tie_by_chance_claim_no_more_than_the_questions_allow():
    ours = [counts(np.arange(300) % 100 == seed) for seed in range(3)]
    interval = paired_interval(ours, [counts(np.zeros(300))] * 3)
    expected = stats.ttest_1samp(100 / 3 * (np.arange(300) % 100 < 3), 0).confidence_interval()
    assert interval.bounds == pytest.approx(tuple(expected))


def test_a_taggers_difference_is_one_of_f1():
    answers = [["a"] * given for given in (1, 3, 2, 0)]  # precision 2/6, recall 2/4
    tagger = METRICS["strict"].values(np.array([1, 1, 0, 0]), answers, np.arange(4))
    assert paired_interval([tagger], [counts([1, 0, 0, 0])]).difference == pytest.approx(40 - 25)


def test_one_seed_gives_an_interval_only_when_asked_for_one_over_questions():
    ours, theirs = np.random.default_rng(1).integers(0, 2, (2, 200))
    assert paired_interval([counts(ours)], [counts(theirs)]).bounds is None
    interval = paired_interval([counts(ours)], [counts(theirs)], one_seed_suffices=True)
    expected = stats.ttest_rel(100 * ours, 100 * theirs)
    assert interval.bounds == pytest.approx(tuple(expected.confidence_interval()))
    assert interval.p_value(abs(interval.difference)) == pytest.approx(expected.pvalue)


def test_standard_errors():
    assert Mean.of([1, 2, 6]) == Mean(3, pytest.approx(stats.sem([1, 2, 6])), 3)
    assert Mean.of([4]) == Mean(4, None, 1)
    assert Mean.of([]) == Mean(None, None, 0)
