"""From a model's readings to the lines of a predictions file."""

from collections.abc import Sequence
from typing import Any

from a3net.inference.evidence import final_answers
from a3net.inference.reading import Reading
from a3net.models.base import Model, Span
from pipeline.evaluation.prediction_files import FORMAT


def given_spans(model: Model, reading: Reading, abstain: bool = False) -> list[Span]:
    """The answers that a model gives for a pair: one, or all that a tagger marked, or none."""
    if abstain or model.calibration:
        answers = final_answers(model, [reading], abstain)[:1]
        if model.calibration or not answers:
            return [Span(answer.start, answer.end, answer.score) for answer in answers]
    return reading.spans if model.config.gives_several_answers else reading.spans[:1]


def given_answers(model: Model, reading: Reading, abstain: bool = False) -> list[str]:
    return [reading.passage[s.start : s.end] for s in given_spans(model, reading, abstain)]


def prediction_lines(
    model: Model,
    question_id: str,
    passage_ids: Sequence[str],
    readings: Sequence[Reading],
    abstain: bool = False,
) -> list[dict[str, Any]]:
    """A line for each of one question's passages."""
    shared = {}
    if len(readings) > 1:
        shared["question_answers"] = [a.text for a in final_answers(model, readings, abstain)[:1]]
    return [
        {
            "format": FORMAT,
            "id": passage_id,
            "question_id": question_id,
            "answers": given_answers(model, reading, abstain),
            "spans": [span._asdict() for span in given_spans(model, reading, abstain)],
            **({"presence": reading.presence} if model.config.can_abstain else {}),
            **shared,
        }
        for passage_id, reading in zip(passage_ids, readings, strict=True)
    ]
