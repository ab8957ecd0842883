"""The report: the paper's tables and figures from a study's runs, with honest intervals."""

from pipeline.experiment.studies import Study, StudyGrid, all_studies
from pipeline.report import overview, paper
from pipeline.report.curves import curves_section
from pipeline.report.document import Report, Section
from pipeline.report.examples import find_examples
from pipeline.report.files import PAGE, summary, write_files
from pipeline.report.results import Results, choose
from pipeline.report.robustness import robustness_section
from pipeline.report.single_runs import single_runs_section
from pipeline.report.sweep import sweep_section
from pipeline.report.tables import grid_tables
from pipeline.storage import Location
from pipeline.tracking import synced_store

__all__ = ["PAGE", "Report", "summary", "write_report"]


def write_report(
    workspace: Location,
    out: Location | None = None,
    *,
    data: str | None = None,
    study: str | None = None,
    tracking_uri: str | None = None,
) -> Report:
    """Write the report of a study, by default the latest, to `out` or to `<workspace>/report`."""
    dataset, chosen = choose(workspace, data, study)
    results = Results(synced_store(workspace, tracking_uri), dataset, chosen)
    report = _compose(results, all_studies(workspace), out or workspace / "report")
    write_files(report)
    return report


def _compose(results: Results, studies: list[Study], folder: Location) -> Report:
    study, dataset = results.study, results.dataset
    grids = dict(study.grids) if study else {}
    numbered = [grids.pop(name) for name in (*paper.TABLE_NUMBERS, "eps") if name in grids]
    candidates = [
        *(_grid_section(results, grid) for grid in numbered),
        curves_section(results),
        robustness_section(results),
    ]
    own = [_grid_section(results, grid) for grid in grids.values()]
    # Someone who has tuned only grids of their own wants those first.
    candidates = candidates + own if any(g.requested for g in numbered) else own + candidates
    sections = [s for s in (*candidates, single_runs_section(results, studies)) if s]
    findings, examples = overview.findings(results), find_examples(results)
    cautions = list(overview.cautions(results))
    if not sections:
        cautions.append("There are no runs on this data yet. Start some with train or tune.")
    return Report(
        folder=folder,
        title=f"A3Net on {results.source}",
        source=results.source,
        identity={
            "data": dataset.name,
            "synthetic": dataset.synthetic,
            "comparable_with_paper": not any(overview.reasons_not_comparable(results)),
            "study": study and study.id,
        },
        facts=overview.facts(results, studies),
        cautions=cautions,
        findings=findings,
        sections=[Section("Data", [overview.data_table(results)]), *sections],
        method=overview.METHOD,
        examples=examples,
    )


def _grid_section(results: Results, grid: StudyGrid) -> Section:
    if grid.sweep:
        return sweep_section(results, grid)
    return Section(grid.title, grid_tables(results, grid))
