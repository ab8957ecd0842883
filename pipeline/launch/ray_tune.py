"""Runs as the trials of a Ray Tune experiment, which restarts those that are lost."""

import os
import tempfile
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray
from ray import tune
from ray.tune.execution.tune_controller import TuneController
from ray.tune.experiment import Trial
from ray.tune.schedulers import TrialScheduler
from ray.tune.search import Searcher

from pipeline.cluster.private import environment
from pipeline.cluster.resources import Placement, plan
from pipeline.console import say
from pipeline.experiment import reruns
from pipeline.experiment.curves import latest_metrics, read_curve
from pipeline.experiment.task import Task
from pipeline.launch.display import Display, title
from pipeline.launch.options import Failure, Launch
from pipeline.launch.worker import reporting_errors, train
from pipeline.system_errors import explain
from pipeline.tracking import Tracker

_RESTARTS = 25  # Lost workers and nodes are not a run's fault, so it gets many.
_ENVIRONMENT = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # Tune would take Ctrl-C for a normal end
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",  # there is no score before the first epoch
    "TUNE_WARN_INSUFFICENT_RESOURCE_THRESHOLD_S": "inf",
}
_TRIAL_ENVIRONMENT = {
    "TUNE_FUNCTION_THREAD_TIMEOUT_S": "60",  # for a stopped trial to make way for the next
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.25",  # `ray.train.report` waits for the next check
}


def run_trials(
    configs: list[dict[str, Any]] | Searcher,
    template: Task,
    count: int,
    launch: Launch,
    tracker: Tracker,
    init: dict[str, bytes] | None = None,
    scheduler: TrialScheduler | None = None,
) -> dict[str, Failure]:
    """Train `template` with each of `count` trial configs. Returns the failures, by run id."""
    placement = plan(launch.device, launch.workers, count, launch.trials_per_gpu)
    # Tune does not count the workers of a nested Train job. So its trial takes no core from them,
    # and `placement.concurrent` keeps more trials from starting than can all get theirs.
    beside_the_driver = {f"node:{ray.util.get_node_ip_address()}": 0.001}
    resources = placement.resources if launch.workers == 1 else beside_the_driver
    trial = tune.with_parameters(
        _run_trial, template=template, launch=launch, placement=placement, init=init or {}
    )
    display, restarts = Display(template, count, tracker), _Restarts(template)
    searcher = configs if isinstance(configs, Searcher) else None
    # A restarted trial resumes from its run's checkpoint, so Tune's storage holds nothing.
    scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    try:
        with environment(_ENVIRONMENT), display.bars, scratch, _ending_trials_on_ctrl_c():
            tune.Tuner(
                tune.with_resources(trial, tune.PlacementGroupFactory([resources])),
                param_space=tune.grid_search(configs) if isinstance(configs, list) else None,
                tune_config=tune.TuneConfig(
                    search_alg=searcher,
                    scheduler=scheduler,
                    num_samples=count if searcher else 1,
                    max_concurrent_trials=placement.concurrent,
                    reuse_actors=True,
                    trial_name_creator=title,
                    trial_dirname_creator=lambda trial: trial.trial_id,
                ),
                run_config=tune.RunConfig(
                    storage_path=scratch.name,
                    verbose=0,
                    progress_reporter=tune.CLIReporter(),  # silent, unlike the one for notebooks
                    callbacks=[display, restarts],
                    failure_config=tune.FailureConfig(max_failures=_RESTARTS),
                ),
            ).fit()
    finally:
        display.interrupt()
    reruns.abandon(template.workspace, restarts.failures)
    return restarts.failures


def _ending_trials_on_ctrl_c() -> AbstractContextManager:
    """Tune would leave them running, with their cores and locks, in the caller's own Ray."""
    step = TuneController.step

    def guarded(controller: TuneController) -> None:
        try:
            step(controller)
        except KeyboardInterrupt:
            controller._actor_manager.cleanup()
            raise

    return patch.object(TuneController, "step", guarded)


def _run_trial(
    config: dict, template: Task, launch: Launch, placement: Placement, init: dict[str, bytes]
) -> dict[str, Any]:
    """Runs in the trial's own process."""
    os.environ.update(_TRIAL_ENVIRONMENT)
    task = replace(template.of_trial(config), checkpoint_seconds=launch.checkpoint_seconds)
    busy = f"Another command is training run {task.id}."
    with reporting_errors(tune.report), task.run.folder.lock_or_wait(busy):
        task = reruns.redirected(task, launch.rerun)
        if not task.run.done:
            task.check_contents()
            task.describe()
            for name, content in init.items():
                (task.run.initial_model / name).write_bytes(content)
            if launch.workers == 1:  # Ray Train takes many seconds to start, and adds nothing here
                train(task, placement, tune.report, tune.report)
            else:
                from pipeline.launch.ray_train import train_on_workers

                train_on_workers(task, launch.workers, placement)
        curve = read_curve(task.run)
        reruns.replace_old_result(task)
    return {"finished": True, **latest_metrics(curve, task.metric)}


class _Restarts(tune.Callback):
    """Reports each restart, and denies it to a user's mistake and to an error that comes back."""

    def __init__(self, template: Task) -> None:
        self._template = template
        self._errors: dict[Trial, Failure] = {}  # reported since the trial last started
        self._failed_at: set[tuple[Trial, int]] = set()
        self.failures: dict[str, Failure] = {}

    def on_trial_result(self, *, trial: Trial, result: dict, **_: Any) -> None:
        if "error" in result and (result["is_users"] or trial not in self._errors):
            self._errors[trial] = Failure(result["error"], result["is_users"])
            place = trial, trial.last_result.get("step", 0)
            if result["is_users"] or place in self._failed_at:
                trial.max_failures = 0
            self._failed_at.add(place)

    def on_trial_recover(self, *, trial: Trial, **_: Any) -> None:
        event = "lost a worker, its node or its storage"
        if error := self._errors.pop(trial, None):
            event = f"failed ({error.message.splitlines()[-1]})"
        elif self._seen_by_ray(trial).is_users:  # such as a worker killed for its memory
            trial.max_failures = 0
        say(f"{title(trial)} {event}. Restarting it from its last checkpoint.")

    def on_trial_error(self, *, trial: Trial, **_: Any) -> None:
        id = self._template.of_trial(trial.config).id
        self.failures[id] = self._errors.get(trial) or self._seen_by_ray(trial)

    def _seen_by_ray(self, trial: Trial) -> Failure:
        latest = Path(trial.error_file).read_text(errors="replace").rpartition("Failure # ")[2]
        cause = explain(RuntimeError(latest))
        return Failure(cause or f"Failure {latest}", is_users=bool(cause))
