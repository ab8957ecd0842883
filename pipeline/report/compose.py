"""Puts a report together from a study's results. Its findings are read off its tables."""

import itertools
from collections.abc import Iterator, Sequence

from pipeline.evaluation.file_tests import FileTest
from pipeline.evaluation.tests import Test
from pipeline.evaluation.verdicts import BETTER, WORSE
from pipeline.experiment.studies import StudyGrid, StudyRow, all_studies
from pipeline.report import overview, paper
from pipeline.report.comparisons import Ranking, by_role, rank, role_of
from pipeline.report.document import Cell, Finding, Report, Section, counted
from pipeline.report.examples import adversarial_examples
from pipeline.report.figures import epsilon_series, grid_figure, training_figures
from pipeline.report.results import Results, base_of
from pipeline.report.tables import (
    Column,
    difference_tables,
    file_name,
    score_table,
    split_tables,
    verdict_cells,
)
from pipeline.storage import Location

_AGAINST = {
    "base": "the base",
    "control": "a second pass with ε = 0",
    "noise": "random noise of the same size",
}


def compose(results: Results, folder: Location) -> Report:
    sections, findings = list[Section](), list[Finding]()
    for grid in map(_in_order, results.grids):
        ranking = rank(results, grid.rows)
        own = [(results.test, _on_split(results, grid))]
        own += [(f.tests[-1], s) for f in results.files if (s := _on_file(results, grid, f))]
        sections += [section for _, section in own]
        if ranking:
            findings = findings or list(_findings(results, grid, ranking.best, own[0][1]))
            for test, section in own:
                section.headline = _headline(results, grid, ranking, test, section)
    examples = None
    for grid in results.grids:
        if (row := by_role(grid).get("adversarial")) and results.finished(row):
            sections.append(Section("During training", figures=training_figures(results, grid)))
            examples = adversarial_examples(results, grid)
            break
    sections += filter(None, (_under_stress(results, grid) for grid in results.grids))
    dataset, comparable = results.dataset, not any(overview.reasons_not_comparable(results))
    source = dataset.name + " (synthetic data)" * dataset.synthetic
    return Report(
        folder=folder,
        source=source,
        metric=results.metric,
        identity={
            "data": dataset.name,
            "synthetic": dataset.synthetic,
            "comparable_with_paper": comparable,
            "study": results.study and results.study.id,
        },
        provenance=f"Data: {source}."
        + " Not comparable with the paper." * (results.is_webqa and not comparable),
        findings=findings,
        sections=[*sections, Section("Data", [overview.data_table(results)])],
        examples=examples,
        facts=overview.facts(results, all_studies(results.store.workspace)),
        reused=overview.reused(results),
        cautions=list(overview.cautions(results)),
        method=overview.method(results),
    )


def _in_order(grid: StudyGrid) -> StudyGrid:
    swept = [row for rows in epsilon_series(grid).values() for row in rows.values()]
    return grid.model_copy(update={"rows": [row for row in grid.rows if row not in swept] + swept})


def _on_split(results: Results, grid: StudyGrid) -> Section:
    groups = [list(rows.values()) for rows in epsilon_series(grid).values()] or [grid.rows]
    chosen: dict[str, str] = {}
    for rows in groups if grid.name not in paper.TABLE_NUMBERS else ():
        if ranking := rank(results, rows):
            chosen |= {row.name: "(tied)" for row in ranking.tied} | {ranking.best.name: "(best)"}
    figure = grid_figure(results, grid, f"{file_name(grid)}_figure", grid.title, results.splits)
    tables = split_tables(results, grid, chosen)
    return Section(grid.title, tables, [figure] if figure else [], grid.name)


def _on_file(results: Results, grid: StudyGrid, file: FileTest) -> Section | None:
    tests, name = file.tests, f"{file_name(grid)}_{file.id}"
    if not any(results.finished(row, tests[0]) for row in grid.rows):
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
        table.notes.append("Some runs are not scored on this file yet. Evaluate the study again.")
    table.notes += file.cautions
    tables = [table, *difference_tables(results, grid, name, title, tests)]
    figure = grid_figure(results, grid, f"{name}_figure", title, tests)
    return Section(title, tables, [figure] if figure else [], grid.name, tests[0].name)


