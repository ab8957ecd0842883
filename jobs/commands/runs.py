"""`runs`: what a workspace has trained."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from jobs.options import DEFAULT_WORKSPACE, Json, TrackingUri, Workspace
from jobs.output import print_json, show, show_table

if TYPE_CHECKING:
    from pipeline.tracking import TrackedRun

_STATES = {False: "unfinished", True: "stopped"}


def runs(
    data: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Only the runs on this data set. Default: all runs."),
    ] = None,
    workspace: Workspace = DEFAULT_WORKSPACE,
    tracking_uri: TrackingUri = None,
    as_json: Json = False,
) -> None:
    """List the runs, oldest first, with their scores."""
    from pipeline.data.dataset import open_dataset
    from pipeline.report import publish_studies
    from pipeline.storage import Location
    from pipeline.tracking import synced_store

    location = Location(workspace)
    wanted = open_dataset(location, data).id if data else None
    store = synced_store(location, tracking_uri)
    publish_studies(store, only_new=True)
    records = store.records().values()
    listed = [_describe(r) for r in records if wanted in (None, r.tags["data.id"])]
    if as_json:
        print_json({"runs": listed})
    elif listed:
        _show(listed)
    else:
        show("There are no runs yet. `train` and `tune` start some.")


def _describe(record: "TrackedRun") -> dict[str, Any]:
    scores = {
        split: {kind: {"f1": record.f1(split, kind)} for kind in ("strict", "fuzzy")}
        for split in ("validation", "test")
    }
    return {
        "run": record.id,
        "name": record.name,
        "seed": record.seed,
        "done": record.done,
        "stopped": record.stopped,
        "data": record.tags["data.name"],
        "data_id": record.tags["data.id"],
        "synthetic": record.synthetic,
        "epochs": record.epochs,
        "code": record.tags.get("code"),
        "mlflow_run": record.key,
        **{s: None if record.f1(s, "strict") is None else own for s, own in scores.items()},
    }


def _show(listed: list[dict[str, Any]]) -> None:
    from pipeline.console import printable

    def scores(own: dict[str, Any] | None) -> str:
        return f"{own['strict']['f1']:.2f} / {own['fuzzy']['f1']:.2f}" if own else "–"

    for data_id in dict.fromkeys(run["data_id"] for run in listed):
        group = [run for run in listed if run["data_id"] == data_id]
        synthetic = ", synthetic data" if group[0]["synthetic"] else ""
        show(f"On {printable(group[-1]['data'])} ({data_id}{synthetic}), as Strict / Fuzzy F1:")
        rows = [
            [
                *(run["run"], printable(run["name"]), run["seed"], run["epochs"]),
                scores(run["validation"]) if run["done"] else _STATES[run["stopped"]],
                scores(run["test"]),
            ]
            for run in group
        ]
        show_table(["Run", "Name", "Seed", "Epochs", "Validation", "Test"], rows, labels=2)
