"""The `tune` stage: from grids to finished runs, recorded as a study."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pipeline.console import say
from pipeline.data.dataset import Dataset
from pipeline.experiment.grids import Grid
from pipeline.experiment.settings import Recipe
from pipeline.experiment.studies import StudyGrid, plan_grid, record_study
from pipeline.experiment.task import Task
from pipeline.launch.driver import Launch, run_tasks
from pipeline.storage import Location


@dataclass(frozen=True)
class Request:
    recipe: Recipe
    grids: Sequence[Grid]
    seeds: int
    # The paper's other grids. The report shows their rows as missing, or shared with these.
    others: Sequence[Grid] = ()

    def plan(self, data_id: str) -> list[StudyGrid]:
        seeds = range(self.seeds)
        return [
            plan_grid(grid, self.recipe, seeds, data_id, requested=grid in self.grids)
            for grid in (*self.grids, *self.others)
        ]


def tune(
    workspace: Location,
    dataset: Dataset,
    request: Request,
    launch: Launch,
    checkpoint_seconds: float,
    dry_run: bool = False,
) -> dict[str, Any]:
    grids = request.plan(dataset.id)
    rows = [row for grid in grids if grid.requested for row in grid.rows]
    tasks: dict[str, Task] = {}
    for seed in range(request.seeds):  # seed by seed, so that an unfinished study fills every table
        for row in rows:
            task = Task(workspace, dataset, row.settings, seed, row.name, None, checkpoint_seconds)
            tasks.setdefault(row.runs[seed], task)
    say(f"{len(tasks)} runs: preset {request.recipe.name}, data set '{dataset.name}'.")

    study, failures = None, {}
    if not dry_run:
        study = record_study(workspace, request.recipe, dataset.id, dataset.name, grids).id
        failures = run_tasks(list(tasks.values()), launch, as_grid=True)
    runs = []
    for id, task in tasks.items():
        result = task.run.read("result")
        error = failures[id].message if id in failures else "It was stopped before its end."
        runs.append(
            {
                "run": id,
                "name": task.name,
                "seed": task.seed,
                "done": result is not None,
                "error": None if result or dry_run else error,
                **{split: result and result[split] for split in ("validation", "test")},
            }
        )
    return {"study": study, "data": dataset.name, "synthetic": dataset.synthetic, "runs": runs}
