import numpy as np
import pytest

from a3net.inference.reading import Reading
from a3net.models.base import Span
from pipeline.training.distributed import ProcessGroup
from pipeline.training.validation import Evaluator
from tests.tiny import PLUS, tiny_model


@pytest.mark.parametrize(
    ("right", "answerable", "least_kept", "threshold"),
    [
        ("10100", 3, 0, 0.7),  # F1 from the top: 2/4, 2/5, 4/6, 4/7, 4/8
        ("10001", 2, 0, 0.9),  # 2/3, 2/4, 2/5, 2/6, 4/7
        ("10001", 2, 0.6, 0.5),
        ("10001", 5, 0, 0.5),  # 2/6, 2/7, 2/8, 2/9, 4/10
        ("00000", 5, 0, 0.123),  # nothing to choose by
    ],
)
def test_the_threshold_has_the_best_f1(
    right, answerable, least_kept, threshold, sample_dataset, monkeypatch
):
    split, model = sample_dataset.split("test"), tiny_model(**PLUS)
    model.threshold = 0.123
    readings = []
    for row, rank in enumerate([3, 0, 4, 1, 2]):
        text = split.table["answers"][row][0].as_py() if right[rank] == "1" else "错"
        readings.append(Reading(text, [Span(0, len(text), 1.0)], 0.9 - rank / 10))
    evaluator = Evaluator(split, sample_dataset.lexicon(), ProcessGroup(), np.arange(5))
    monkeypatch.setattr(evaluator, "read", lambda model: readings)
    assert evaluator.best_threshold(model, answerable, (), least_kept) == pytest.approx(threshold)


def test_negatives_do_not_lower_the_score_of_the_answerable_passages(sample_dataset):
    split, model = sample_dataset.split("train"), tiny_model()
    golds = [answers[0] for answers in split.table["answers"].to_pylist()]
    texts = [gold if found else "错" for gold, found in zip(golds, split.has_answer, strict=True)]
    readings = [Reading(text, [Span(0, len(text), 1.0)], 1.0) for text in texts]
    evaluator = Evaluator(split, sample_dataset.lexicon(), ProcessGroup())
    assert evaluator.score(model, readings)["strict"]["f1"] < 80
    assert evaluator.score_answerable(model, readings)["strict"]["f1"] == 100
