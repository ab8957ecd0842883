"""A run that has been asked for: all that a worker needs to train it."""

import math
import time
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from a3net.errors import InputError
from a3net.scoring.metrics import Metric
from pipeline.data.dataset import Dataset
from pipeline.experiment.config import Config
from pipeline.experiment.identity import contents_of, run_id
from pipeline.experiment.runs import RunFolder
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
    # Its plugins and local encoders as the driver found them, so that a worker has the same id.
    contents: dict[str, str] | None = None

    @cached_property
    def id(self) -> str:
        return run_id(self.config, self.seed, self.dataset.id, self.init, self.contents)

    @cached_property
    def metric(self) -> Metric:
        return self.config.train.metric_on(self.dataset)

    @property
    def run(self) -> RunFolder:
        return RunFolder(self.workspace / ("reruns" if self.is_rerun else "runs") / self.id)

    def trial_config(self) -> dict[str, Any]:
        """What sets this task apart from the others of its command, as Ray Tune shows it."""
        settings, contents = self.config.model_dump(mode="json"), contents_of(self.config)
        return {"name": self.name, "seed": self.seed, "settings": settings, "contents": contents}

    def of_trial(self, config: dict[str, Any]) -> Self:
        settings = Config(**config["settings"])
        own = {key: config[key] for key in ("name", "seed", "contents")}
        return replace(self, config=settings, **own)

    def check_contents(self) -> None:
        """On a worker: refuse to store under this id what other files would give."""
        if changed := contents_of(self.config).items() ^ (self.contents or {}).items():
            raise InputError(
                f"The files behind {min(changed)[0]} have changed since the command started, or "
                "differ on this worker's node. Start the command again once they are the same."
            )

    def describe(self) -> None:
        """Write the run's `config.json` unless it has one, as its training starts or resumes."""
        for ending in "stopped", "aborted":
            (self.run.folder / f"{ending}.json").remove()
        if self.run.read("config") is None:
            dataset = self.dataset
            description = {
                "run": self.run.id,
                "name": self.name,
                "seed": self.seed,
                "created": time.time(),
                "data": {"id": dataset.id, "name": dataset.name, "synthetic": dataset.synthetic},
                "init": self.init,
                "metric": self.metric.name,
                "settings": self.config.model_dump(mode="json"),
            }
            self.run.write("config", description)
