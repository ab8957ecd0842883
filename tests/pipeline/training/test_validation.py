from a3net.inference.model import Span
from a3net.inference.reading import Reading
from a3net.scoring.metrics import METRICS
from pipeline.training.distributed import ProcessGroup
from pipeline.training.validation import Evaluator
from tests.tiny import tiny_model


def test_negatives_do_not_lower_the_score_of_the_answerable_passages(sample_dataset):
    split, model = sample_dataset.split("train"), tiny_model()
    golds = [answers[0] for answers in split.table["answers"].to_pylist()]
    texts = [gold if found else "错" for gold, found in zip(golds, split.has_answer, strict=True)]
    readings = [Reading(text, [Span(0, len(text), 1.0)], 1.0) for text in texts]
    evaluator = Evaluator(split, METRICS["fuzzy"], sample_dataset.lexicon(), ProcessGroup())
    assert evaluator.score(model, readings)["strict"]["f1"] < 80
    assert evaluator.score_answerable(model, readings)["strict"]["f1"] == 100
