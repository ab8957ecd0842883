"""Grids and sweeps: from the request to finished runs, recorded as a study."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from a3net.errors import InputError
from pipeline.console import say, warn
from pipeline.data.dataset import Dataset
from pipeline.data.statistics import too_small
from pipeline.experiment.grids import Grid
from pipeline.experiment.presets import listed, load_grids, load_recipe, parse_epsilons
from pipeline.experiment.settings import Recipe
from pipeline.experiment.spaces import parse_sweep
from pipeline.experiment.studies import StudyGrid, plan_grid, plan_sweep, record_study
from pipeline.experiment.task import Task
from pipeline.launch.driver import Launch, check_stored, run_tasks
from pipeline.storage import Location

MOST_RUNS = 2000  # in one command


@dataclass(frozen=True)
class Request:
    recipe: Recipe
    grids: Sequence[Grid]
    seeds: int
    # The paper's other grids. The report shows their rows as missing, or shared with these.
    others: Sequence[Grid] = ()
    axes: Mapping[str, Sequence[Any]] = field(default_factory=dict)  # of --sweep

    def __post_init__(self) -> None:
        rows = sum(len(grid.all_rows()) for grid in self.grids)
        rows += math.prod(map(len, self.axes.values())) if self.axes else 0
        if rows * self.seeds > MOST_RUNS:
            raise InputError(
                f"{rows:,} rows with {self.seeds:,} seeds are {rows * self.seeds:,} runs, and one "
                f"command takes at most {MOST_RUNS:,}. Use fewer --seeds or values, or --search."
            )

    def plan(self, data_id: str) -> list[StudyGrid]:
        seeds = range(self.seeds)
        if self.axes:
            return [plan_sweep(self.axes, self.recipe, seeds, data_id)]
        return [
            plan_grid(grid, self.recipe, seeds, data_id, requested=grid in self.grids)
            for grid in (*self.grids, *self.others)
        ]


def load_request(
    grid: str,
    seeds: int,
    targets: Sequence[str] | None,
    epsilons: Sequence[str] | None,
    preset: str,
    assignments: Sequence[str] | None,
) -> Request:
    """What `tune`'s flags ask for, with every row's settings checked."""
    recipe = load_recipe(preset, assignments or ())
    grids = [each.sweeping(listed(targets), parse_epsilons(epsilons)) for each in load_grids(grid)]
    if (targets or epsilons) and not any(each.sweep for each in grids):
        raise InputError(f"The grid '{grid}' has no sweep for --target and --epsilon. Try eps.")
    if any(key.split(".")[0] == "adversarial" for key in recipe.overrides):
        raise InputError(
            "--set adversarial… would change nothing, since each row of a grid states its whole "
            "adversarial section. Use --target and --epsilon, or a grid file of your own."
        )
    names = {each.name for each in grids}
    others = [each for each in load_grids("all") if each.name not in names]
    request = Request(recipe, grids, seeds, others)
    request.plan(data_id="")
    return request


def load_sweep(
    sweeps: Sequence[str], seeds: int, preset: str, assignments: Sequence[str] | None
) -> Request:
    """What `tune --sweep` asks for, with every row's settings checked."""
    recipe = load_recipe(preset, assignments or ())
    request = Request(recipe, [], seeds, axes=parse_sweep(sweeps, recipe))
    request.plan(data_id="")
    return request


def tune(
    workspace: Location,
    dataset: Dataset,
    request: Request,
    launch: Launch,
    checkpoint_seconds: float,
    dry_run: bool = False,
    try_two_workers: bool = False,
) -> dict[str, Any]:
    """`try_two_workers` trains the last row's first run with Ray Train, to show that path too."""
    grids = request.plan(dataset.id)
    rows = [row for grid in grids if grid.requested for row in grid.rows]
    tasks: dict[str, Task] = {}
    for seed in range(request.seeds):  # seed by seed, so that an unfinished study fills every table
        for row in rows:
            task = Task(workspace, dataset, row.settings, seed, row.name, None, checkpoint_seconds)
            tasks.setdefault(row.runs[seed], task)
    say(f"{len(tasks)} runs: preset {request.recipe.name}, data set '{dataset.name}'.")
    if concern := too_small(dataset):
        warn(concern)

    study, failures = None, {}
    if not dry_run:
        check_stored(list(tasks.values()), launch)
        study = record_study(workspace, request.recipe, dataset.id, dataset.name, grids).id
        if try_two_workers:
            _train_on_two_workers(tasks[rows[-1].runs[0]], launch)
        failures = run_tasks(list(tasks.values()), launch)
    runs = []
    for id, task in tasks.items():
        result = task.run.read("result")
        unexplained = None if result or dry_run else "It was stopped before its end."
        runs.append(
            {
                "run": id,
                "name": task.name,
                "seed": task.seed,
                "done": result is not None,
                "error": failures[id].message if id in failures else unexplained,
                **{split: result and result[split] for split in ("validation", "test")},
            }
        )
    return {
        "study": study,
        "grids": [grid.name for grid in grids if grid.requested],
        "data": dataset.name,
        "synthetic": dataset.synthetic,
        "runs": runs,
    }


def _train_on_two_workers(task: Task, launch: Launch) -> None:
    """Within a Ray session. If it fails, the grid tries the run again and reports it."""
    from pipeline.cluster.nodes import supply

    has_room = sum(node.cpus for node in supply() if node.running) >= 2
    if has_room and launch.workers == 1 and not (launch.rerun or task.run.done):
        say(f"First {task.name}, seed {task.seed}, on two workers with Ray Train.")
        run_tasks([task], replace(launch, workers=2, device="cpu"))
