"""`report`: the tables and figures of a study."""

from typing import TYPE_CHECKING, Annotated

import typer

from jobs.options import DEFAULT_WORKSPACE, Data, Json, TrackingUri, Workspace
from jobs.output import print_json, show, show_table

if TYPE_CHECKING:
    from pipeline.report import Report


def report(
    out: Annotated[
        str | None,
        typer.Option(metavar="FOLDER", help="Where to write. Default: report/ in the workspace."),
    ] = None,
    data: Data = None,
    study: Annotated[
        str | None,
        typer.Option(metavar="ID", help="A study, as reports name them. Default: the latest."),
    ] = None,
    workspace: Workspace = DEFAULT_WORKSPACE,
    tracking_uri: TrackingUri = None,
    as_json: Json = False,
) -> None:
    """Write a study's tables and figures: HTML, Markdown, LaTeX, CSV, PNG and PDF."""
    from pipeline.report import write_report
    from pipeline.storage import Location

    folder = Location(out) if out else None
    written = write_report(
        Location(workspace), folder, data=data, study=study, tracking_uri=tracking_uri
    )
    print_report(written, as_json)


def print_report(written: "Report", as_json: bool = False) -> None:
    """The first table of scores, the findings and where the rest is."""
    from pipeline.console import printable, warn
    from pipeline.report import PAGE, summary
    from pipeline.report.document import interval_cell

    page = written.folder / PAGE
    if as_json:
        for caution in written.cautions:
            warn(printable(caution))
        print_json({"report": str(page), **summary(written)})
        return
    show(printable(written.title))
    for name in "Study", "Preset", "Overrides", "Other studies":
        if name in written.facts:
            show(printable(f"{name}: {written.facts[name]}"))
    for table in written.tables[1:2]:
        show(f"\n{printable(table.title)}")
        rows = [[printable(cell) for cell in row] for row in table.rows]
        show_table(table.header, rows, table.labels)
        show(printable(" ".join(table.notes)) + "\n")
    if written.findings:
        show("What adversarial training does to Fuzzy F1, with 95% intervals:")
    for finding in written.findings:
        verdict = f", {finding.interval.verdict}" if finding.interval else ""
        show(f"  {finding.question}: {interval_cell(finding.interval)}{verdict}")
    for caution in written.cautions:
        show(printable(caution))
    show(f"The report is at {printable(page)}, with Markdown, LaTeX, CSV and figures beside it.")
