"""`reproduce`: train a study's grids, stress its main models, and write its report."""

from dataclasses import replace

from pipeline.data.dataset import Dataset
from pipeline.experiment.studies import StudyPlan
from pipeline.experiment.study_locks import using_study
from pipeline.launch.options import Launch
from pipeline.outputs import Place
from pipeline.report import write_report
from pipeline.storage import Location
from pipeline.tuning.scoring_tasks import stress_runs, unstressed_runs
from pipeline.tuning.study import Tuning, train_study


def reproduce(
    workspace: Location,
    dataset: Dataset,
    plan: StudyPlan,
    launch: Launch,
    *,
    out: Place | None,
    force: bool,
    dry_run: bool,
    try_two_workers: bool,
) -> Tuning:
    if dry_run:
        return train_study(workspace, dataset, plan, launch, dry_run)
    with using_study(workspace, study := plan.on(dataset.id, dataset.name).id):
        tuning = train_study(workspace, dataset, plan, launch, dry_run, try_two_workers)
        runs = unstressed_runs(workspace, list(tuning.planned.grids.values()))
        stress_runs(workspace, runs, dataset, launch.device, launch.address)
        uri = launch.tracking_uri
        report = write_report(workspace, out, study=study, tracking_uri=uri, force=force)
    return replace(tuning, report=report)
