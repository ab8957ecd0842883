import functools

import numpy as np
import pytest
from scipy import stats

from benchmarks import verdicts as simulation
from pipeline.evaluation.intervals import Interval, paired_interval
from pipeline.evaluation.verdicts import holm, judge_together, seeds_needed


def conclusions(*intervals):
    return [verdict.conclusion for verdict in judge_together(intervals)]


def interval_over_seeds(gains):
    """Every question gains the same, so only the seeds vary."""
    gains = np.outer(gains, np.ones(50))
    return paired_interval(gains, 0 * gains)


def runs(random, seeds, gain=0.0, spread=1.0, questions=200):
    """A model whose F1 is 50 + gain. Seeds vary by `spread`, and questions suit it unequally."""
    level = 50 + gain + spread * random.normal(size=(seeds, 1)) + 2 * random.normal(size=questions)
    return level + 5 * random.normal(size=level.shape)


def test_holm_rejects_what_the_stepwise_procedure_does():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([]) == []
    for p in np.random.default_rng(0).uniform(0, 0.06, (200, 5)):
        rejected = set()
        for rank, test in enumerate(np.argsort(p)):
            if p[test] >= 0.05 / (5 - rank):
                break
            rejected.add(test)
        assert set(np.flatnonzero(np.array(holm(p)) < 0.05)) == rejected


def test_each_conclusion():
    tight, loose = np.array([-0.1, 0, 0.1, 0.05, -0.05]), np.array([-2, 0, 2, 1, -1])
    for gains, expected in [
        (tight + 2, "better"),
        (tight - 2, "worse"),
        (tight + 0.01, "no difference"),
        (loose + 0.5, "not significant"),
        ([50], "not significant"),
        ([0], "not significant"),
        ([0, 0], "no difference"),
    ]:
        assert conclusions(interval_over_seeds(list(gains))) == [expected]
    assert conclusions(Interval(0.5, 5, 60, 0.1, 9.0, 0.1)) == ["not significant"]


def test_what_is_significant_alone_need_not_be_in_a_table():
    borderline, null = (
        interval_over_seeds([0.5, 1.5, 2.5, 3.5, 4.5]),
        interval_over_seeds([-9, 0, 9.5]),
    )
    assert conclusions(borderline) == ["better"]
    assert conclusions(borderline, *[null] * 9)[0] == "not significant"


def with_these_statistics(scores, questions=1000, error=0.3 * 2**0.5):
    """The intervals of rows whose seeds have these scores, and whose questions add this error."""
    taste = np.resize([1, -1], questions) * error * (questions - 1) ** 0.5
    base, *rows = (np.outer(own, np.ones(questions)) for own in scores)
    return [paired_interval(row + taste, base) for row in rows]


def test_three_seeds_find_three_points_and_seldom_what_is_not_there():
    for case in simulation.CASES:
        if case.is_required:
            rate = case.rate(simulation.simulate(case, 3000), simulation.CHOSEN)
            assert rate >= 65 if case.gain else rate <= 6, case


def test_the_simulation_has_the_reports_verdicts():
    studies = simulation.simulate(simulation.Case("", gain=3), 100)
    found = [conclusions(*with_these_statistics(scores)) for scores in studies.scores]
    assert (np.isin(found, ["better", "worse"]) == studies.differ(simulation.CHOSEN)).all()
    assert sum(own[0] == "better" for own in found) >= 60


def test_a_loss_of_nine_points_in_a_row_that_varies_is_worse():
    """The base and LSTM+softmax have the means and standard errors of a real Table 4."""
    base, softmax = [45.64, 44.36, 45.0], [33.97, 35.7, 37.43]
    assert conclusions(*with_these_statistics([base, softmax, *[base[::-1]] * 5]))[0] == "worse"


def test_an_interval_and_its_verdict_agree():
    random, seen = np.random.default_rng(0), set()
    for _ in range(100):
        gains = random.choice([0, 0, 1, -2, 5], (7, 1))
        scores = gains + random.choice([0.05, 0.6]) * random.normal(size=(7, 3))
        for verdict in judge_together(with_these_statistics(scores, 50, 0.1)):
            line = verdict.as_json()
            low, high, conclusion = line["low"], line["high"], line["conclusion"]
            assert (conclusion == "better", conclusion == "worse") == (low > 0, high < 0)
            assert (conclusion == "no difference") == (-1 < low <= 0 <= high < 1)
            assert (line["p_holm"] < 0.05) == (conclusion in ("better", "worse"))
            seen.add(conclusion)
    assert len(seen) == 4


@pytest.mark.parametrize(
    ("gain", "errors"), [(0, {"better", "worse"}), (1, {"no difference"})], ids=["none", "1 point"]
)
def test_at_most_one_table_in_twenty_has_a_false_verdict(gain, errors):
    random, tables, wrong, uncorrected = np.random.default_rng(0), 100, 0, 0
    for _ in range(tables):
        base = runs(random, 5, spread=0.3)
        intervals = [paired_interval(runs(random, 5, gain, spread=0.3), base) for _ in range(10)]
        wrong += bool(errors & set(conclusions(*intervals)))
        uncorrected += any(abs(i.difference - gain) > i.margin() for i in intervals)
    print(
        f"gain {gain}: {wrong / tables:.1%} of tables, and {uncorrected / tables:.1%} uncorrected"
    )
    assert wrong / tables <= 0.05 < uncorrected / tables


def test_the_seeds_needed_find_one_point_about_four_times_in_five():
    random = np.random.default_rng(0)
    model = functools.partial(runs, random, spread=0.5)
    pilots = [paired_interval(model(5), model(5)) for _ in range(101)]
    needed = int(np.median([seeds_needed(pilot, 0.05) or 1000 for pilot in pilots]))
    studies = [paired_interval(model(needed, 1), model(needed)) for _ in range(400)]
    power = np.mean([study.bounds[0] > 0 for study in studies])
    print(f"{needed} seeds: power {power:.1%}")
    assert 0.65 <= power <= 0.88


def test_the_seeds_needed_are_those_of_the_noncentral_t():
    def power(seeds):
        return stats.nct.sf(stats.t.isf(0.025, seeds - 1), seeds - 1, np.sqrt(seeds) / 1.3)

    exact = next(seeds for seeds in range(2, 100) if power(seeds) >= 0.8)
    assert seeds_needed(interval_over_seeds([-1.3, 0, 1.3]), 0.05) == exact
    assert seeds_needed(interval_over_seeds([-9, 0, 9]), 0.05) is None  # no practical number
