"""A run that has been asked for: all that a worker needs to train it."""

import math
import time
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from pipeline.data.dataset import Dataset
from pipeline.experiment.config import Config
from pipeline.experiment.runs import Run, run_id
from pipeline.storage import Location


@dataclass(frozen=True)
class Task:
    workspace: Location
    dataset: Dataset
    config: Config
    seed: int
    name: str  # for people: a preset's or a row's
    init: str | None = None  # a hash of the model to fine-tune
    checkpoint_seconds: float = math.inf  # between those within an epoch
    is_rerun: bool = False  # it trains apart from the result that it will replace

    @cached_property
    def id(self) -> str:
        return run_id(self.config, self.seed, self.dataset.id, self.init)

    @property
    def run(self) -> Run:
        return Run(self.workspace / ("reruns" if self.is_rerun else "runs") / self.id)

    def trial_config(self) -> dict[str, Any]:
        """What sets this task apart from the others of its command, as Ray Tune shows it."""
        settings = self.config.model_dump(mode="json")
        return {"name": self.name, "seed": self.seed, "settings": settings}

    def of_trial(self, config: dict[str, Any]) -> Self:
        settings = Config(**config["settings"])
        return replace(self, name=config["name"], seed=config["seed"], config=settings)

    def describe(self) -> None:
        """Write the run's `config.json` unless it has one, as its training starts or resumes."""
        (self.run.folder / "stopped.json").remove()
        if self.run.read("config") is None:
            dataset = self.dataset
            description = {
                "run": self.run.id,
                "name": self.name,
                "seed": self.seed,
                "created": time.time(),
                "data": {"id": dataset.id, "name": dataset.name, "synthetic": dataset.synthetic},
                "init": self.init,
                "settings": self.config.model_dump(mode="json"),
            }
            self.run.write("config", description)
