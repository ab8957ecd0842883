import numpy as np
import pytest

from pipeline.training.calibration import Outcome, best_threshold, fit_calibration


@pytest.mark.parametrize(
    ("right", "answerable", "least_kept", "threshold"),
    [
        ("10100", 3, 0, 0.7),  # F1 from the top: 2/4, 2/5, 4/6, 4/7, 4/8
        ("10001", 2, 0, 0.9),  # 2/3, 2/4, 2/5, 2/6, 4/7
        ("10001", 2, 0.6, 0.5),
        ("10001", 5, 0, 0.5),  # 2/6, 2/7, 2/8, 2/9, 4/10
    ],
)
def test_the_threshold_has_the_best_f1(right, answerable, least_kept, threshold):
    ranks = [3, 0, 4, 1, 2]
    outcomes = [Outcome(0, 0, right[rank] == "1", rank < answerable) for rank in ranks]
    scores = [0.9 - rank / 10 for rank in ranks]
    assert best_threshold(scores, outcomes, least_kept) == pytest.approx(threshold)


def test_an_overconfident_models_scores_become_chances():
    random = np.random.default_rng(0)
    logits = random.normal(0, 1.5, 4000)
    chances, claimed = 1 / (1 + np.exp(-logits)), 1 / (1 + np.exp(-1.5 * logits - 1))
    right = random.random(len(chances)) < chances
    fitted = fit_calibration([Outcome(c, 1, r, True) for c, r in zip(claimed, right, strict=True)])
    assert np.abs(claimed - chances).mean() > 0.1
    assert np.abs([fitted.chance(c, 1) for c in claimed] - chances).mean() < 0.02


def test_more_evidence_never_lowers_the_chance():
    fitted = fit_calibration([Outcome(e, 1, e < 0.5, True) for e in np.linspace(0, 1, 200)])
    assert 0 <= fitted.chance(0, 1) < fitted.chance(0.5, 1) < fitted.chance(1, 1) < 1
