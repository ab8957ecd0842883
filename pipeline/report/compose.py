"""Puts a report together from a study's results."""

import itertools

from pipeline.evaluation.file_tests import FileTest
from pipeline.experiment.studies import StudyGrid, all_studies
from pipeline.report import findings, overview, paper
from pipeline.report.comparisons import Ranking, by_role, rank
from pipeline.report.differences import difference_tables
from pipeline.report.document import Finding, Report, Section
from pipeline.report.examples import changed_examples
from pipeline.report.figures import grid_figure, training_figures
from pipeline.report.results import Results
from pipeline.report.series import epsilon_series
from pipeline.report.tables import (
    Column,
    file_name,
    score_table,
    split_tables,
)
from pipeline.storage import Location


def compose(results: Results, folder: Location) -> Report:
    sections, cards, examples = list[Section](), list[Finding](), None
    grids = list(map(_in_order, results.grids))
    for grid in grids:
        ranking = rank(results, grid.rows)
        sections.append(first := _on_split(results, grid, ranking))
        sections += filter(None, (_on_file(results, grid, ranking, f) for f in results.files))
        if not cards and (leader := findings.leader(results, grid, grid.rows)):
            cards = list(findings.cards(results, grid, leader, first))
            examples = changed_examples(results, results.reference_of(grid), leader)
    for grid in grids:
        if (row := by_role(grid).get("adversarial")) and results.finished(row):
            sections.append(Section("During training", figures=training_figures(results, grid)))
            break
    sections += filter(None, (_under_stress(results, grids, n) for n in range(len(grids))))
    dataset, comparable = results.dataset, not any(overview.reasons_not_comparable(results))
    source, study = dataset.name + " (synthetic data)" * dataset.synthetic, results.study
    return Report(
        folder=folder,
        title=f"Study {study.name} on {source}" if study else f"The data set {source}",
        metric=results.metric,
        identity={
            "data": dataset.name,
            "synthetic": dataset.synthetic,
            "comparable_with_paper": comparable,
            "study": study and study.id,
        },
        provenance=f"Data: {source}."
        + " Not comparable with the paper." * (results.is_webqa and not comparable),
        findings=cards,
        sections=[*sections, Section("Data", [overview.data_table(results)])],
        examples=examples,
        facts=overview.facts(results, all_studies(results.store.workspace)),
        plugins=overview.plugin_sources(results),
        reused=overview.reused(results),
        weak=list(overview.weak_perturbations(results)),
        cautions=list(overview.cautions(results)),
        method=overview.method(results),
    )


def _in_order(grid: StudyGrid) -> StudyGrid:
    """Later sweeps add their values in any order."""
    series = epsilon_series(grid).values() if grid.sweep or grid.axes else ()
    swept = [row for rows in series for row in rows.values()]
    return grid.model_copy(update={"rows": [row for row in grid.rows if row not in swept] + swept})


def _on_split(results: Results, grid: StudyGrid, ranking: Ranking | None) -> Section:
    chosen = {}
    if ranking and grid.name not in paper.TABLE_NUMBERS:
        chosen = {row.name: "(tied)" for row in ranking.tied} | {ranking.best.name: "(best)"}
    figure = grid_figure(results, grid, f"{file_name(grid)}_figure", grid.title, results.splits)
    tables = split_tables(results, grid, chosen)
    section = Section(grid.title, tables, [figure] if figure else [], grid.name)
    section.headline = findings.headline(results, grid, ranking, [results.test]) if ranking else ""
    for sentences, datum in findings.dose(results, grid):
        section.summary += sentences
        section.doses.append(datum)
    return section


def _on_file(
    results: Results, grid: StudyGrid, ranking: Ranking | None, file: FileTest
) -> Section | None:
    tests, name = file.tests, f"{file_name(grid)}_{file.id}"
    if not ranking or not any(results.finished(row, tests[0]) for row in grid.rows):
        return None
    columns = [
        Column(f"{test.details['case'].capitalize()} " * (len(tests) > 1) + m.label, test, m)
        for test, m in itertools.product(tests, results.metric.family)
    ]
    title = f"{grid.title}, on {file.name}"
    table = score_table(results, grid, name, title, grid.rows, columns)
    if len(tests) > 1:
        table.notes.append("Mean: over all pairs. Worst case: over each question's variants.")
    if any(len(results.finished(r, tests[0])) < len(results.finished(r)) for r in grid.rows):
        table.page_notes.append("Some runs are not scored on this file. Evaluate the study again.")
    table.notes += file.cautions
    tables = [table, *difference_tables(results, grid, name, title, tests)]
    figure = grid_figure(results, grid, f"{name}_figure", title, tests)
    headline = findings.headline(results, grid, ranking, tests)
    return Section(title, tables, [figure] if figure else [], grid.name, tests[0].name, headline)


def _under_stress(results: Results, grids: list[StudyGrid], place: int) -> Section | None:
    """Only for a grid with stressed rows that no earlier grid shows."""
    grid, earlier = grids[place], [row.settings for grid in grids[:place] for row in grid.rows]
    rows = [r for r in grid.rows if any(results.finished(r, test) for test in results.stress)]
    if all(row.settings in earlier for row in rows):
        return None
    name = "robustness" if grid.name == "main" else f"{file_name(grid)}_robustness"
    title, tables = "Robustness" if grid.name == "main" else f"{grid.title}: robustness", []
    for metric in results.metrics:
        columns = [Column(test.label, test, metric) for test in results.stress]
        heading = f"{metric.label} under changed input"
        table = score_table(results, grid, f"{name}_{metric.name}", heading, rows, columns)
        tables.append(table.transposed("Input"))  # there are more conditions than rows
        tables[-1].folded = metric is not results.metric
    scored = [
        (r, t) for row in rows for t in results.stress for r in results.finished(row, t).values()
    ]
    if not all(results.values(*each) for each in scored):
        tables[0].page_notes.append(
            "Some runs kept no answers under stress, so differences leave them out. "
            "The command reproduce measures them again."
        )
    tables += difference_tables(results, grid, name, title, results.stress)
    return Section(title, tables, summary=list(findings.robustness(results, grid, rows)))
