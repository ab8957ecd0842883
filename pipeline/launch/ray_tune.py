"""Many runs, as the trials of a Ray Tune experiment."""

import io
import tempfile
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

from ray import tune

from pipeline.cluster.private import environment
from pipeline.cluster.resources import Placement
from pipeline.experiment.task import Task
from pipeline.launch.board import RESTARTS, Failure, Status, beside_the_driver
from pipeline.launch.worker import exclusively, work

_ENVIRONMENT = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # Tune would take Ctrl-C for a normal end
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_WARN_INSUFFICENT_RESOURCE_THRESHOLD_S": "inf",
}


def fit_on_ray_tune(
    tasks: Sequence[Task], workers: int, placement: Placement, board: Any
) -> dict[str, Failure]:
    """Returns the errors that Ray itself gave up on. The board has the others."""
    by_id = {task.run.id: task for task in tasks}

    def trial(choice: dict[str, str]) -> None:
        task = by_id[choice["run"]]
        if workers > 1:
            from pipeline.launch.ray_train import fit_on_ray_train

            fit_on_ray_train(task, workers, placement, board)
            return
        # Ray Train takes many seconds to start, and one worker has no need of it.
        with exclusively(task.run):
            if not task.run.done:
                work(task, placement, board)
        board.post.remote(task.run.id, Status(done=task.run.done))

    # Tune does not count the workers of a nested trainer. So its driver takes no core from them,
    # and `placement.concurrent` keeps more trials from starting than can all get theirs.
    resources = placement.resources if workers == 1 else beside_the_driver()
    with (
        environment(_ENVIRONMENT),
        redirect_stdout(io.StringIO()),
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
    ):
        results = tune.Tuner(
            tune.with_resources(trial, tune.PlacementGroupFactory([resources])),
            param_space={"run": tune.grid_search(list(by_id))},
            tune_config=tune.TuneConfig(
                max_concurrent_trials=placement.concurrent, reuse_actors=True
            ),
            run_config=tune.RunConfig(
                storage_path=scratch,
                verbose=0,
                failure_config=tune.FailureConfig(max_failures=RESTARTS),
            ),
        ).fit()
    return {
        result.config["run"]: Failure(str(result.error), is_users=False)
        for result in (results[i] for i in range(len(results)))
        if result.error and result.config
    }
