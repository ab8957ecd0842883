import gzip
import json
import random

import numpy as np
import pytest

from a3net.scoring import Lexicon
from a3net.scoring.metrics import METRICS, default_metric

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


def test_squad_gives_what_hugging_faces_copy_of_the_official_script_gives(real_data):
    script = pytest.importorskip("transformers.data.metrics.squad_metrics")
    content = json.loads(gzip.decompress((real_data / "english/validation.json.gz").read_bytes()))
    luck, lexicon = random.Random(0), Lexicon.builtin()
    for paragraph in (p for article in content["data"] for p in article["paragraphs"]):
        for question in paragraph["qas"]:
            golds, start = (
                [a["text"] for a in question["answers"]],
                question["answers"][0]["answer_start"],
            )
            golds = [gold for gold in golds if script.normalize_answer(gold)] or [""]
            end = start + len(golds[0]) + luck.choice([0, 1, 9, -3])
            answer = paragraph["context"][max(0, start - luck.choice([0, 0, 4, 12])) : end]
            for name, official in (
                ("squad_exact", script.compute_exact),
                ("squad", script.compute_f1),
            ):
                expected = max(official(gold, answer) for gold in golds)
                assert METRICS[name].credit(golds, [answer], lexicon) == pytest.approx(expected)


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
