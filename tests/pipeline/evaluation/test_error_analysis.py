from a3net.scoring import Lexicon
from a3net.scoring.metrics import METRICS
from pipeline.evaluation.error_analysis import analyse
from pipeline.evaluation.score import Answered

PASSAGE = "沈从文于1934年在北京市写了边城。"


def test_groups_and_kinds():
    rows = [
        ("谁写的？", "沈从文", ["沈从文"]),
        ("作者是誰", "沈从文", ["从文于"]),
        ("什么时候写的？", "1934年", ["边城"]),
        ("在哪里写的？", "北京", ["北京市"]),
        ("写了什么？", "边城", []),
        ("为什么写？", "no_answer", ["边城"]),
        ("稿费", "no_answer", []),
    ]
    examples = [Answered(q, q, [PASSAGE], [gold], given, True) for q, gold, given in rows]
    errors = analyse(examples, METRICS["fuzzy"], Lexicon.builtin())
    assert errors["by_kind"] == {"boundary": 2, "other_span": 1, "no_answer": 1, "false_answer": 1}
    assert [each["id"] for each in errors["examples"]["boundary"]] == ["作者是誰", "在哪里写的？"]
    words = errors["by_question_word"]
    assert list(words) == ["why", "who", "when", "where", "what", "other"]
    assert words["who"] == {"total": 2, "strict": 50, "fuzzy": 50}
    assert words["where"] == {"total": 1, "strict": 0, "fuzzy": 100}
    lengths = {name: group["total"] for name, group in errors["by_answer_length"].items()}
    assert lengths == {"2": 2, "3-4": 2, "5-8": 1, "no answer": 2}


def test_english_is_judged_by_squads_measures_and_counted_in_words():
    given = [["The Eiffel tower"], ["Tower"]]
    examples = [Answered("q", "What?", ["Eiffel Tower"], ["Eiffel Tower"], a, True) for a in given]
    errors = analyse(examples, METRICS["squad"], Lexicon.builtin())
    assert errors["by_kind"]["boundary"] == 1
    found = errors["by_answer_length"]["2"]
    assert (found["squad_exact"], round(found["squad"])) == (50, 83)
