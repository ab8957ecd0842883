import pytest
from hypothesis import given
from hypothesis import strategies as st

from a3net.scoring import Lexicon
from a3net.scoring.metrics import METRICS
from a3net.scoring.official import score_answer


@pytest.mark.parametrize(
    ("golds", "answer", "exact", "f1"),
    [
        (["The Denver Broncos"], "denver  broncos.", 1, 1),
        (["red red fox", "dog"], "a fox, red", 0, 0.8),
        (["北京"], "北京。", 0, 0),
        (["no_answer"], "", 1, 1),
        (["no_answer"], "x", 0, 0),
        (["the", "x"], "", 0, 0),
        (["the"], "", 1, 1),
    ],
)
def test_squad(golds, answer, exact, f1):
    assert score_answer(golds, answer, "squad") == pytest.approx((exact, f1))


@pytest.mark.parametrize(
    ("gold", "answer", "exact", "f1"),
    [
        ("《边城》", "边城。", 1, 1),
        ("甲乙丙丁", "丙丁甲", 0, 4 / 7),  # a run of 2, though 3 are shared
        ("1998年", "1998", 0, 2 / 3),
        ("New York市", "new york", 0, 0.8),
        ("a b", "ab", 0, 0),
        ("3-4", "34", 1, 1),
        ("1,200.5米", "1,200.5", 0, 2 / 3),
        ("15%", "15", 0, 2 / 3),
        ("甲(乙)", "甲乙", 0, 1 / 3),  # ASCII brackets are tokens
        ("甲……", "甲", 0, 2 / 3),
        ("Tom's", "tom", 0, 2 / 3),
        ("甲", "", 0, 0),
    ],
)
def test_cmrc(gold, answer, exact, f1):
    assert score_answer([gold], answer, "cmrc") == pytest.approx((exact, f1))


@given(st.text("甲乙丙", min_size=1, max_size=9), st.text("甲乙丙", max_size=9))
def test_cmrcs_f1_is_on_the_longest_common_run(gold, answer):
    runs = [gold[a:b] for b in range(len(gold) + 1) for a in range(b + 1)]
    longest = max(len(run) for run in runs if run in answer)
    assert score_answer([gold], answer, "cmrc")[1] == 2 * longest / (len(gold) + len(answer))


def test_the_best_gold_counts_and_the_mean_is_in_percent():
    result = METRICS["cmrc"].scores([["甲", "乙"], ["甲乙丙"]], [["乙"], ["甲"]], Lexicon.builtin())
    assert result["cmrc"] == {"exact": 50, "f1": 75}
