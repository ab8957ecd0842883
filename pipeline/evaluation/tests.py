"""A run is scored on a test: a split, a file or a stress condition. Each keeps its predictions."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from a3net.errors import InputError
from a3net.scoring.metrics import METRICS, Answers, Metric
from pipeline.data.dataset import Dataset
from pipeline.evaluation.gold import Gold
from pipeline.evaluation.prediction_files import FORMAT, json_lines
from pipeline.experiment.runs import RunFolder

Condition = tuple[str, float | None]  # of stress: its kind and ε

EPSILONS = (1e-4, 1e-3, 1e-2, 3e-2, 1e-1)
CONDITIONS = {
    "clean": "Unchanged",
    "adversarial": "Adversarial perturbation",
    "pgd": "Multi-step attack (PGD)",
    "noise": "Random noise",
    "homophone": "Homophone typos",
    "typo": "Keyboard typos",
    "traditional": "Traditional characters",
    "distractor": "Distracting sentence",
}


@dataclass(frozen=True, eq=False)
class Test:
    __test__ = False  # for pytest

    name: str  # of a run's predictions for it
    label: str
    gold: Gold
    details: dict[str, Any] = field(default_factory=dict)  # tell it from others in CSV and JSON
    worst_case: bool = False  # only each question's worst variant counts

    @classmethod
    def of_split(cls, dataset: Dataset, split: str) -> Self:
        return cls(split, split, Gold.of_split(dataset, split), {"split": split})

    @classmethod
    def of_stress(cls, positives: Gold, condition: Condition) -> Self:
        kind, epsilon = condition
        label = CONDITIONS.get(kind, kind) + ("" if epsilon is None else f", ε = {epsilon:g}")
        details = {"condition": kind, "epsilon": epsilon}
        return cls(stress_name(condition), label, positives, details)

    def key(self, metric: Metric) -> str:
        """Its score's name in MLflow."""
        return score_key(self.name, metric.name, self.worst_case)

    def keep(self, run: RunFolder, answers: Answers) -> None:
        pairs = zip(self.gold.ids, answers, strict=True)
        lines = ({"format": FORMAT, "id": id, "answers": own} for id, own in pairs)
        run.predictions(self.name).write_bytes(json_lines(lines))

    def predictions(self, run: RunFolder) -> list[dict[str, Any]]:
        """The run's line for each pair."""
        lines = map(json.loads, run.predictions(self.name).read_bytes().splitlines())
        by_id = {line["id"]: line for line in lines}
        return [by_id[id] for id in self.gold.ids]

    def answers(self, run: RunFolder) -> Answers:
        try:
            return [line["answers"] for line in self.predictions(run)]
        except (ValueError, KeyError, TypeError):
            raise InputError(
                f"{run.predictions(self.name)} is damaged, or its answers are for another test."
            ) from None

    def counted_pairs(self, metric: Metric, answers: Answers) -> Sequence[int]:
        if self.worst_case:
            return self.gold.worst_variants(metric.family[-1], answers)
        return range(len(answers))

    def values(self, metric: Metric, answers: Answers) -> np.ndarray:
        """A value for each question. Their mean is the score."""
        return metric.values(*self._counted(metric, answers))

    def scores(self, metric: Metric, answers: Answers) -> dict[str, float]:
        """In percent."""
        return {m.name: m.total(*self._counted(m, answers)[:2]) for m in metric.recorded}

    def _counted(self, metric: Metric, answers: Answers) -> tuple[np.ndarray, Answers, np.ndarray]:
        credits, numbers = self.gold.credits(metric, answers), self.gold.question_numbers
        if not self.worst_case:
            return credits, answers, numbers
        worst = list(self.counted_pairs(metric, answers))
        return credits[worst], [answers[pair] for pair in worst], numbers[worst]


def final_split(dataset: Dataset) -> str:
    """The split whose scores are reported."""
    return "test" if "test" in dataset.splits else "validation"


def run_metric(run: RunFolder) -> Metric:
    """The one that chose the run's best epoch."""
    return METRICS[(run.read("config") or {}).get("metric", "fuzzy")]


def score_key(test: str, metric: str, worst_case: bool = False) -> str:
    return f"{test}/{'worst/' * worst_case}{metric}" if "/" in test else f"{test}_{metric}"


def stress_name(condition: Condition) -> str:
    kind, epsilon = condition
    size = "" if epsilon is None else f"/{epsilon:g}".replace("+", "")  # MLflow refuses a plus
    return f"stress/{kind}{size}"


def stress_scores(
    positives: Gold, metric: Metric, answers: Mapping[Condition, Answers]
) -> dict[str, Any]:
    """What `stress` prints, and a run's `stress.json` holds."""
    conditions = [
        {"kind": kind, "epsilon": e, **Test.of_stress(positives, (kind, e)).scores(metric, own)}
        for (kind, e), own in answers.items()
    ]
    found = {"pairs": len(positives.pairs), "comparable": positives.lexicon.official}
    return found | {"metric": metric.name, "conditions": conditions}


def keep_stress(
    run: RunFolder, split: str, positives: Gold, answers: Mapping[Condition, Answers]
) -> None:
    for condition, own in answers.items():
        Test.of_stress(positives, condition).keep(run, own)
    run.write("stress", {"split": split, **stress_scores(positives, run_metric(run), answers)})
