"""One real training epoch: its time, its share in steps, and its peak memory.

python -m benchmarks.epoch WORKSPACE [--preset paper] [--set KEY=VALUE]...

The epoch is `Trainer`'s own, with its batch building and timed checkpoints, and without evaluation.
Nothing is written to WORKSPACE. Run each in a process of its own, or the peak memory is shared.
"""

import argparse
import json
import resource
import sys
import tempfile
import time
from collections.abc import Sequence
from typing import Any

import torch

from pipeline.data.dataset import open_dataset
from pipeline.experiment.presets import load_recipe
from pipeline.experiment.task import Task
from pipeline.launch.options import Launch
from pipeline.storage import Location
from pipeline.training.device import describe_device, prepare_device
from pipeline.training.distributed import ProcessGroup
from pipeline.training.step import TrainStep
from pipeline.training.trainer import Trainer


def measure(workspace: str, preset: str = "paper", settings: Sequence[str] = ()) -> dict[str, Any]:
    device = prepare_device("cpu", torch.get_num_threads())
    dataset, config = open_dataset(Location(workspace)), load_recipe(preset, settings).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        task = Task(Location(scratch), dataset, config, 0, preset, None, Launch.checkpoint_seconds)
        trainer = Trainer(task, device)
        train_step, in_steps = trainer.train_step, []
        train_step(
            *next(trainer.sampler.batches(0, train_step.model, ProcessGroup())), 0
        )  # warm-up

        class TimedStep(TrainStep):
            def __call__(self, *arguments: Any) -> torch.Tensor:
                began = time.perf_counter()
                loss = super().__call__(*arguments)
                in_steps.append(time.perf_counter() - began)
                return loss

        train_step.__class__ = TimedStep
        began = time.perf_counter()
        trainer.train_epoch()
        seconds = time.perf_counter() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "hardware": describe_device(device),
        "examples": trainer.sampler.per_epoch,
        "seconds": seconds,
        "share_in_steps": sum(in_steps) / seconds,
        "peak_memory_mb": peak / (1e6 if sys.platform == "darwin" else 1e3),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("workspace")
    parser.add_argument("--preset", default="paper")
    parser.add_argument("--set", dest="settings", action="append", default=[], metavar="KEY=VALUE")
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))


if __name__ == "__main__":
    main()
