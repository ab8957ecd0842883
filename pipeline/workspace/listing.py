"""`runs` and `studies`: what a workspace holds, as plain values."""

from typing import Any

from a3net.errors import InputError
from a3net.scoring.metrics import METRICS
from pipeline.data import catalogue
from pipeline.data.dataset import open_dataset
from pipeline.evaluation.tests import run_metric
from pipeline.experiment.config import stored_config
from pipeline.experiment.runs import RunFolder
from pipeline.experiment.settings import varied_settings
from pipeline.experiment.studies import StudyRecord, studies_and_searches
from pipeline.storage import Location
from pipeline.tracking import synced_store
from pipeline.tracking.snapshot import Snapshot, snapshot_or_warn

SPLITS = "validation", "test"


def list_runs(
    workspace: Location, data: str | None = None, tracking_uri: str | None = None
) -> list[dict[str, Any]]:
    """Oldest first. `settings` are those that differ among the runs on one data set."""
    wanted = open_dataset(workspace, data).id if data else None
    records = synced_store(workspace, tracking_uri).records()
    found = filter(None, (snapshot_or_warn(RunFolder.at(workspace, id)) for id in records))
    snapshots = [each for each in found if wanted in (None, each.config["data"]["id"])]
    listed = {s.run.id: _describe(s) | {"mlflow_run": records[s.run.id].key} for s in snapshots}
    for data_id in {run["data_id"] for run in listed.values()}:
        group = [each for each in snapshots if each.config["data"]["id"] == data_id]
        varied = varied_settings([stored_config(each.config["settings"]) for each in group])
        for each, settings in zip(group, varied, strict=True):
            listed[each.run.id]["settings"] = settings
    return list(listed.values())


def list_studies(workspace: Location) -> list[dict[str, Any]]:
    """With the searches. The most recently tuned comes last."""
    if not workspace.exists():
        raise InputError(f"There is no workspace at {workspace}. Choose another with --workspace.")
    names = {entry["id"]: entry["name"] for entry in catalogue.entries(workspace)}
    listed = []
    for study in reversed(studies_and_searches(workspace)):
        runs = [RunFolder.at(workspace, id) for id in study.run_ids]
        is_study = isinstance(study, StudyRecord)
        listed.append(
            {"id": study.id, "name": study.name, "kind": "study" if is_study else "search"}
            | {"data": names.get(study.data_id, study.data_id), "data_id": study.data_id}
            | {"preset": study.preset, "settings": study.overrides, "init": study.init}
            | {"grids": list(study.grids) if isinstance(study, StudyRecord) else []}
            | {"runs": len(runs), "done": sum(run.done for run in runs)}
        )
    return listed


def flat_scores(scores: dict[str, Any]) -> dict[str, float]:
    """Such as `test_fuzzy`, from a run's result or its line in `list_runs`."""
    return {
        f"{split}_{metric.name}": metric.of(scores[split])
        for split in SPLITS
        for metric in METRICS.values()
        if metric.path[0] in (scores.get(split) or {})
    }


def _describe(snapshot: Snapshot) -> dict[str, Any]:
    config, result, metric = snapshot.config, snapshot.result or {}, run_metric(snapshot.run)
    return {
        "run": snapshot.run.id,
        "name": config["name"],
        "seed": config["seed"],
        "state": snapshot.outcome,
        "done": snapshot.outcome == "finished",
        "stopped": snapshot.outcome == "stopped",
        "data": config["data"]["name"],
        "data_id": config["data"]["id"],
        "synthetic": config["data"]["synthetic"],
        "epochs": len(snapshot.points),
        "code": result.get("code"),
        "metric": metric.name,
        **{split: result.get(split) for split in SPLITS},
    }
