"""Two one-core workers against one, on Ray Train.

python -m benchmarks.workers WORKSPACE [--rounds 21]

One Ray Train job with two workers alternates: rank 0 takes some steps alone while rank 1 sleeps,
then both take the same steps together. Batch building and the exchange of gradients are included.
"""

import argparse
import json
import statistics
import tempfile
import time
from itertools import islice
from typing import Any

from pipeline.cluster.session import ray_session
from pipeline.data.dataset import open_dataset
from pipeline.experiment.presets import load_recipe
from pipeline.experiment.task import Task
from pipeline.storage import Location

ROUNDS = 21
STEPS = 4  # in each round


def measure(workspace: str, rounds: int = ROUNDS) -> dict[str, Any]:
    dataset, config = open_dataset(Location(workspace)), load_recipe("paper").resolve()
    with tempfile.TemporaryDirectory() as scratch, ray_session(Location(scratch)):
        from ray.train import RunConfig, ScalingConfig

        from pipeline.cluster.rendezvous import torch_config
        from pipeline.launch.ray_train import QuietTorchTrainer

        task = Task(Location(scratch), dataset, config, 0, "paper")
        QuietTorchTrainer(
            lambda: _alternate(task, rounds),
            torch_config=torch_config("cpu"),
            scaling_config=ScalingConfig(num_workers=2),
            run_config=RunConfig(storage_path=scratch),
        ).fit()
        one, two = json.loads((task.workspace / "seconds.json").read_bytes())
    return {
        "seconds_a_step": {"one": statistics.median(one), "two": statistics.median(two)},
        "speedup": statistics.median(a / b for a, b in zip(one, two, strict=True)),
    }


def _alternate(task: Task, rounds: int) -> None:
    from pipeline.training.device import prepare_device
    from pipeline.training.distributed import ProcessGroup
    from pipeline.training.trainer import Trainer

    group = ProcessGroup.current()
    trainer = Trainer(task, prepare_device("cpu", 1), group)
    train_step = trainer.train_step

    def timed(working: ProcessGroup, first: int) -> float:
        train_step.group = working
        group.all_gather(None)  # start together
        began = time.perf_counter()
        if working.size > 1 or group.is_rank_zero:
            for batch in islice(trainer.sampler.batches(first, train_step.model, working), STEPS):
                train_step(*batch, first)
        return (time.perf_counter() - began) / STEPS

    timed(group, 0)  # loads kernels
    turns = [(timed(ProcessGroup(), n * STEPS), timed(group, n * STEPS)) for n in range(rounds)]
    if group.is_rank_zero:
        (task.workspace / "seconds.json").write_json(list(zip(*turns, strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("workspace")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))


if __name__ == "__main__":
    main()
