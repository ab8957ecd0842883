"""A run as MLflow holds it. docs/report.md lists the keys."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from a3net.errors import check_format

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


def stress_key(condition: str, epsilon: float | None, kind: str) -> str:
    size = "" if epsilon is None else f"{epsilon:g}/".replace("+", "")  # MLflow refuses a plus
    return f"stress/{condition}/{size}{kind}"


@dataclass(frozen=True)
class Record:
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

    def f1(self, split: str, kind: str) -> float | None:
        return self.metrics.get(f"{split}/{kind}/f1")

    def stress(self, kind: str) -> dict[tuple[str, float | None], float]:
        """F1 by condition and ε."""
        return {
            (condition, epsilon): self.metrics[stress_key(condition, epsilon, kind)]
            for condition, epsilon in json.loads(self.tags.get("stress", "[]"))
        }
