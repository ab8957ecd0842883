"""A trial with several workers, as a Ray Train job."""

import logging
import os
import threading
from contextlib import suppress
from typing import Any
from unittest.mock import patch

import ray.train
from ray import tune
from ray.actor import ActorClass
from ray.exceptions import RayActorError, RayError
from ray.train.v2.api.config import LoggingConfig, RunConfig, ScalingConfig
from ray.train.v2.torch.torch_trainer import TorchTrainer
from ray.util.queue import Queue

from pipeline.cluster.private import private_folder
from pipeline.cluster.ray_defaults import log_level
from pipeline.cluster.rendezvous import torch_config
from pipeline.cluster.resources import Placement
from pipeline.experiment.task import Task
from pipeline.launch.worker import reporting_errors, train


class QuietTorchTrainer(TorchTrainer):
    """Ray's trainer, without the two crashes that it would print beside a sound run."""

    def _create_default_callbacks(self) -> list[Any]:
        """A private Ray has no dashboard, without which this callback's actor only crashes."""
        needless = "PlacementGroupCleanerCallback" if private_folder() else None
        return [c for c in super()._create_default_callbacks() if type(c).__name__ != needless]

    def _initialize_and_run_controller(self, **options: Any) -> Any:
        """Kill the controller once its result, or its error, has arrived.

        Ray would let it go out of scope. Its process then tears itself down, and can fail one of
        glibc's assertions on a mutex as it does. A killed actor exits without that teardown.
        """
        create, controllers = ActorClass.remote, list[Any]()

        def create_and_hold(actor_class: Any, *arguments: Any, **keywords: Any) -> Any:
            controllers.append(create(actor_class, *arguments, **keywords))
            return controllers[-1]

        try:
            with patch.object(ActorClass, "remote", create_and_hold):
                return super()._initialize_and_run_controller(**options)
        finally:
            for controller in controllers:
                ray.kill(controller)
                # The kill is asynchronous, and dropping the handle first could overtake it.
                with suppress(RayActorError):
                    while True:
                        ray.get(controller.__ray_ready__.remote())


def train_on_workers(task: Task, workers: int, placement: Placement) -> None:
    """If a worker fails, so does the trial, and Tune decides whether to restart it."""
    reports = Queue(actor_options={"num_cpus": 0})

    class ToTune(ray.train.UserCallback):
        # Ray's own TuneReportCallback can deadlock a trial that ends with a report still queued.
        def after_report(self, run_context: Any, metrics: list[dict], checkpoint: Any) -> None:
            reports.put(metrics[0])

    def work() -> None:
        # All ranks must call `ray.train.report` together, so one rank's own news goes round it.
        with reporting_errors(reports.put):
            train(task, placement, ray.train.report, reports.put)

    def fit() -> None:
        try:
            trainer.fit()
        except Exception as error:
            reports.put(str(error))
        reports.put(None)

    trainer = QuietTorchTrainer(
        work,
        torch_config=torch_config(placement.device),
        scaling_config=ScalingConfig(
            num_workers=workers,
            use_gpu=placement.device == "cuda",
            resources_per_worker=placement.resources,
        ),
        run_config=RunConfig(
            name=task.id,
            storage_path=os.getcwd(),  # the trial's temporary folder; no checkpoint goes there
            callbacks=[ToTune()],
            logging_config=LoggingConfig(logging.getLevelName(log_level())),
        ),
    )
    threading.Thread(target=fit, daemon=True).start()
    for report in iter(reports.get, None):
        if isinstance(report, str):
            raise RayError(report)
        tune.report(report)
