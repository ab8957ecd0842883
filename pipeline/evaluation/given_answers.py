"""From a model's readings to the lines of a predictions file."""

from collections.abc import Sequence
from typing import Any

from a3net.inference.evidence import final_answers
from a3net.inference.model import Span
from a3net.inference.reading import Reading
from a3net.models.base import Model
from pipeline.evaluation.prediction_files import FORMAT


def given_spans(model: Model, reading: Reading, abstain: bool = False) -> list[Span]:
    """The answers that a model gives for a pair: one, or all that a tagger marked, or none."""
    if abstain or model.calibration:
        answers = final_answers(model, [reading], abstain)[:1]
        if model.calibration or not answers:
            return [Span(answer.start, answer.end, answer.score) for answer in answers]
    return reading.spans if model.config.gives_several_answers else reading.spans[:1]


def given_answers(model: Model, reading: Reading, abstain: bool = False) -> list[str]:
    return _texts(reading, given_spans(model, reading, abstain))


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
    lines = []
    for passage_id, reading in zip(passage_ids, readings, strict=True):
        spans = given_spans(model, reading, abstain)
        lines.append(
            {
                "format": FORMAT,
                "id": passage_id,
                "question_id": question_id,
                "answers": _texts(reading, spans),
                "spans": [span._asdict() for span in spans],
                **({"presence": reading.presence} if model.config.can_abstain else {}),
                **shared,
            }
        )
    return lines


def _texts(reading: Reading, spans: Sequence[Span]) -> list[str]:
    return [reading.passage[span.start : span.end] for span in spans]
