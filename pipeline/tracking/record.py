"""A run as MLflow holds it. docs/report.md lists the keys."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from a3net.errors import check_format
from a3net.scoring.metrics import METRICS, Metric
from pipeline.evaluation.tests import Condition

if TYPE_CHECKING:
    from mlflow.entities import Run

FORMAT = 1
# MLflow's status for each outcome of a run.
STATUSES = {
    "running": "RUNNING",
    "finished": "FINISHED",
    "failed": "FAILED",
    "stopped": "KILLED",  # early, by a search
    "interrupted": "KILLED",
}


@dataclass(frozen=True)
class TrackedRun:
    """A run as MLflow holds it."""

    key: str  # MLflow's own id
    status: str
    start: int  # in milliseconds, as is the end
    end: int | None
    tags: dict[str, str]
    metrics: dict[str, float]  # the last value of each

    def __post_init__(self) -> None:
        check_format(int(self.tags["format"]), FORMAT, f"MLflow's run {self.key}")

    @classmethod
    def of(cls, run: "Run") -> Self:
        info, data = run.info, run.data
        return cls(
            info.run_id, info.status, info.start_time, info.end_time, data.tags, data.metrics
        )

    @property
    def done(self) -> bool:
        return self.status == "FINISHED"

    @property
    def stopped(self) -> bool:
        """Early, by a search."""
        return self.status == "KILLED" and self.tags.get("outcome") != "interrupted"

    @property
    def id(self) -> str:
        return self.tags["run"]

    @property
    def name(self) -> str:
        return self.tags["name"]

    @property
    def seed(self) -> int:
        return int(self.tags["seed"])

    @property
    def created(self) -> float:
        return float(self.tags["created"])

    @property
    def synthetic(self) -> bool:
        return json.loads(self.tags["data.synthetic"])

    @property
    def epochs(self) -> int:
        return int(self.tags.get("points", 0))

    @property
    def metric(self) -> Metric:
        return METRICS[self.tags.get("metric", "fuzzy")]

    def scores(self, split: str) -> dict[str, float]:
        """By the name of each metric of its family. Empty if it has none on that split."""
        keys = {metric.name: f"{split}_{metric.name}" for metric in self.metric.family}
        return {name: self.metrics[key] for name, key in keys.items() if key in self.metrics}

    def f1(self, split: str, kind: str) -> float | None:
        return self.metrics.get(f"{split}/{kind}/f1")

    @property
    def stress_conditions(self) -> list[Condition]:
        return [(kind, epsilon) for kind, epsilon in json.loads(self.tags.get("stress", "[]"))]
