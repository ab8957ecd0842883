import gzip
import json
import random
import re
import string

import numpy as np
import pytest

from a3net.scoring import Lexicon
from a3net.scoring.metrics import METRICS, Metric, default_metric

GOLDS = [["杭州"], ["杭州"], ["the Eiffel Tower", "Tour Eiffel"], ["7"], ["no_answer"], ["北京"]]
ANSWERS = [
    ["浙江省杭州市"],
    ["杭州", "上海"],
    ["Eiffel tower, Paris"],
    ["7"],
    [],
    ["北京", "a", "b"],
]


@pytest.mark.parametrize("metric", METRICS.values(), ids=METRICS)
def test_the_mean_of_the_questions_values_is_the_score(metric):
    lexicon = Lexicon.builtin()
    credits = np.array([metric.credit(*pair, lexicon) for pair in zip(GOLDS, ANSWERS, strict=True)])
    values = metric.values(credits, ANSWERS, np.array([0, 0, 1, 2, 3, 3]))
    expected = metric.of(metric.scores(GOLDS, ANSWERS, lexicon))
    assert len(values) == 4
    assert 0 < values.mean() == pytest.approx(expected) == metric.total(credits, ANSWERS)


def plain_squad(gold, answer):
    """Exact match and F1, step by step as SQuAD's script defines them."""

    def words(text):
        kept = "".join(c for c in text.lower() if c not in string.punctuation)
        return re.sub(r"\b(a|an|the)\b", " ", kept).split()

    gold, answer = words(gold), words(answer)
    same = sum(min(gold.count(word), answer.count(word)) for word in set(gold))
    if not same:
        return float(gold == answer), float(gold == answer)
    precision, recall = same / len(answer), same / len(gold)
    return gold == answer, 2 * precision * recall / (precision + recall)


def test_squad_on_real_answers_that_are_cut_wrongly(real_data):
    content = json.loads(gzip.decompress((real_data / "english/validation.json.gz").read_bytes()))
    luck, lexicon = random.Random(0), Lexicon.builtin()
    for paragraph in (p for article in content["data"] for p in article["paragraphs"]):
        for question in paragraph["qas"]:
            golds = [answer["text"] for answer in question["answers"]]
            start = question["answers"][0]["answer_start"]
            end = start + len(golds[0]) + luck.choice([0, 1, 9])
            answer = paragraph["context"][max(0, start - luck.choice([0, 0, 4, 12])) : end]
            expected = np.max([plain_squad(gold, answer) for gold in golds], axis=0)
            found = [m.credit(golds, [answer], lexicon) for m in METRICS["squad"].family]
            assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "metric"),
    [
        ("谁写了《呐喊》？", "fuzzy"),
        ("如何在 TiDB Cloud 中设置 tidb_mem_quota？", "fuzzy"),
        ("Who wrote 呐喊 in the twenties?", "squad"),
        ("Где находится Кёльн?", "squad"),
        ("東京大学の創立者は誰ですか", "squad"),
        ("", "squad"),
    ],
)
def test_the_default_follows_the_language(text, metric):
    assert default_metric(text) == metric


def test_a_new_metric_is_one_class(monkeypatch):
    class Initial(Metric):
        def credit(self, golds, answers, lexicon):
            return float(any(a[0] == gold[0] for a in answers[:1] for gold in golds))

    metric, lexicon = Initial("initial", "Initial", ("initial", "share")), Lexicon.builtin()
    monkeypatch.setitem(METRICS, "initial", metric)
    credits = np.array([metric.credit(*pair, lexicon) for pair in zip(GOLDS, ANSWERS, strict=True)])
    assert metric.of(metric.scores(GOLDS, ANSWERS, lexicon)) == 50 == metric.total(credits, ANSWERS)
    assert [each.name for each in metric.recorded] == ["strict", "fuzzy", "initial"]


def test_a_missing_prediction_earns_nothing_where_an_empty_one_is_right():
    scores = METRICS["squad"].scores([["no_answer"]] * 4, [[], None, None, None], Lexicon.builtin())
    assert scores["squad"] == {"exact": 25, "f1": 25}
