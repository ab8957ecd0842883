"""A run's folder, checked and laid out as MLflow's tags, parameters and metrics."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from a3net.errors import InputError
from a3net.scoring.metrics import METRICS, Metric, MetricName
from pipeline.console import warn
from pipeline.evaluation.tests import score_key, stress_name
from pipeline.experiment.runs import RunFolder, digest
from pipeline.experiment.settings import flatten
from pipeline.storage import is_locked
from pipeline.tracking.record import FORMAT

# Raise this when a record gains something. Every record is then completed on the next sync.
_REVISION = 2
LONGEST_NAME = 200
_LONGEST_TAG = 4000
_RESULT_TAGS = ("code", "hardware", "kernels", "kernel_fallback")
_SPLITS = "validation", "test"


class _Data(BaseModel, strict=True):
    id: str
    name: str
    synthetic: bool


class _Config(BaseModel, strict=True):
    name: str
    seed: int
    created: float
    data: _Data
    init: str | None
    metric: MetricName = "fuzzy"
    settings: dict[str, Any]


class _Rates(BaseModel, strict=True):
    f1: float


class _Scores(BaseModel, strict=True):
    strict: _Rates
    fuzzy: _Rates


class _Result(BaseModel, strict=True):
    code: str
    hardware: str
    epochs: int
    best_epoch: int
    steps: int
    seconds: float
    finished: float
    validation: _Scores
    test: _Scores | None


class _Point(BaseModel, strict=True, extra="allow"):
    epoch: int
    step: int
    loss: float


class _Curves(BaseModel, strict=True):
    points: list[_Point]


class _Condition(BaseModel, strict=True):
    kind: str
    epsilon: float | None
    strict: float
    fuzzy: float


class _Stress(BaseModel, strict=True):
    split: str
    conditions: list[_Condition]


class _FileScores(BaseModel, strict=True):
    mean: dict[str, float]
    worst: dict[str, float] = {}


def _read(run: RunFolder, name: str, schema: type[BaseModel]) -> dict[str, Any] | None:
    content = run.read(name)
    try:
        if content is not None:
            schema.model_validate(content)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        raise InputError(
            f"{run.folder / name}.json is damaged, at {place}: {problem['msg']}. "
            "Restore it, or delete it and run the command again."
        ) from None
    return content


def _outcome_without_result(run: RunFolder, is_left: bool) -> str:
    if run.read("stopped"):
        return "stopped"
    if aborted := run.read("aborted"):
        return "failed" if aborted.get("outcome") == "failed" else "interrupted"
    return "interrupted" if is_left else "running"


@dataclass(frozen=True)
class Snapshot:
    """A run's folder at one moment."""

    run: RunFolder
    config: dict[str, Any]
    result: dict[str, Any] | None
    points: list[dict[str, float]]
    stress: dict[str, Any] | None
    files: dict[str, Any]  # its scores on each file that it was tested on
    outcome: str  # a key of `STATUSES`

    @classmethod
    def take(cls, run: RunFolder) -> Self | None:
        config = _read(run, "config", _Config)
        if config is None:
            return None
        # Before the result, which a worker writes before it lets go. A lock on S3 tells nothing.
        is_left = bool(run.folder.local) and not is_locked(run.folder.lock_file)
        result = _read(run, "result", _Result)  # before the curves, which are then complete
        curves = _read(run, "curves", _Curves) or {"points": []}
        outcome = "finished" if result else _outcome_without_result(run, is_left)
        names = (file.name.rpartition(".") for file in (run.folder / "files").children())
        tests = [f"files/{name}" for name, _, ending in names if ending == "json"]
        files = {test: own for test in tests if (own := _read(run, test, _FileScores))}
        stress = _read(run, "stress", _Stress)
        return cls(run, config, result, curves["points"], stress, files, outcome)

    @property
    def metric(self) -> Metric:
        return METRICS[self.config.get("metric", "fuzzy")]

    @property
    def state(self) -> str:
        """Changes whenever there is something to log."""
        progress = self.config["created"], len(self.points), self.result, self.stress, self.outcome
        return digest([_REVISION, *progress, *self.files.items()])

    @property
    def title(self) -> str:
        return f"{self.config['name'][:LONGEST_NAME]} (seed {self.config['seed']})"

    def identity(self) -> dict[str, str]:
        """The tags that a record is created with, and keeps."""
        config, data = self.config, self.config["data"]
        return {
            "format": str(FORMAT),
            "run": self.run.id,
            "created": repr(config["created"]),
            "name": config["name"][:LONGEST_NAME],
            "seed": str(config["seed"]),
            "data.id": data["id"],
            "data.name": data["name"][:LONGEST_NAME],
            "data.synthetic": json.dumps(data["synthetic"]),
            "init": config["init"] or "",
            "metric": self.metric.name,
            "settings": json.dumps(config["settings"], sort_keys=True),
        }

    def parameters(self) -> dict[str, str]:
        settings = flatten(self.config["settings"]) | {"seed": self.config["seed"]}
        settings["train.metric"] = self.metric.name
        return {key: str(value) for key, value in settings.items() if value != {}}

    def tags(self) -> dict[str, str]:
        result = self.result or {}
        tags = {key: str(result[key])[:_LONGEST_TAG] for key in _RESULT_TAGS if result.get(key)}
        if self.stress:
            conditions = [[c["kind"], c["epsilon"]] for c in self.stress["conditions"]]
            tags |= {"stress.split": self.stress["split"], "stress": json.dumps(conditions)}
        return tags | {
            "points": str(len(self.points)),
            "outcome": self.outcome,
            "state": self.state,
        }

    def curves(self, logged_points: int) -> list[tuple[str, float, int]]:
        """Key, value and step of the points after those logged. A step is an epoch."""
        return [
            (f"curve/{key}", value, int(point["epoch"]))
            for point in self.points[logged_points:]
            for key, value in point.items()
            if key != "epoch" and isinstance(value, int | float)
        ]

    def final_metrics(self) -> dict[str, float]:
        result = self.result or {}
        final = {key.replace(".", "/"): value for key, value in flatten(result).items()}
        for split in filter(result.get, _SPLITS):
            final |= {score_key(split, m.name): m.of(result[split]) for m in self.metric.recorded}
        for own in self.stress["conditions"] if self.stress else ():
            test = stress_name((own["kind"], own["epsilon"]))
            final |= {score_key(test, name): own[name] for name in METRICS if name in own}
        for test, own in self.files.items():
            for case in "mean", "worst":
                scores = own.get(case, {}).items()
                final |= {score_key(test, name, case == "worst"): x for name, x in scores}
        return {
            key: value
            for key, value in final.items()
            if isinstance(value, int | float) and key not in ("format", "finished")
        }

    def artifacts(self) -> dict[str, bytes]:
        """By path. The model is left to `log-model`."""
        names = [f"{name}.json" for name in ("config", "curves", "result", "stress", *self.files)]
        files = {}
        for name in (*names, *(f"predictions/{split}.jsonl" for split in _SPLITS)):
            with suppress(FileNotFoundError):
                files[name] = (self.run.folder / name).read_bytes()
        return files


def snapshot_or_warn(run: RunFolder) -> Snapshot | None:
    """One damaged folder must not hide the others. Stray files and folders are no runs."""
    if not re.fullmatch(r"[0-9a-f]+", run.id):
        return None
    try:
        return Snapshot.take(run)
    except InputError as error:
        warn(f"Run {run.id} was not copied to MLflow. {error}")
        return None
