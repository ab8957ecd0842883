"""What runs in Ray's processes: one worker of a run, under Ray Tune or Ray Train."""

import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ray.exceptions import RayError

from a3net.errors import InputError
from pipeline.cluster.resources import Placement
from pipeline.experiment.curves import latest_metrics
from pipeline.experiment.task import Task
from pipeline.storage import StorageUnavailable
from pipeline.system_errors import explain

Report = Callable[[dict[str, Any]], None]
_SECONDS_BETWEEN_REPORTS = 2.0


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
