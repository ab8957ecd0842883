"""The `report` stage, and the summary that `tune` ends with."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from a3net.errors import InputError
from pipeline.console import warn
from pipeline.experiment.studies import all_studies
from pipeline.outputs import Place
from pipeline.report.compose import compose
from pipeline.report.document import Report, Section
from pipeline.report.files import PAGE, render, report_folder
from pipeline.report.outcome import Outcome
from pipeline.report.publishing import publish, publish_studies
from pipeline.report.results import Results, choose
from pipeline.storage import Location
from pipeline.tracking import synced_store


def write_report(
    workspace: Location,
    out: Place | None = None,
    *,
    data: str | None = None,
    study: str | None = None,
    tracking_uri: str | None = None,
    force: bool = False,
) -> Report:
    """Write the report of a study, by default the latest, to `out` or to `<workspace>/report`."""
    dataset, chosen = choose(workspace, data, study)
    output = report_folder(out or workspace / "report", force)
    results = Results(synced_store(workspace, tracking_uri), dataset, chosen)
    report = compose(results, all_studies(workspace), output.folder)
    files = render(report)
    output.write(files)
    publish(results, report, files)
    publish_studies(results.store, only_new=True)
    return report


@dataclass(frozen=True)
class StudySummary:
    outcome: Outcome
    sections: list[Section]  # of the grids that were asked for
    cautions: list[str]
    folder: Location | None  # None if the report could not be written

    def as_json(self) -> dict[str, Any]:
        ranking, folder = self.outcome.ranking, self.folder
        tables, figures = self.files()
        return {
            "rows": self.outcome.rows,
            "best": ranking and ranking.best,
            "tied": ranking.tied if ranking else [],
            "table": next(iter(tables), None),
            "figure": next(iter(figures), None),
            "report": folder and str(folder / PAGE),
        }

    def files(self) -> tuple[list[str], list[str]]:
        """The paths of each grid's table of scores, and of its figure."""
        if not self.folder:
            return [], []
        tables = [str(self.folder / f"{section.tables[0].name}.csv") for section in self.sections]
        figures = [f for section in self.sections for f in section.figures if f.images]
        return tables, [str(self.folder / f"{figure.name}.png") for figure in figures]


def summarize_study(
    workspace: Location, study: str, grids: Sequence[str], tracking_uri: str | None = None
) -> StudySummary:
    """Write a study's report, and say what these grids of it found.

    The training is done by now, so neither a broken store nor an occupied folder is an error.
    """
    dataset, chosen = choose(workspace, None, study)
    assert chosen
    try:
        store = synced_store(workspace, tracking_uri)
    except InputError as error:
        warn(str(error))
        store = synced_store(workspace, scratch=True)
    results = Results(store, dataset, chosen)
    report = compose(results, all_studies(workspace), workspace / "report")
    files, folder = render(report), None
    try:
        report_folder(report.folder).write(files)
        folder = report.folder
    except InputError as error:
        warn(f"The report was not written; `a3net-pipeline report` writes it. {error}")
    publish(results, report, files)
    outcome = Outcome.of(results, [chosen.grids[name] for name in grids])
    sections = [section for name in grids for section in report.sections if section.grid == name]
    return StudySummary(outcome, sections, report.cautions, folder)