def _under_stress(results: Results, grid: StudyGrid) -> Section | None:
    """Only for a grid with stressed rows that no earlier grid shows."""
    rows = [r for r in grid.rows if any(results.finished(r, test) for test in results.stress)]
    earlier = [r.settings for g in results.grids[: results.grids.index(grid)] for r in g.rows]
    if all(row.settings in earlier for row in rows):
        return None
    name = "robustness" if grid.name == "main" else f"{file_name(grid)}_robustness"
    title, tables = "Robustness" if grid.name == "main" else f"{grid.title}: robustness", []
    for metric in results.metrics:
        columns = [Column(test.label, test, metric) for test in results.stress]
        heading = f"{metric.label} under changed input"
        table = score_table(results, grid, f"{name}_{metric.name}", heading, rows, columns)
        # There are more conditions than rows, so they go down the page.
        across = [list(cells) for cells in zip(map(Cell, table.header), *table.rows, strict=True)]
        table.header, table.rows = ["Input", *map(str, across[0][1:])], across[table.labels :]
        table.labels, table.folded = 1, metric is not results.metric
        tables.append(table)
    scored = [
        (r, t) for row in rows for t in results.stress for r in results.finished(row, t).values()
    ]
    if not all(results.values(*each) for each in scored):
        tables[0].notes.append(
            "Some runs kept no answers under stress, so differences leave them out. "
            "The command reproduce measures them again."
        )
    return Section(title, tables + difference_tables(results, grid, name, title, results.stress))


def _headline(
    results: Results, grid: StudyGrid, ranking: Ranking, test: Test, section: Section
) -> str:
    """Which row won on validation and by how much on the test, and which others differ there."""
    base, best, metric = base_of(grid), ranking.best, results.metric
    against_base = {
        each.row.name: (each.row.label, verdict)
        for table in section.tables
        for each in table.comparisons
        if each.reference is base and each.test is test and (verdict := each.verdicts.get(metric))
    }
    text = f"Best on validation: {best.label}{' (the base)' * (best is base)}"
    if ranking.seeds:
        text += f", on the {counted(len(ranking.seeds), 'seed')} that all rows share"
    if rivals := [row.label for row in ranking.undecided]:
        whom = " or ".join(rivals) if len(rivals) < 3 else f"{len(rivals)} other rows"
        text += f", but not significantly ahead of {whom}"
    if (score := results.mean(best, test).value) is not None:
        text += f". It scores {score:.2f} {metric.label} on {test.label}"
    _, own = against_base.pop(best.name, ("", None))
    if own:
        difference, verdict_cell = verdict_cells(own)
        text += f", {difference} against the base ({verdict_cell})"
    for conclusion in BETTER, WORSE:
        if labels := [label for label, v in against_base.values() if v.conclusion == conclusion]:
            lead = "also " * bool(own and own.conclusion == conclusion) + conclusion
            text += f". {lead.capitalize()} than the base: {_few(labels)}"
    return f"{text}."


def _few(labels: Sequence[str]) -> str:
    return "; ".join(labels[:4]) + f"; and {len(labels) - 4} more" * (len(labels) > 4)


def _findings(
    results: Results, grid: StudyGrid, best: StudyRow, section: Section
) -> Iterator[Finding]:
    """The lines of the paper's adversarial row or, in a grid without one, of the best row."""
    row = by_role(grid).get("adversarial", best)
    for table in (table for table in section.tables if table.comparisons):
        for each, line, datum in zip(table.comparisons, table.rows, table.data, strict=True):
            if each.row is row and each.runs:
                role = role_of(grid, each.reference)
                question = f"{row.label} against {_AGAINST.get(role, each.reference.label)}"
                against = {"against": role or each.reference.name, "table": table.name}
                yield Finding(question, line[1], line[2], datum | against)
