"""The driver's side of `train` and `tune`: skip what is done, and give the rest to Ray."""

from collections import Counter
from collections.abc import Iterable, Sequence

from pipeline.cluster.session import ray_session
from pipeline.console import say, warn
from pipeline.experiment import dose, reruns
from pipeline.experiment.curves import read_curve
from pipeline.experiment.reuse import check_code
from pipeline.experiment.runs import RunFolder
from pipeline.experiment.task import Task
from pipeline.launch.options import Failure, Launch
from pipeline.tracking import Tracker


def check_stored(tasks: Sequence[Task], launch: Launch) -> None:
    """Call before any work. It refuses what other code left of these tasks, unless told how."""
    if tasks and not launch.rerun:
        runs = [reruns.redirected(task, rerun=False).run for task in tasks]
        check_code(tasks[0].workspace, runs, launch.reuse)


def run_tasks(
    tasks: Sequence[Task], launch: Launch, init: dict[str, bytes] | None = None
) -> dict[str, Failure]:
    """Bring tasks that differ only in settings, seed and name to their results.

    `init` holds the files of the model to fine-tune. Returns the failures, by run id.
    """
    pending = {task.id: task for task in reruns.outstanding(tasks, launch.rerun)}
    finished = [task.run for task in tasks if task.id not in pending]
    if len(tasks) > 1:
        say(f"Training {len(pending)} of {len(tasks)} runs; {len(finished)} are already done.")
    elif finished:
        say("This run is already done.")

    failures = {}
    with Tracker(tasks[0].workspace, launch.tracking_uri) as tracker:
        if pending:
            if not init and not launch.address:
                _cache_word_vectors(pending.values(), launch.device)
            with ray_session(tasks[0].workspace, launch.address):
                from pipeline.launch.ray_tune import run_trials

                configs = [task.trial_config() for task in pending.values()]
                failures = run_trials(configs, tasks[0], len(configs), launch, tracker, init)
        for run in finished:
            tracker.update(run)
    _warn_of_slow_kernels(task.run for task in tasks if task.id in pending)
    return failures


def warn_of_small_dose(task: Task, launch: Launch) -> None:
    """For one finished run. A study's summary says the same of its rows."""
    if dose.is_too_small(task.config, points := read_curve(task.run)):
        warn(
            f"The perturbation raised the loss by {dose.describe_rise(points)}, which is too small "
            "to matter. " + dose.advice(task.config, launch.data_flags)
        )


def _cache_word_vectors(tasks: Iterable[Task], device: str) -> None:
    wanted = {getattr(task.config.model, "word_vectors", ""): task.dataset for task in tasks}
    for encoder in filter(None, wanted):
        from pipeline.training.initial import cache_word_vectors  # slow to import

        cache_word_vectors(encoder, wanted[encoder], device)


def _warn_of_slow_kernels(runs: Iterable[RunFolder]) -> None:
    causes = Counter((run.read("result") or {}).get("kernel_fallback") for run in runs)
    for cause in filter(None, causes):
        warn(
            f"{causes[cause]} of the runs trained on plain PyTorch, which is far slower than the "
            f"fused kernels: {cause} `a3net-pipeline doctor` names the remedy."
        )
