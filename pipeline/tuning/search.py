"""`tune --search`: from the request to a preset with the best settings."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import yaml

from a3net.errors import InputError
from a3net.scoring.metrics import Metric
from pipeline.cluster.session import ray_session
from pipeline.console import say, warn
from pipeline.data.dataset import Dataset
from pipeline.data.statistics import too_small
from pipeline.experiment import spaces
from pipeline.experiment.config import Config
from pipeline.experiment.presets import load_recipe
from pipeline.experiment.runs import all_runs
from pipeline.experiment.search_records import Search, SearchTrial
from pipeline.experiment.settings import Recipe, Settings, flatten
from pipeline.experiment.task import Task
from pipeline.launch.driver import Launch, check_stored
from pipeline.outputs import OutputFile, is_sealed, seal
from pipeline.storage import Location
from pipeline.tracking import Tracker
from pipeline.tuning.study import MOST_RUNS

SEED = 0  # of every trial, so that only the settings differ


@dataclass(frozen=True)
class SearchRequest:
    recipe: Recipe
    space: spaces.Space
    trials: int

    def __post_init__(self) -> None:
        if self.trials > MOST_RUNS:
            raise InputError(f"--trials {self.trials}: one command takes at most {MOST_RUNS:,}.")
        if "train.metric" in self.space:
            raise InputError("A search compares its trials by one train.metric. Use --sweep.")

    def metric_on(self, dataset: Dataset) -> Metric:
        name = (self.recipe.preset | self.recipe.overrides).get("train.metric")
        return Recipe("", {"train.metric": name}).resolve().train.metric_on(dataset)


def load_search(
    searches: Sequence[str], trials: int, preset: str, assignments: Sequence[str] | None
) -> SearchRequest:
    recipe = load_recipe(preset, assignments or ())
    return SearchRequest(recipe, spaces.parse_search(searches, recipe), trials)


def search(
    workspace: Location,
    dataset: Dataset,
    request: SearchRequest,
    launch: Launch,
    checkpoint_seconds: float,
    dry_run: bool = False,
    force: bool = False,
) -> dict[str, Any]:
    if launch.workers > 1:  # Ray Train has no way to stop a job from outside
        raise InputError(
            "A search runs its trials side by side, on one worker each. Drop --workers."
        )
    record = Search.new(request.recipe, request.space, dataset.id)
    folder, preset, metric = record.folder(workspace), None, request.metric_on(dataset)
    say(f"Search {record.id}: preset {request.recipe.name}, data set '{dataset.name}'.")
    if concern := too_small(dataset):
        warn(concern)
    if dry_run:
        record = record.resumed(workspace)
    else:
        out = OutputFile(folder / "best.yaml", is_sealed, force=force)
        template = Task(workspace, dataset, Config(), SEED, "", None, checkpoint_seconds)
        with folder.lock_or_wait("Another command is running this search."):
            record = record if launch.rerun else record.resumed(workspace)
            _run_trials(record, template, request, launch)
            if record.best:
                out.write(seal(_preset(record, record.best, request.recipe)))
                preset = str(out)
    return {
        "search": record.id,
        "data": dataset.name,
        "synthetic": dataset.synthetic,
        "metric": metric.name,
        "trials": [_as_json(trial, metric) for trial in record.trials],
        "best": record.best and _as_json(record.best, metric),
        "preset": preset,
    }


def _run_trials(record: Search, template: Task, request: SearchRequest, launch: Launch) -> None:
    # A trial that failed is tried again, as in a grid: the cause may have been mended.
    ended = sum(trial.state in ("finished", "stopped") for trial in record.trials)
    count = max(request.trials, len(record.trials)) - ended
    settings = [trial.settings for trial in record.trials]
    if len(record.trials) < request.trials:
        settings += _stored_within(request.space, template)
    check_stored(_tasks(template, request.recipe, settings), launch)
    say(f"Training up to {count} trials; {ended} have already ended.")
    if not count:
        return
    workspace = template.workspace
    with Tracker(workspace, launch.tracking_uri) as tracker, ray_session(workspace, launch.address):
        from pipeline.launch.ray_tune import run_trials
        from pipeline.tuning.optuna_asha import RecordedSearch

        searcher = RecordedSearch(record, template, request.recipe, request.space, launch.rerun)
        failures = run_trials(searcher, template, count, launch, tracker, searcher.scheduler())
    for trial in record.trials:
        trial.error = failures[trial.run].message if trial.run in failures else None
    record.save(workspace)
    if len(record.trials) < request.trials:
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
            task = replace(template, config=spaces.resolve(recipe, point))
            tasks[task.id] = task
    return list(tasks.values())


def _preset(record: Search, best: SearchTrial, recipe: Recipe) -> str:
    """It extends no other preset, so it means the same wherever it is copied."""
    config = spaces.resolve(recipe, best.settings)
    settings = config.model_dump(mode="json", exclude_defaults=True)
    heading = f"# The best of {len(record.trials)} trials on validation: run {best.run}.\n"
    return heading + yaml.safe_dump(settings, allow_unicode=True, sort_keys=False)


def _as_json(trial: SearchTrial, metric: Metric) -> dict[str, Any]:
    return {
        "run": trial.run,
        "settings": trial.settings,
        "epochs": len(trial.scores),
        "stopped": trial.state == "stopped",
        "done": trial.state == "finished",
        f"validation_{metric.name}": trial.scores[-1] if trial.scores else None,
        "error": trial.error,
    }
