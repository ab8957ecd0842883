"""Scoring a model on rows of a split, with each pair read by exactly one worker."""

import itertools
from typing import Any

import numpy as np

from a3net.inference.reading import CANDIDATES, Reading, read
from a3net.models.base import Model
from a3net.scoring import Lexicon
from a3net.scoring.metrics import Metric
from pipeline.data.schema import KINDS
from pipeline.data.split import Split
from pipeline.evaluation.abstention import abstains_on_split
from pipeline.evaluation.given_answers import given_answers, prediction_lines
from pipeline.evaluation.prediction_files import json_lines
from pipeline.training.distributed import ProcessGroup


class Evaluator:
    def __init__(
        self,
        split: Split,
        metric: Metric,
        lexicon: Lexicon,
        group: ProcessGroup,
        rows: np.ndarray | None = None,
    ) -> None:
        rows = np.arange(len(split)) if rows is None else rows
        self._metric, self._lexicon, self._group = metric, lexicon, group
        self._labels = split.table.select(["question_id", "passage_id", "answers"]).take(rows)
        self._golds = self._labels["answers"].to_pylist()
        self._positive = split.kinds[rows] == KINDS.index("positive")
        self._expects_abstention = abstains_on_split(metric, split)
        self._places = group.partition(split.passage_lengths[rows])
        self._pairs = split.pairs(rows[self._places])
        self._combines = len(np.unique(split.question_numbers[rows])) < len(rows)

    def read(self, model: Model) -> list[Reading]:
        """Every row's reading, on every worker."""
        own = read(model, self._pairs, CANDIDATES if self._combines else 1)
        parts = self._group.all_gather(dict(zip(self._places.tolist(), own, strict=True)))
        readings = {place: reading for part in parts for place, reading in part.items()}
        return [readings[place] for place in range(len(self._golds))]

    def score(self, model: Model, readings: list[Reading]) -> dict[str, Any]:
        answers = [given_answers(model, reading, self._abstains(model)) for reading in readings]
        return self._metric.scores(self._golds, answers, self._lexicon)

    def score_answerable(self, model: Model, readings: list[Reading]) -> dict[str, Any] | None:
        """The scores on the positive passages alone, if there are both those and others."""
        if self._positive.all() or not self._positive.any():
            return None
        rows = np.flatnonzero(self._positive).tolist()
        answers = [given_answers(model, readings[row], self._abstains(model)) for row in rows]
        return self._metric.scores([self._golds[row] for row in rows], answers, self._lexicon)

    def predictions(self, model: Model, readings: list[Reading]) -> bytes:
        questions, passages = (self._labels[c].to_pylist() for c in ("question_id", "passage_id"))
        lines, abstain = [], self._abstains(model)
        for question, same in itertools.groupby(range(len(readings)), questions.__getitem__):
            rows = list(same)
            own = slice(rows[0], rows[-1] + 1)
            lines += prediction_lines(model, question, passages[own], readings[own], abstain)
        return json_lines(lines)

    def _abstains(self, model: Model) -> bool:
        return self._expects_abstention and model.config.can_abstain
