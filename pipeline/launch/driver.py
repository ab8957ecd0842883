"""The driver's side of `train` and `tune`: skip what is done, start Ray, and watch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from a3net.nn.devices import check_device
from pipeline.cluster.session import ray_session
from pipeline.console import say, warn
from pipeline.experiment.runs import code_fingerprint
from pipeline.experiment.task import Task
from pipeline.tracking import Tracker

if TYPE_CHECKING:
    from pipeline.launch.board import Failure


@dataclass(frozen=True)
class Launch:
    """How to run. None of it changes a result."""

    workers: int = 1
    device: str = "auto"
    trials_per_gpu: int = 1
    address: str | None = None
    tracking_uri: str | None = None
    rerun: bool = False

    def __post_init__(self) -> None:
        check_device(self.device)


def run_tasks(
    tasks: Sequence[Task], launch: Launch, *, as_grid: bool, init: dict[str, bytes] | None = None
) -> "dict[str, Failure]":
    """Bring every task to its result. Returns the failures, by run id.

    `init` holds the files of the model to fine-tune.
    """
    pending = [task for task in tasks if launch.rerun or not task.run.done]
    _tell_of_finished([task for task in tasks if task.run.done and not launch.rerun], len(tasks))
    with Tracker(tasks[0].workspace, launch.tracking_uri) as tracker:
        try:
            return _train(pending, launch, as_grid, init or {}, tracker) if pending else {}
        except KeyboardInterrupt:
            without = ", without --rerun," if launch.rerun else ""
            say(f"\nStopped. Start the same command{without} to go on from the last checkpoint.")
            raise
        finally:
            for task in tasks:
                if task.run.done:
                    tracker.update(task.run)


def _train(
    tasks: list[Task], launch: Launch, as_grid: bool, init: dict[str, bytes], tracker: Tracker
) -> "dict[str, Failure]":
    with ray_session(tasks[0].workspace, launch.address):
        import ray

        from pipeline.cluster.resources import plan
        from pipeline.launch.board import start_board
        from pipeline.launch.display import watching

        placement = plan(launch.device, launch.workers, len(tasks), launch.trials_per_gpu)
        for task in tasks:
            _prepare_folder(task, launch.rerun, init)
        board = start_board()
        with watching(tasks, board, tracker):
            if as_grid:
                from pipeline.launch.ray_tune import fit_on_ray_tune

                failures = fit_on_ray_tune(tasks, launch.workers, placement, board)
            else:
                from pipeline.launch.ray_train import fit_on_ray_train

                failures = {}
                try:
                    fit_on_ray_train(tasks[0], launch.workers, placement, board)
                except SystemExit:  # how Ray Train answers Ctrl-C
                    raise KeyboardInterrupt from None
        return failures | ray.get(board.failures.remote())


def _prepare_folder(task: Task, rerun: bool, init: dict[str, bytes]) -> None:
    run = task.run
    if rerun:
        with run.folder.lock(wait=False):
            (run.folder / "result.json").remove()  # first, so that no remnant passes for finished
            run.checkpoint.remove()
            run.folder.remove()
    for name, content in init.items():
        (run.initial_model / name).write_bytes(content)
    task.describe()


def _tell_of_finished(finished: Sequence[Task], asked: int) -> None:
    if finished:
        say(
            "This run is already done."
            if asked == 1
            else f"{len(finished)} of {asked} runs are done."
        )
    results = (task.run.read("result") for task in finished)
    if stale := sum(bool(result and result["code"] != code_fingerprint()) for result in results):
        warn(f"Other code than this trained {stale} of the finished runs. --rerun trains afresh.")
