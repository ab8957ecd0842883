"""`tune --search`: from the request to a preset with the best settings."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import yaml

from a3net.errors import InputError
from a3net.plugins import loaded_plugins
from pipeline.cluster.session import ray_session
from pipeline.console import say, warn
from pipeline.data.dataset import Dataset
from pipeline.data.statistics import too_small
from pipeline.experiment import spaces
from pipeline.experiment.config import Config
from pipeline.experiment.grids import MOST_RUNS
from pipeline.experiment.history import record_command
from pipeline.experiment.runs import all_runs
from pipeline.experiment.search_records import SearchRecord, SearchTrial
from pipeline.experiment.settings import Assignments, Recipe, Settings, flatten
from pipeline.experiment.studies import check_name, check_name_is_free
from pipeline.experiment.study_locks import using_study
from pipeline.experiment.task import Task
from pipeline.launch.driver import check_stored, warn_of_small_dose
from pipeline.launch.options import Launch
from pipeline.outputs import OutputFile, is_sealed, seal
from pipeline.storage import Location
from pipeline.tracking import Tracker

SEED = 0  # of every trial, so that only the settings differ
PRESET = "best.yaml"


@dataclass(frozen=True)
class SearchPlan:
    recipe: Recipe
    space: spaces.Space
    trials: int
    name: str | None


def plan_search(
    recipe: Recipe, search: Assignments, trials: int, name: str | None = None
) -> SearchPlan:
    if not 1 <= trials <= MOST_RUNS:
        raise InputError(
            f"--trials {trials}: a command takes at least 1 and at most {MOST_RUNS:,}."
        )
    check_name(name)
    space = spaces.parse_search(search, recipe)
    if "train.metric" in space:
        raise InputError("A search compares its trials by one train.metric. Use --sweep.")
    return SearchPlan(recipe, space, trials, name)


def run_search(
    workspace: Location,
    dataset: Dataset,
    plan: SearchPlan,
    launch: Launch,
    dry_run: bool = False,
    force: bool = False,
) -> SearchRecord:
    if launch.workers > 1:  # Ray Train has no way to stop a job from outside
        raise InputError(
            "A search runs its trials side by side, on one worker each. Drop --workers."
        )
    record = SearchRecord.new(plan.recipe, plan.space, dataset.id, plan.name)
    record.metric = plan.recipe.metric_on(dataset).name
    check_name_is_free(workspace, record)
    say(f"Search {record.name}: preset {plan.recipe.name}, data set '{dataset.name}'.")
    models = [config.model for config in spaces.extremes(plan.recipe, plan.space)]
    if not record.init and (concern := too_small(dataset, models)):
        warn(concern)
    if dry_run:
        return record.resumed(workspace)
    out = OutputFile(record.folder(workspace) / PRESET, is_sealed, force=force)
    template = Task(workspace, dataset, Config(), SEED, "", record.init)
    busy = "Another command is running this search."
    with using_study(workspace, record.id), record.folder(workspace).lock_or_wait(busy):
        record = record if launch.rerun else record.resumed(workspace)
        record_command(workspace, launch.command, record.id, [], loaded_plugins())
        _run_trials(record, template, plan, launch)
        if record.best:
            out.write(seal(_preset(record, record.best, plan.recipe)))
            best = plan.recipe.changed(record.best.settings).resolve()
            warn_of_small_dose(replace(template, config=best), launch)
    return record


def describe_search(workspace: Location, dataset: Dataset, record: SearchRecord) -> dict[str, Any]:
    preset = record.folder(workspace) / PRESET
    return {
        "search": record.id,
        "name": record.name,
        "data": dataset.name,
        "synthetic": dataset.synthetic,
        "comparable": dataset.manifest["official_lexicon"],
        "metric": record.metric,
        "trials": [_as_json(trial, record.metric) for trial in record.trials],
        "best": record.best and _as_json(record.best, record.metric),
        "preset": str(preset) if record.best and preset.exists() else None,
    }


def _run_trials(record: SearchRecord, template: Task, plan: SearchPlan, launch: Launch) -> None:
    # A trial that failed is tried again, as in a grid: the cause may have been mended.
    ended = sum(trial.state in ("finished", "stopped") for trial in record.trials)
    count = max(plan.trials, len(record.trials)) - ended
    settings = [trial.settings for trial in record.trials]
    if len(record.trials) < plan.trials:
        settings += _stored_within(plan.space, template)
    check_stored(_tasks(template, plan.recipe, settings), launch)
    say(f"Training up to {count} trials; {ended} have already ended.")
    if not count:
        return
    workspace = template.workspace
    with Tracker(workspace, launch.tracking_uri) as tracker, ray_session(workspace, launch.address):
        from pipeline.launch.ray_tune import run_trials
        from pipeline.tuning.optuna_asha import RecordedSearch

        searcher = RecordedSearch(record, template, plan.recipe, plan.space, launch.rerun)
        failures = run_trials(
            searcher, template, count, launch, tracker, plan.recipe.init_files, searcher.scheduler()
        )
    for trial in record.trials:
        trial.error = failures[trial.run].message if trial.run in failures else None
    record.save(workspace)
    for number, trial in enumerate(record.trials, 1):
        if trial.error:
            say(f"Failed: trial {number} (run {trial.run}): {trial.error}")
    if len(record.trials) < plan.trials:
        say(f"The search ends after {len(record.trials)} trials: it finds no untried settings.")


def _stored_within(space: spaces.Space, template: Task) -> Iterator[Settings]:
    """The points of the space at which the workspace has runs, which a new trial could reuse."""
    for run in all_runs(template.workspace):
        with suppress(InputError, KeyError, TypeError):  # MLflow's sync reports a damaged one
            config = run.read("config")
            if not config or (config["seed"], config["data"]["id"]) != (SEED, template.dataset.id):
                continue
            stored = flatten(config["settings"])
            choices = {
                key: values if isinstance(values, list) else values.holding(stored.get(key))
                for key, values in space.items()
            }
            # A choice can be spelt otherwise than it is stored, as "off" and a folder are.
            narrowed = {
                k: [stored[k]] if stored.get(k, ...) in v else v for k, v in choices.items()
            }
            yield from islice(spaces.combinations(narrowed), MOST_RUNS)


def _tasks(template: Task, recipe: Recipe, points: list[Settings]) -> list[Task]:
    tasks = {}
    for point in {spaces.spell(point): point for point in points}.values():
        with suppress(InputError):  # not every combination is possible
            task = replace(template, config=recipe.changed(point).resolve())
            tasks[task.id] = task
    return list(tasks.values())


def _preset(record: SearchRecord, best: SearchTrial, recipe: Recipe) -> str:
    """It extends no other preset, so it means the same wherever it is copied."""
    config = recipe.changed(best.settings).resolve()
    settings = config.model_dump(mode="json", exclude_defaults=True)
    heading = f"# The best of {len(record.trials)} trials on validation: run {best.run}.\n"
    return heading + yaml.safe_dump(settings, allow_unicode=True, sort_keys=False)


def _as_json(trial: SearchTrial, metric: str) -> dict[str, Any]:
    return {
        "run": trial.run,
        "settings": trial.settings,
        "epochs": len(trial.scores),
        "stopped": trial.state == "stopped",
        "done": trial.state == "finished",
        f"validation_{metric}": trial.scores[-1] if trial.scores else None,
        "error": trial.error,
    }
