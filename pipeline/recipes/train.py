"""`train`: one run."""

from typing import Any

from a3net.errors import InputError
from pipeline.console import say, warn
from pipeline.data.dataset import Dataset
from pipeline.data.statistics import too_small
from pipeline.evaluation.tests import run_metric
from pipeline.experiment.config import Config
from pipeline.experiment.history import record_command
from pipeline.experiment.identity import plugins_of
from pipeline.experiment.model_folders import export_model
from pipeline.experiment.runs import RunFolder
from pipeline.experiment.settings import Recipe
from pipeline.experiment.task import Task
from pipeline.launch.driver import check_stored, run_tasks, warn_of_small_dose
from pipeline.launch.options import Launch, TrainingError
from pipeline.outputs import Place
from pipeline.storage import Location


def train_run(
    workspace: Location, dataset: Dataset, recipe: Recipe, config: Config, seed: int, launch: Launch
) -> RunFolder:
    """The finished run. `config` is what the recipe resolves to."""
    if not 0 <= seed < 2**32:
        raise InputError(f"--seed must be from 0 to {2**32 - 1}.")
    task = Task(workspace, dataset, config, int(seed), recipe.name, recipe.init_hash)
    say(f"Run {task.id}: preset {recipe.name}, seed {seed}, data set '{dataset.name}'.")
    if not recipe.init and (concern := too_small(dataset, [config.model])):
        warn(concern)
    record_command(workspace, launch.command, None, [task.id], plugins_of([config]))
    check_stored([task], launch)
    for failure in run_tasks([task], launch, recipe.init_files).values():
        if failure.is_users:
            raise InputError(failure.message)
        raise TrainingError(f"Run {task.id} failed, also when tried again:\n{failure.message}")
    warn_of_small_dose(task, launch)
    return task.run


def deliver(
    run: RunFolder, dataset: Dataset, export: Place | None, force: bool, card: str | None = None
) -> dict[str, Any]:
    """Export the run's model, with `card` as its README. Returns what `--json` prints."""
    if export:
        export_model(run.model, export, force=force, card=card)
    return {
        **(run.read("result") or {}),
        "metric": run_metric(run).name,
        "data": dataset.name,
        "synthetic": dataset.synthetic,
        "model": str(Location(export) if export else run.model),
    }
