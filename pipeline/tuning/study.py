"""Grids and sweeps: from the plan to finished runs, recorded as a study."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from pipeline.cluster.session import ray_session
from pipeline.console import say, warn
from pipeline.data.dataset import Dataset
from pipeline.data.statistics import too_small
from pipeline.experiment.settings import varied_settings
from pipeline.experiment.studies import (
    StudyPlan,
    StudyRecord,
    check_name_is_free,
    record_study,
    study_tasks,
)
from pipeline.experiment.task import Task
from pipeline.launch.driver import check_stored, run_tasks
from pipeline.launch.options import Launch
from pipeline.storage import Location

if TYPE_CHECKING:
    from pipeline.report import Report, StudySummary


@dataclass(frozen=True)
class Tuning:
    """What one command did to a study."""

    planned: StudyRecord  # only the grids and seeds that it asked for
    dataset: Dataset
    runs: list[dict[str, Any]]
    dry_run: bool
    summary: "StudySummary | None" = None  # which `tune` ends with
    report: "Report | None" = None  # which `reproduce` ends with

    @property
    def errors(self) -> dict[str, str]:
        return {run["run"]: run["error"] for run in self.runs if run["error"]}

    def as_json(self) -> dict[str, Any]:
        return {
            "study": None if self.dry_run else self.planned.id,
            "name": self.planned.name,
            "grids": list(self.planned.grids),
            "data": self.dataset.name,
            "synthetic": self.dataset.synthetic,
            "runs": self.runs,
            **(self.summary.as_json() if self.summary else {}),
            **({"report": str(self.report.page)} if self.report else {}),
        }


def train_study(
    workspace: Location,
    dataset: Dataset,
    plan: StudyPlan,
    launch: Launch,
    dry_run: bool = False,
    try_two_workers: bool = False,
) -> Tuning:
    """Train the runs that are not done. One that fails does not stop the others."""
    study = plan.on(dataset.id, dataset.name)
    check_name_is_free(workspace, study)
    tasks = study_tasks(workspace, dataset, study)
    say(f"Study {study.name}: {len(tasks)} runs, preset {study.preset}, data set '{dataset.name}'.")
    if not study.init and (concern := too_small(dataset)):
        warn(concern)

    failures = {}
    if not dry_run:
        check_stored(list(tasks.values()), launch)
        record_study(workspace, study)
        if try_two_workers:
            _train_on_two_workers(tasks[study.rows[-1].runs[0]], launch)
        failures = run_tasks(list(tasks.values()), launch, plan.recipe.init_files)
    runs, varied = [], varied_settings([task.config for task in tasks.values()])
    for (id, task), settings in zip(tasks.items(), varied, strict=True):
        result = task.run.read("result")
        unexplained = None if result or dry_run else "It was stopped before its end."
        if error := failures[id].message if id in failures else unexplained:
            say(f"Failed: {task.name}, seed {task.seed} (run {id}): {error}")
        runs.append(
            {"run": id, "name": task.name, "seed": task.seed, "settings": settings}
            | {"done": result is not None, "error": error}
            | {split: result and result[split] for split in ("validation", "test")}
        )
    return Tuning(study, dataset, runs, dry_run)


def _train_on_two_workers(task: Task, launch: Launch) -> None:
    """If it fails, the grid tries the run again and reports it."""
    if launch.workers > 1 or launch.rerun or task.run.done:
        return
    with ray_session(task.workspace, launch.address):
        from pipeline.cluster.nodes import supply

        if sum(node.cpus for node in supply() if node.running) >= 2:
            say(f"First {task.name}, seed {task.seed}, on two workers with Ray Train.")
            run_tasks([task], replace(launch, workers=2, device="cpu"))
