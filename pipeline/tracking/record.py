"""How a run's folder is laid out in MLflow, in both directions. docs/report.md lists the keys."""

import json
from dataclasses import dataclass
from typing import Any, Self

from a3net.errors import check_format
from pipeline.experiment.runs import Run, digest
from pipeline.experiment.settings import flatten

FORMAT = 1

_LONGEST_NAME = 200


@dataclass(frozen=True)
class Snapshot:
    """A run's folder at one moment."""

    id: str
    config: dict[str, Any]
    result: dict[str, Any] | None
    points: list[dict[str, float]]
    stress: dict[str, Any] | None

    @classmethod
    def take(cls, run: Run) -> Self | None:
        config = run.read("config")
        if config is None:
            return None
        result = run.read("result")  # before the curves, which are complete once it exists
        curves = run.read("curves") or {"points": []}
        return cls(run.id, config, result, curves["points"], run.read("stress"))

    @property
    def state(self) -> str:
        """Changes whenever there is something to log."""
        return digest([self.config["created"], len(self.points), self.result, self.stress])

    @property
    def title(self) -> str:
        return f"{self.config['name'][:_LONGEST_NAME]} (seed {self.config['seed']})"

    def identity(self) -> dict[str, str]:
        """The tags that a record is created with, and keeps."""
        config, data = self.config, self.config["data"]
        return {
            "format": str(FORMAT),
            "run": self.id,
            "created": repr(config["created"]),
            "name": config["name"][:_LONGEST_NAME],
            "seed": str(config["seed"]),
            "data.id": data["id"],
            "data.name": data["name"][:_LONGEST_NAME],
            "data.synthetic": json.dumps(data["synthetic"]),
            "init": config["init"] or "",
            "settings": json.dumps(config["settings"], sort_keys=True),
        }

    def parameters(self) -> dict[str, str]:
        settings = flatten(self.config["settings"]) | {"seed": self.config["seed"]}
        return {key: str(value) for key, value in settings.items() if value != {}}

    def tags(self) -> dict[str, str]:
        tags = {key: self.result[key] for key in ("code", "hardware") if self.result}
        if self.stress:
            conditions = [[c["kind"], c["epsilon"]] for c in self.stress["conditions"]]
            tags |= {"stress.split": self.stress["split"], "stress": json.dumps(conditions)}
        return tags | {"points": str(len(self.points)), "state": self.state}

    def metrics(self, logged_points: int) -> list[tuple[str, float, int]]:
        """Key, value and step. A curve's step is its epoch."""
        final = {key.replace(".", "/"): value for key, value in flatten(self.result or {}).items()}
        for condition in self.stress["conditions"] if self.stress else ():
            for kind in ("strict", "fuzzy"):
                final[stress_key(condition["kind"], condition["epsilon"], kind)] = condition[kind]
        return [
            (f"curve/{key}", value, int(point["epoch"]))
            for point in self.points[logged_points:]
            for key, value in point.items()
            if key != "epoch"
        ] + [
            (key, value, 0)
            for key, value in final.items()
            if isinstance(value, int | float) and key not in ("format", "finished")
        ]


def stress_key(condition: str, epsilon: float | None, kind: str) -> str:
    size = "" if epsilon is None else f"{epsilon:g}/".replace("+", "")  # MLflow refuses a plus
    return f"stress/{condition}/{size}{kind}"


@dataclass(frozen=True)
class Record:
    """A run as MLflow holds it."""

    key: str  # MLflow's own id
    done: bool
    tags: dict[str, str]
    metrics: dict[str, float]  # the last value of each

    def __post_init__(self) -> None:
        check_format(int(self.tags["format"]), FORMAT, f"MLflow's run {self.key}")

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
