"""One run's workers, as a Ray Train job."""

import tempfile
from typing import Any

from ray.train import FailureConfig, RunConfig, ScalingConfig
from ray.train.torch import TorchTrainer

from pipeline.cluster.rendezvous import torch_config
from pipeline.cluster.resources import Placement
from pipeline.experiment.task import Task
from pipeline.launch.board import RESTARTS, Status
from pipeline.launch.worker import exclusively, work


def fit_on_ray_train(task: Task, workers: int, placement: Placement, board: Any) -> None:
    # Restarted workers resume from the run's own checkpoint, so Ray's storage holds nothing.
    with exclusively(task.run), tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        if not task.run.done:
            TorchTrainer(
                lambda: work(task, placement, board),
                torch_config=torch_config(placement.device),
                scaling_config=ScalingConfig(
                    num_workers=workers,
                    use_gpu=placement.device == "cuda",
                    resources_per_worker=placement.resources,
                ),
                run_config=RunConfig(
                    name=task.run.id,
                    storage_path=scratch,
                    failure_config=FailureConfig(max_failures=RESTARTS),
                ),
            ).fit()
    board.post.remote(task.run.id, Status(done=task.run.done))
