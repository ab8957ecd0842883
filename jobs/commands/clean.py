"""`clean`: free the space that no result needs."""

from typing import Annotated, Any

import typer

from jobs import options
from jobs.output import print_json, show, show_table


def clean(
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would go, and remove nothing.")
    ] = False,
    workspace: options.Workspace = options.DEFAULT_WORKSPACE,
    as_json: options.Json = False,
) -> None:
    """Remove finished runs' checkpoints and what killed commands left. Results are kept."""
    from pipeline.experiment.cleaning import clean
    from pipeline.storage import Location

    place = Location(workspace)
    result = clean(place, dry_run)
    if as_json:
        print_json(result)
    else:
        _show(result, str(place))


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
