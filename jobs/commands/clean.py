"""`clean`: remove studies and runs, or free the space that no result needs."""

from typing import Annotated, Any

import typer

from jobs import options
from jobs.output import print_json, show, show_table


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
        show(f"Runs that stay, as another study has them or `train` made them: {len(kept)}.")
    for name in result["incomplete"]:
        show(f"The study {name} has such a run too. Its `tune` command trains it again.")
