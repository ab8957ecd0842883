"""A run that has been asked for: all that a worker needs to train it."""

import math
import time
from dataclasses import dataclass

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

    @property
    def run(self) -> Run:
        return Run.at(self.workspace, run_id(self.config, self.seed, self.dataset.id, self.init))

    def describe(self) -> None:
        """Write the run's `config.json`, unless it has one."""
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
