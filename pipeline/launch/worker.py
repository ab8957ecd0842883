"""What runs in Ray's processes: a trial, and each of its workers."""

import os
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ray import tune
from ray.exceptions import RayError

from a3net.errors import InputError
from pipeline.cluster.resources import Placement
from pipeline.experiment import reruns
from pipeline.experiment.curves import latest_metrics, read_curve
from pipeline.experiment.task import Task
from pipeline.launch.driver import Launch
from pipeline.storage import StorageUnavailable
from pipeline.system_errors import explain

Report = Callable[[dict[str, Any]], None]
_SECONDS_BETWEEN_REPORTS = 2.0
_ENVIRONMENT = {
    "TUNE_FUNCTION_THREAD_TIMEOUT_S": "60",  # for a stopped trial to make way for the next
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.25",  # `ray.train.report` waits for the next check
}


def run_trial(config: dict, template: Task, launch: Launch, placement: Placement) -> dict[str, Any]:
    os.environ.update(_ENVIRONMENT)
    task = template.of_trial(config)
    busy = f"Another command is training run {task.id}."
    with reporting_errors(tune.report), task.run.folder.lock_or_wait(busy):
        task = reruns.redirected(task, launch.rerun)
        if not task.run.done:
            task.check_contents()
            task.describe()
            if launch.workers == 1:  # Ray Train takes many seconds to start, and adds nothing here
                train(task, placement, tune.report, tune.report)
            else:
                from pipeline.launch.ray_train import train_on_workers

                train_on_workers(task, launch.workers, placement)
        curve = read_curve(task.run)
        reruns.replace_old_result(task)
    return {"finished": True, **latest_metrics(curve, task.metric)}


def train(task: Task, placement: Placement, report_epoch: Report, report: Report) -> None:
    """Be one worker of a run. All ranks call `report_epoch` together, and `report` alone."""
    # Only workers pay for importing torch.
    from pipeline.training.device import prepare_device
    from pipeline.training.distributed import ProcessGroup
    from pipeline.training.trainer import Trainer

    def metrics() -> dict[str, Any]:
        step, total = trainer.progress.step, trainer.train_step.total_steps
        latest = latest_metrics(trainer.progress.curve, task.metric)
        return {"step": step, "total_steps": total, **latest}

    reported_at = time.monotonic()

    def on_progress(*_: object) -> None:
        nonlocal reported_at
        if time.monotonic() - reported_at >= _SECONDS_BETWEEN_REPORTS:
            report(metrics())
            reported_at = time.monotonic()

    device, group = prepare_device(placement.device, placement.cpus), ProcessGroup.current()
    trainer = Trainer(task, device, group, on_progress, lambda point: report_epoch(metrics()))
    report(metrics())
    try:
        trainer.fit()
    except Exception:
        report(metrics())  # an error that comes back at the same step is final
        raise


@contextmanager
def reporting_errors(report: Report) -> Iterator[None]:
    """An error that is not reported counts as a lost worker."""
    try:
        yield
    except (RayError, StorageUnavailable):
        raise
    except Exception as error:
        cause = explain(error) or (str(error) if isinstance(error, InputError) else None)
        report({"error": cause or traceback.format_exc(), "is_users": bool(cause)})
        raise
