"""`report`: the tables and figures of a study."""

from typing import TYPE_CHECKING, Annotated

import typer

from jobs.options import DEFAULT_WORKSPACE, Data, Force, Json, TrackingUri, Workspace
from jobs.output import print_json, show, show_table

if TYPE_CHECKING:
    from pipeline.report import Report, StudySummary
    from pipeline.report.document import Table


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
    force: Force = False,
    workspace: Workspace = DEFAULT_WORKSPACE,
    tracking_uri: TrackingUri = None,
    as_json: Json = False,
) -> None:
    """Write a study's tables and figures: HTML, Markdown, LaTeX, CSV, PNG and PDF."""
    from pipeline.report import write_report
    from pipeline.storage import Location

    written = write_report(
        Location(workspace), out, data=data, study=study, tracking_uri=tracking_uri, force=force
    )
    print_report(written, as_json)


def print_report(written: "Report", as_json: bool = False) -> None:
    """The first table of scores, the findings and where the rest is."""
    from pipeline.console import printable, warn
    from pipeline.report import PAGE, summary
    from pipeline.report.document import interval_cell, verdict_cell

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
        print_table(table)
    if written.findings:
        show("What adversarial training does to F1, with 95% intervals:")
    for finding in written.findings:
        show(f"  {finding.question}")
        for kind, verdict in finding.verdicts.items():
            found = verdict and f"{interval_cell(verdict.interval)}, {verdict_cell(verdict)}"
            show(f"    {kind.capitalize()}: {found or 'missing'}")
    for caution in written.cautions:
        show(printable(caution))
    show(f"The report is at {printable(page)}, with Markdown, LaTeX, CSV and figures beside it.")


def print_summary(summary: "StudySummary") -> None:
    """Each grid's scores and differences from its base, the best row, and where the files are."""
    from pipeline.console import printable
    from pipeline.report import PAGE

    for section in summary.sections:
        print_table(section.tables[0])
        for table in section.tables:
            if table.name.endswith("_differences"):
                print_differences(table)
    for line in (*summary.cautions, summary.outcome.sentence):
        show(printable(line))
    for kind, paths in zip(("Table", "Figure"), summary.files(), strict=True):
        for path in paths:
            show(printable(f"{kind}: {path}"))
    if summary.folder:
        show(printable(f"Report: {summary.folder / PAGE}"))


def print_table(table: "Table") -> None:
    from pipeline.console import printable

    show(f"\n{printable(table.heading)}")
    show_table(table.header, table.rows, table.labels)
    show(printable(" ".join(table.notes)) + "\n")


def print_differences(table: "Table") -> None:
    """One measure above the other, as both do not fit across a terminal. Costs go with the last."""
    from pipeline.console import printable

    show(printable(table.heading))
    for columns in slice(1, 3), slice(3, None):
        rows = [[row[0], *row[columns]] for row in table.rows]
        show_table([table.header[0], *table.header[columns]], rows)
    show(printable(" ".join(table.notes)) + "\n")
