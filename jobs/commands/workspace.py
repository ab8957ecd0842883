"""`runs`, `studies` and `clean`: what a workspace holds."""

from typing import Annotated, Any

import typer

from jobs import options
from jobs.options import DEFAULT_WORKSPACE, Json, TrackingUri, Workspace
from jobs.output import print_json, show, show_table
from pipeline.console import printable


def runs(
    data: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Only the runs on this data set. Default: all runs."),
    ] = None,
    workspace: Workspace = DEFAULT_WORKSPACE,
    tracking_uri: TrackingUri = None,
    as_json: Json = False,
) -> None:
    """List the runs, oldest first, with the settings that differ and their scores."""
    from pipeline.storage import Location
    from pipeline.workspace.listing import list_runs

    listed = list_runs(Location(workspace), data, tracking_uri)
    if as_json:
        print_json({"runs": listed})
    elif not listed:
        show("There are no runs yet. `train` and `tune` start some.")
    for group in dict.fromkeys((run["data_id"], run["metric"]) for run in listed if not as_json):
        _show_runs([run for run in listed if (run["data_id"], run["metric"]) == group])


def studies(workspace: Workspace = DEFAULT_WORKSPACE, as_json: Json = False) -> None:
    """List the studies and searches, oldest first."""
    from pipeline.experiment.spaces import spell
    from pipeline.storage import Location
    from pipeline.workspace.listing import list_studies

    listed = list_studies(Location(workspace))
    if as_json:
        print_json({"studies": listed})
    elif not listed:
        show("There are no studies yet. `tune` and `reproduce` start one.")
    else:
        rows = [
            [
                s["name"],
                s["data"],
                f"{s['preset']} {spell(s['settings'])}".strip(),
                ", ".join(s["grids"]) or s["kind"],
                f"{s['done']} of {s['runs']}",
            ]
            for s in listed
        ]
        show_table(["Name", "Data", "Preset and settings", "Grids", "Runs done"], rows, labels=4)


def _show_runs(group: list[dict[str, Any]]) -> None:
    """The usual settings stand once above the table, and each run's others in its line."""
    from a3net.scoring.metrics import METRICS
    from pipeline.experiment.spaces import spell

    first, metrics = group[0], METRICS[group[0]["metric"]].family
    values = {key: [run["settings"][key] for run in group] for key in first["settings"]}
    usual = {key: max(own, key=own.count) for key, own in values.items()}
    rows = []
    for run in group:
        own = {key: value for key, value in run["settings"].items() if value != usual[key]}
        validation, test = (
            " / ".join(f"{metric.of(run[split]):.2f}" for metric in metrics) if run[split] else ""
            for split in ("validation", "test")
        )
        figures = run["seed"], run["epochs"], validation or run["state"], test or "–"
        if kind := own.get("model.kind"):  # a baseline's own settings go without saying
            peers = [r["settings"] for r in group if r["settings"]["model.kind"] == kind]
            varied = {k: v for k, v in run["settings"].items() if any(p[k] != v for p in peers)}
            own = {"model.kind": kind, **varied}
        unsaid = {key: value for key, value in own.items() if f"{key}=" not in run["name"]}
        rows.append([run["run"], f"{run['name']} {spell(unsaid)}".strip(), *figures])
    data = f"{group[-1]['data']} ({first['data_id']}{', synthetic data' * first['synthetic']})"
    show(printable(f"On {data}, as {' / '.join(metric.label for metric in metrics)}."))
    if usual:
        show(printable(f"Unless a run says otherwise: {spell(usual)}."))
    show_table(["Run", "Name", "Seed", "Epochs", "Validation", "Test"], rows, labels=2, wraps=1)


def clean(
    context: typer.Context,
    study: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Remove this study, and the runs that only it has."),
    ] = None,
    run: Annotated[list[str] | None, typer.Option(metavar="ID", help="Remove this run.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would go, and remove nothing.")
    ] = False,
    workspace: options.Workspace = options.DEFAULT_WORKSPACE,
    tracking_uri: options.TrackingUri = None,
    as_json: options.Json = False,
) -> None:
    """Remove studies or runs; by default, only old checkpoints and what killed commands left."""
    work, keywords = options.workspace_and_keywords(context)
    result = work.clean(**keywords)
    print_json(result) if as_json else _show(result, str(work.location))


def _show(result: dict[str, Any], workspace: str) -> None:
    from rich.filesize import decimal

    sizes: dict[str, list[int]] = {}
    for item in result["removed"]:
        sizes.setdefault(item["kind"], []).append(item["bytes"])
    if sizes:
        rows = [[kind, len(each), decimal(sum(each))] for kind, each in sizes.items()]
        show_table(["Kind", "Count", "Size"], rows)
        verb = "Would free" if result["dry_run"] else "Freed"
        show(f"{verb} {decimal(result['bytes'])} in {workspace}.")
    else:
        show(f"There is nothing to remove in {workspace}.")
    for folder in result["in_use"]:
        show(f"Skipped {folder}: a command is using it.")
    if kept := result["kept"]:
        show(
            f"Runs that stay, as another study has them or `train` may have made them: {len(kept)}."
        )
    for name in result["incomplete"]:
        show(f"The study {name} has such a run too. Its `tune` command trains it again.")
