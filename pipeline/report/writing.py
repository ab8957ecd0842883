"""The `report` stage, and the summary that `tune` and `evaluate` end with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from a3net.errors import InputError
from pipeline.console import warn
from pipeline.experiment.studies import StudyRecord, choose_study
from pipeline.outputs import Place
from pipeline.report.compose import compose
from pipeline.report.document import Datum, Report, Section
from pipeline.report.files import render, report_folder
from pipeline.report.outcome import Outcome
from pipeline.report.overview import weak_perturbations
from pipeline.report.publishing import publish
from pipeline.report.results import Results
from pipeline.storage import Location
from pipeline.tracking import synced_store


def write_report(
    workspace: Location,
    out: Place | None = None,
    *,
    data: str | None = None,
    study: str | None = None,
    reference: str | None = None,
    tracking_uri: str | None = None,
    force: bool = False,
) -> Report:
    """Write a study's report, by default the latest's, to `out` or to its usual folders.

    Differences are from the row `reference`. MLflow keeps the report against each grid's base.
    """
    dataset, chosen = choose_study(workspace, data, study)
    places = [out] if out else _usual_folders(workspace, chosen)
    outputs = [report_folder(place, force) for place in places]
    results = Results(synced_store(workspace, tracking_uri), dataset, chosen, reference)
    report = compose(results, outputs[0].folder)
    files = render(report)
    for output in outputs:
        output.write(files)
    if reference is None:
        publish(results, report, files)
    return report


def _usual_folders(workspace: Location, study: StudyRecord | None) -> list[Location]:
    """The study's own, and `report/`, which holds the latest report of any."""
    return [*([study.report_folder(workspace)] if study else []), workspace / "report"]


@dataclass(frozen=True)
class StudySummary:
    results: Results
    report: Report
    is_written: bool
    grids: Sequence[str]  # that the command asked for

    @property
    def outcome(self) -> Outcome:
        grids = {grid.name: grid for grid in self.results.grids}
        return Outcome.of(self.results, [grids[name] for name in self.grids])

    def sections(self, test: str | None = None) -> list[Section]:
        return [s for s in self.report.sections if s.grid in self.grids and s.test == test]

    def files(self, test: str | None = None) -> Datum:
        """The paths of the first table of scores, of its figure and of the page."""
        first, folder = self.sections(test)[:1] * self.is_written, self.report.folder
        return {
            "table": next((str(folder / f"{s.tables[0].name}.csv") for s in first), None),
            "figure": next((str(folder / f"{f.name}.png") for s in first for f in s.figures), None),
            "report": str(self.report.page) if self.is_written else None,
        }

    def as_json(self) -> Datum:
        outcome = self.outcome
        ranked = {"best": outcome.best and outcome.best["name"], "tied": outcome.tied}
        ranked["undecided"] = outcome.undecided
        ranked["doses"] = [datum for section in self.sections() for datum in section.doses]
        return {"metric": outcome.metric.name, "rows": outcome.rows} | ranked | self.files()


def summarize_study(
    workspace: Location,
    study: str,
    grids: Sequence[str] = (),
    tracking_uri: str | None = None,
    data_flags: Sequence[str] | None = None,
) -> StudySummary:
    """Write a study's report to its usual folders, and say what these grids, or all, found.

    The work is done by now, so neither a broken store nor an occupied folder is an error.
    With `tune`'s `data_flags`, it warns of a perturbation that is too small to matter.
    """
    dataset, chosen = choose_study(workspace, None, study)
    try:
        store = synced_store(workspace, tracking_uri)
    except InputError as error:
        warn(str(error))
        store = synced_store(workspace, scratch=True)
    results = Results(store, dataset, chosen)
    report = compose(results, workspace / "report")
    for message in weak_perturbations(results, grids, data_flags) if data_flags is not None else ():
        warn(message)
    files, written = render(report), []
    for folder in _usual_folders(workspace, chosen):
        try:
            report_folder(folder).write(files)
            written.append(folder)
        except InputError as error:
            warn(f"The report was not written; `a3net-pipeline report` writes it. {error}")
    publish(results, report, files)
    report = replace(report, folder=(*written, report.folder)[0])
    return StudySummary(results, report, bool(written), grids or [g.name for g in results.grids])
