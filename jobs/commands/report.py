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
        typer.Option(metavar="FOLDER", help="Default: the study's own folder, and report/."),
    ] = None,
    data: Data = None,
    study: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A study's name or id. Default: the latest."),
    ] = None,
    reference: Annotated[
        str | None,
        typer.Option(metavar="ROW", help="Set all rows against this one. Default: the base."),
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
        Location(workspace),
        out,
        data=data,
        study=study,
        reference=reference,
        tracking_uri=tracking_uri,
        force=force,
    )
    print_report(written, as_json)


def print_report(written: "Report", as_json: bool = False) -> None:
    """What ran, the first table of scores, what it shows, and where the rest is."""
    from pipeline.console import printable, warn
    from pipeline.report import summary

    if as_json:
        for caution in written.notices:
            warn(printable(caution))
        print_json({"report": str(written.page), **summary(written)})
        return
    facts = [f"{n}: {written.facts[n]}." for n in ("Preset", "Runs") if n in written.facts]
    show(printable(" ".join([f"{written.title}.", *facts])))
    for section in written.sections[:1]:
        print_table(section.tables[0])
    for finding in written.findings:
        gain = f"{finding.difference} {written.metric.label}"
        show(printable(f"{finding.question}: {gain}, {finding.verdict}."))
    summaries = dict.fromkeys(text for section in written.sections for text in section.summary)
    for line in *summaries, *written.notices:
        show(printable(line))
    show(f"Report: {printable(written.page)}")


def print_summary(summary: "StudySummary", test: str | None = None) -> None:
    """Each grid's scores and differences from its base, the best row, and where the files are."""
    from pipeline.console import printable

    for section in summary.sections(test):
        print_table(section.tables[0])
        for table in section.tables:
            if table.name.endswith("_differences"):
                print_table(table, skipped=(3, 4))  # two measures do not fit across a terminal
    headlines = [text for s in summary.sections(test) for text in (s.headline, *s.summary)]
    for line in filter(None, (*summary.report.cautions, *headlines)):
        show(printable(line))
    for kind, path in summary.files(test).items():
        if path:
            show(printable(f"{kind.capitalize()}: {path}"))


def print_table(table: "Table", skipped: tuple[int, ...] = ()) -> None:
    from pipeline.console import printable

    show(f"\n{printable(table.heading)}")
    lines = [list(table.header), *([str(cell) for cell in row] for row in table.rows)]
    header, *rows = ([c for n, c in enumerate(line) if n not in skipped] for line in lines)
    show_table(header, rows, table.labels)
    show(printable(" ".join(table.notes + table.page_notes)) + "\n")
