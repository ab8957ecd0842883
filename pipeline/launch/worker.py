"""What runs in a worker process."""

import traceback
from contextlib import AbstractContextManager
from typing import Any

import ray

from a3net.errors import InputError
from pipeline.cluster.resources import Placement
from pipeline.experiment.runs import Run
from pipeline.experiment.task import Task
from pipeline.launch.board import Failure, Status


def work(task: Task, placement: Placement, board: Any) -> None:
    """Be one worker of a run. Raises if Ray should start the run's workers again."""
    # Only workers pay for importing torch.
    from pipeline.training.checkpoint import Progress
    from pipeline.training.device import prepare_device
    from pipeline.training.distributed import ProcessGroup
    from pipeline.training.trainer import Trainer

    run, group = task.run.id, ProcessGroup.current()
    if run in ray.get(board.failures.remote()):
        return

    def on_progress(progress: Progress, total: int) -> None:
        point = progress.curve[-1] if progress.curve else None
        board.post.remote(run, Status(progress.step, total, point))

    try:
        Trainer(task, prepare_device(placement.device, placement.cpus), group, on_progress).fit()
    except Exception as error:
        is_users = isinstance(error, InputError)
        failure = Failure(str(error) if is_users else traceback.format_exc(), is_users)
        given_up = ray.get(board.fail.remote(run, group.rank, failure))
        # Other workers may be waiting for this one, and only a restart frees them.
        if not given_up or group.size > 1:
            raise


def exclusively(run: Run) -> AbstractContextManager[None]:
    return run.folder.lock_or_wait(f"Another command is training run {run.id}.")
