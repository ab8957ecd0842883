"""Grids and sweeps: from the plan to finished runs, recorded as a study."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from pipeline.cluster.session import ray_session
from pipeline.console import say, warn
from pipeline.data.dataset import Dataset
from pipeline.data.statistics import too_small
from pipeline.experiment.dose import DOSE
from pipeline.experiment.history import plugins_behind, record_command
from pipeline.experiment.identity import plugins_of
from pipeline.experiment.runs import RunFolder
from pipeline.experiment.settings import varied_settings
from pipeline.experiment.studies import (
    StudyPlan,
    StudyRecord,
    check_name_is_free,
    record_study,
    stored_version,
    study_tasks,
)
from pipeline.experiment.study_locks import using_study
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


def tune_study(
    workspace: Location, dataset: Dataset, plan: StudyPlan, launch: Launch, dry_run: bool
) -> Tuning:
    """`tune`: train the study, stress the runs of a dose grid, and sum it up."""
    if dry_run:
        return train_study(workspace, dataset, plan, launch, dry_run)
    from pipeline.report import summarize_study
    from pipeline.tuning.scoring_tasks import stress_runs, unstressed_runs

    with using_study(workspace, plan.on(dataset.id, dataset.name).id):
        tuning = train_study(workspace, dataset, plan, launch)
        study = tuning.planned
        if DOSE in study.grids:
            runs = unstressed_runs(workspace, [study.grids[DOSE]])
            stress_runs(workspace, runs, dataset, launch.device, launch.address)
        summary = summarize_study(
            workspace, study.id, list(study.grids), launch.tracking_uri, launch.data_flags
        )
    return replace(tuning, summary=summary)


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
    if not study.init and (
        concern := too_small(dataset, [row.settings.model for row in study.rows])
    ):
        warn(concern)

    _tell_of_edits(workspace, study)
    failures = {}
    if not dry_run:
        check_stored(list(tasks.values()), launch)
        record_study(workspace, study)
        plugins = plugins_of(task.config for task in tasks.values())
        record_command(workspace, launch.command, study.id, list(tasks), plugins)
        if try_two_workers:
            _train_on_two_workers(tasks[next(iter(study.rows[-1].runs.values()))], launch)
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


def _tell_of_edits(workspace: Location, study: StudyRecord) -> None:
    """Where a row that has finished runs now stands for other runs."""
    stored, replaced = stored_version(workspace, study), {}
    for grid in (
        (grid for grid in stored.grids.values() if grid.name in study.grids) if stored else ()
    ):
        planned = {row.name: row for row in study.grids[grid.name].rows}
        for row in (row for row in grid.rows if row.name in planned):
            for seed, id in row.runs.items():
                if planned[row.name].runs.get(seed, id) != id and RunFolder.at(workspace, id).done:
                    replaced[id] = row.name
    if replaced:
        rows = ", ".join(f"'{name}'" for name in dict.fromkeys(replaced.values()))
        plugins = plugins_behind(workspace, replaced)
        kept = "".join(f" Their code is in {each.folder(workspace)}." for each in plugins)
        say(
            f"An edit to a plugin, an encoder or the settings makes new runs for {rows}. The "
            f"{len(replaced)} earlier runs stay in the workspace, but leave this study.{kept}"
        )


def _train_on_two_workers(task: Task, launch: Launch) -> None:
    """If it fails, the grid tries the run again and reports it."""
    if launch.workers > 1 or launch.rerun or task.run.done:
        return
    with ray_session(task.workspace, launch.address):
        from pipeline.cluster.nodes import supply

        if sum(node.cpus for node in supply() if node.running) >= 2:
            say(f"First {task.name}, seed {task.seed}, on two workers with Ray Train.")
            run_tasks([task], replace(launch, workers=2, device="cpu"))
