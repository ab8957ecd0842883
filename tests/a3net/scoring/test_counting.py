import gzip
import json
import subprocess
import sys

import pytest

from a3net.scoring import Lexicon, question_gold, score, vote

LEXICON = Lexicon.builtin()


def test_counts_worked_out_on_paper():
    golds = [["月球"], ["杭州"], ["7"], ["铁"]]
    answers = [["月球", "月球", "火星"], ["杭州市"], [], ["铜"]]
    result = score(golds, answers, LEXICON)
    counts = {"produced": 5, "total": 4}
    assert result["strict"] == pytest.approx(
        {"precision": 20, "recall": 25, "f1": 200 / 9, "correct": 1} | counts
    )
    assert result["fuzzy"] == pytest.approx(
        {"precision": 40, "recall": 50, "f1": 400 / 9, "correct": 2} | counts
    )
    assert result["character_f1"] == pytest.approx(100 * (1 + 0.8) / 4)
    assert result["comparable"] is False


@pytest.mark.parametrize("pairs", [0, 2])
def test_no_answers_score_zero(pairs):
    result = score([["月球"]] * pairs, [[]] * pairs, LEXICON)
    assert result["strict"]["precision"] == result["fuzzy"]["f1"] == result["character_f1"] == 0


def test_arguments_of_the_wrong_shape_are_refused():
    with pytest.raises(TypeError, match="list of answers"):
        score([["月球"]], ["月球"], LEXICON)
    with pytest.raises(ValueError, match="shorter"):
        score([["月球"]], [], LEXICON)


@pytest.mark.parametrize(
    ("golds", "answers", "f1"),
    [
        (["长江中游", "黄河"], ["长江"], 2 * 2 / (4 + 2)),
        (["哈哈哈"], ["哈"], 2 * 1 / (3 + 1)),
        (["《A 计划》"], ["a计划。"], 1),
        (["？"], ["？"], 1),
        (["？"], ["！"], 0),
        (["长江"], ["黄河", "长江"], 0),
        (["no_answer"], [], 1),
        (["no_answer"], ["no_result"], 1),
        (["no_answer"], ["answer"], 0),
        (["answer"], ["no_answer"], 0),
    ],
)
def test_character_f1(golds, answers, f1):
    assert score([golds], [answers], LEXICON)["character_f1"] == pytest.approx(100 * f1)


@pytest.mark.parametrize(
    ("ballots", "winners"),
    [
        ([["甲"], ["乙 丙"], ["乙丙"]], ["乙丙"]),
        ([["甲", "乙"], ["乙", "甲"], ["丙"]], ["甲", "乙"]),
        ([["甲"], ["乙", "乙"]], ["乙"]),
        ([[], ["甲", "乙"], ["丙"]], ["甲", "乙"]),
        ([["甲"], ["A"], ["a"]], ["甲"]),
        ([[], []], []),
    ],
)
def test_vote(ballots, winners):
    assert vote(ballots) == winners


def test_a_questions_gold_is_that_of_its_first_answered_passage():
    assert question_gold([("no_answer",), (), ("甲", "乙"), ("丙",)]) == ("甲", "乙")
    assert question_gold([(), ("no_answer",)]) == ("no_answer",)
    assert question_gold([()]) == ()


def test_the_counts_of_the_releases_own_example(real_data, webqa_lexicon_folder):
    def counts(golds, answers):
        result = score(golds, answers, lexicon)
        strict = result["strict"]
        return strict["total"], strict["produced"], strict["correct"], result["fuzzy"]["correct"]

    lexicon = Lexicon.load(webqa_lexicon_folder)
    with open(real_data / "scorer/example_predictions.jsonl", encoding="utf-8") as lines:
        given = {line["id"]: line["answers"] for line in map(json.loads, lines)}
    with gzip.open(real_data / "scorer/example.ir.json.gz") as lines:
        questions = [json.loads(line)["evidences"] for line in lines]
    golds = [[list(map("".join, e["golden_answers"])) for e in q] for q in questions]
    answers = [[given[e["e_key"]] for e in q] for q in questions]

    by_pair = [[texts for question in side for texts in question] for side in (golds, answers)]
    assert counts(*by_pair) == (4000, 3603, 1572, 1750)
    assert counts(list(map(question_gold, golds)), list(map(vote, answers))) == (200, 220, 129, 143)


def test_scoring_imports_nothing_heavy():
    code = "import sys, a3net.scoring; print({'torch', 'jieba', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
