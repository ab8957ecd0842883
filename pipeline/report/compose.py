"""Puts a report together from a study's results."""

from pipeline.experiment.studies import Study, StudyGrid
from pipeline.report import overview, paper, sweep
from pipeline.report.comparisons import rank
from pipeline.report.curves import curves_section
from pipeline.report.differences import difference_tables
from pipeline.report.document import Report, Section, Table
from pipeline.report.examples import find_examples
from pipeline.report.grid_figures import grid_figure
from pipeline.report.results import Results
from pipeline.report.robustness import robustness_section
from pipeline.report.single_runs import single_runs_section
from pipeline.report.tables import score_tables
from pipeline.storage import Location
from pipeline.tracking.parents import planned_runs

_OF_THE_PAPER = (*paper.TABLE_NUMBERS, "eps")


def compose(results: Results, studies: list[Study], folder: Location) -> Report:
    study, dataset = results.study, results.dataset
    grids = study.grids if study else {}
    shown = {name: grid for name, grid in grids.items() if _is_tuned(results, grid)}
    untuned = [grid for name, grid in grids.items() if name not in shown]
    # A user's own grids come first.
    own = [grid for name, grid in shown.items() if name not in _OF_THE_PAPER]
    ordered = own + [shown[name] for name in _OF_THE_PAPER if name in shown]
    candidates = [
        *(_grid_section(results, grid) for grid in ordered),
        curves_section(results),
        *(robustness_section(results, grid, "main" in shown) for grid in ordered),
        single_runs_section(results, studies),
    ]
    sections = [section for section in candidates if section]
    unlisted = [table for grid in untuned for table in _untuned_tables(results, grid)]
    findings, examples = overview.findings(results), find_examples(results)
    cautions = list(overview.cautions(results))
    if not sections:
        cautions.append("There are no runs on this data yet. Start some with train or tune.")
    facts = overview.facts(results, studies)
    if untuned:
        facts["Grids not tuned"] = ", ".join(grid.name for grid in untuned)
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
        facts=facts,
        cautions=cautions,
        findings=findings,
        sections=[Section("Data", [overview.data_table(results)]), *sections],
        untuned=unlisted,
        method=overview.METHOD,
        examples=examples,
    )


def _is_tuned(results: Results, grid: StudyGrid) -> bool:
    """A grid that nobody asked for counts if it has results that no other grid shows."""
    asked = planned_runs(results.study, requested_only=True)
    done = {record.id for row in grid.rows for record in results.finished(row.runs).values()}
    return grid.requested or bool(done - asked)


def _grid_section(results: Results, grid: StudyGrid) -> Section:
    if grid.sweep:
        grid = sweep.in_order(grid)
        series = sweep.find_series(results, grid)
        rankings, figure = [s.ranking for s in series], sweep.epsilon_figure(results, grid, series)
    else:
        ranking = rank(results, grid.rows)
        rankings = [ranking] if ranking and grid.name not in paper.TABLE_NUMBERS else []
        figure = grid_figure(results, grid, ranking)
    tables = score_tables(results, grid, rankings) + difference_tables(results, grid)
    return Section(grid.title, tables, [figure], grid.name)


def _untuned_tables(results: Results, grid: StudyGrid) -> list[Table]:
    return score_tables(results, grid, []) + difference_tables(results, grid)
