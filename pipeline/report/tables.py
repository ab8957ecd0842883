"""The table of scores that every test gets."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from a3net.scoring.metrics import Metric
from pipeline.evaluation.intervals import Mean
from pipeline.evaluation.lookup import PAPER_GRIDS, base_of
from pipeline.evaluation.tests import Test
from pipeline.evaluation.verdicts import BETTER, WORSE
from pipeline.experiment.dose import LOSS_RISE, percent
from pipeline.experiment.runs import digest
from pipeline.experiment.settings import varied_settings
from pipeline.experiment.spaces import spell
from pipeline.experiment.studies import StudyGrid, StudyRow
from pipeline.report import paper
from pipeline.report.comparisons import verdict_on
from pipeline.report.differences import add_run_times, difference_tables
from pipeline.report.document import Cell, Datum, Table
from pipeline.report.marks import explained, in_words, other_counts, run_flags, usual_count
from pipeline.report.results import Results


class Column(NamedTuple):
    heading: str
    test: Test
    metric: Metric
    rate: str = ""  # a tagger's precision or recall, in place of the metric's own figure

    @property
    def key(self) -> str:
        return f"{self.metric.path[0]}_{self.rate or self.metric.path[1]}"

    def mean(self, results: Results, row: StudyRow, seeds: Sequence[int] = ()) -> Mean:
        if self.rate:
            return results.recorded(row, f"{self.test.name}/{self.metric.name}/{self.rate}", seeds)
        return results.mean(row, self.test, self.metric, seeds)


def file_name(grid: StudyGrid) -> str:
    if grid.name in paper.TABLE_NUMBERS:
        return f"table{paper.TABLE_NUMBERS[grid.name]}"
    safe = re.sub(r"[^a-z0-9]+", "-", grid.name.lower())[:40].strip("-")
    return f"grid-{safe}" if safe == grid.name else f"grid-{safe}-{digest(grid.name)[:6]}"


def split_tables(results: Results, grid: StudyGrid, chosen: Mapping[str, str]) -> list[Table]:
    """A grid's tables on the data's own split. `chosen` marks rows as (best) or (tied)."""
    test, name, number = results.test, file_name(grid), paper.TABLE_NUMBERS.get(grid.name)
    shown = [(test, metric) for metric in results.metric.family]
    if test is not results.validation and not number:
        shown.insert(0, (results.validation, results.metric))
    named = shown[0][0] is results.validation
    columns = [Column(f"{t.name.capitalize()} " * named + m.label, t, m) for t, m in shown]
    tables = [score_table(results, grid, name, grid.title, grid.rows, columns, chosen)]
    rates = [
        Column(f"{metric.name.capitalize()} {rate[0].upper()}", test, metric, rate)
        for metric in results.metric.family
        for rate in metric.rates
    ]
    on_validation = [Column("", results.validation, metric) for metric in results.metric.family]
    for row, datum in zip(grid.rows, tables[0].data[-len(grid.rows) :], strict=True):
        datum |= _means(results, row, rates) | _means(results, row, on_validation, "validation_")
        printed = _printed(results, grid, row)
        datum |= {f"paper_{kind}_{rate}": score for (kind, rate), score in printed.items()}
        if not number:
            datum["best_on_validation"] = chosen.get(row.name) == "(best)"
            datum["tied_with_best"] = chosen.get(row.name) == "(tied)"
    del tables[0].data[: -len(grid.rows)]
    _add_loss_rise(results, grid, tables[0])
    if rates and (taggers := [r for r in grid.rows if r.settings.model.gives_several_answers]):
        title = f"{grid.title}: precision and recall"
        table = score_table(results, grid, f"{name}_taggers", title, taggers, rates)
        table.notes.append("A tagger gives no answer or several. For the others, P and R equal F1.")
        table.data, table.folded = [], True  # the grid's own CSV file has these figures
        tables.append(table)
    differences = difference_tables(results, grid, name, grid.title, [test])
    if differences and grid.name not in PAPER_GRIDS:
        add_run_times(results, differences[0])
    tables += differences
    for table in tables if number else ():
        table.number = f"Table {number}" + ", continued" * (table is not tables[0])
    return tables


def score_table(
    results: Results,
    grid: StudyGrid,
    name: str,
    title: str,
    rows: Sequence[StudyRow],
    columns: Sequence[Column],
    chosen: Mapping[str, str] = {},
) -> Table:
    """A line for each row. Its data has one for each test and row."""
    table, settings = Table(name, title, ["Model"]), own_settings(grid)
    reference = results.reference_of(grid)
    for row in rows:
        flags = run_flags(results.finished(row).values())
        marks = "†" * (flags["best_epoch_was_last"] > 0) + "‡" * (flags["code_versions"] > 1)
        cell = Cell(row.label, style="base" * (row is reference), mark=marks)
        cell.aside, cell.in_paper = chosen.get(row.name, ""), in_words(grid, row)
        table.rows.append([cell])

    def add(heading: str, cells: Iterable[Cell]) -> None:
        table.header.append(heading)
        for line, cell in zip(table.rows, cells, strict=True):
            line.append(cell)

    said = ("adversarial.epsilon.",) * grid.sweep  # by the labels of a sweep over ε
    parts = ((part, row) for row in rows for part in settings[row.name].split(", "))
    unsaid = (part not in row.label and not part.startswith(said) for part, row in parts)
    if grid.name not in PAPER_GRIDS and any(unsaid):
        table.labels = 2
        add("Settings", (Cell(settings[row.name], style="settings") for row in rows))
    means = [[column.mean(results, row) for row in rows] for column in columns]
    usual = usual_count(mean.seeds for own in means for mean in own)
    printed = [_printed(results, grid, row) for row in rows]
    for column, own in zip(columns, means, strict=True):
        cells = list(_mean_cells(own, rows, usual))
        _mark(results, grid, rows, column, cells)
        add(column.heading, cells)
        if column.metric is results.metric and not column.rate and not column.test.worst_case:
            table.main = len(table.header) - 1
        if any(printed) and column.test is results.test:
            theirs = (scores.get((column.metric.name, column.rate or "f1")) for scores in printed)
            add("Paper", (Cell(f"{x:.2f}" if x else "–", style="paper") for x in theirs))

    for test in dict.fromkeys(column.test for column in columns):
        for row in rows:
            records = results.finished(row, test).values()
            datum: Datum = {"row": row.name, "label": row.label, **test.details}
            datum |= {"seeds": len(records), "planned_seeds": len(row.runs)}
            datum |= _means(results, row, [column for column in columns if column.test is test])
            table.data.append(datum | {"settings": settings[row.name]} | run_flags(records))
    splits = " and ".join(dict.fromkeys(c.test.name for c in columns if c.test in results.splits))
    note = "Percent" + f", on {splits}" * bool(splits)
    if usual:
        note += f": mean ± standard error over {usual} seeds" if usual > 1 else ", from 1 seed"
    table.notes.append(f"{note}.")
    if any(cell.mark == "*" for line in table.rows for cell in line[1:]):
        table.notes.append(
            f"* Differs significantly from {results.reference_name(grid)} (5%, over seeds and "
            "questions, with Holm's correction for the other rows)."
        )
    if any(cell.best for line in table.rows for cell in line):
        table.notes.append("Bold: the highest mean, over the seeds that the rows share.")
    counts = (max(own[place].seeds for own in means) for place in range(len(rows)))
    table.paper_notes += other_counts([line[0] for line in table.rows], counts, usual)
    if "Paper" in table.header:
        table.notes.append("Paper: the figure that the A3Net paper reports for full WebQA.")
    return explained(table)


def own_settings(grid: StudyGrid) -> dict[str, str]:
    """By row, the settings in which it differs from the base."""
    base, *varied = varied_settings([row.settings for row in (base_of(grid), *grid.rows)])
    changed = ({k: v for k, v in own.items() if v != base[k]} for own in varied)
    # A setting that the row's kind of model lacks is not worth a mention, but a target is.
    kept = ({k: v for k, v in c.items() if v is not None or "epsilon" in k} for c in changed)
    return {row.name: spell(own) for row, own in zip(grid.rows, kept, strict=True)}


def _printed(results: Results, grid: StudyGrid, row: StudyRow) -> dict[tuple[str, str], float]:
    return paper.scores(grid.name, row.name, row.settings) if results.is_webqa else {}


def _means(results: Results, row: StudyRow, columns: Sequence[Column], prefix: str = "") -> Datum:
    means = {prefix + column.key: column.mean(results, row) for column in columns}
    return {k: v for key, m in means.items() for k, v in ((key, m.value), (f"{key}_se", m.error))}


def _mean_cells(means: Sequence[Mean], rows: Sequence[StudyRow], usual: int) -> Iterable[Cell]:
    for mean, row in zip(means, rows, strict=True):
        if mean.value is None:
            yield Cell("missing", style="missing")
            continue
        seeds = f"{mean.seeds} of {len(row.runs)}" if mean.seeds < len(row.runs) else mean.seeds
        detail = "" if mean.error is None else f"± {mean.error:.2f}"
        yield Cell(f"{mean.value:.2f}", detail, "score", aside=f"(n={seeds})" * (seeds != usual))


def _mark(
    results: Results, grid: StudyGrid, rows: Sequence[StudyRow], column: Column, cells: list[Cell]
) -> None:
    """The highest score, and those that the tables of differences call better or worse."""
    test, seeds = column.test, results.shared_seeds(rows, column.test)
    means = [column.mean(results, row, seeds).value for row in rows]
    scores = [round(mean, 2) for mean in means if mean is not None]
    is_judged = not column.rate and (test is results.test or test is not results.validation)
    for row, mean, cell in zip(rows, means, cells, strict=True):
        cell.best = mean is not None and min(scores) < round(mean, 2) == max(scores)
        if is_judged:
            verdict = verdict_on(
                results, grid, row, results.reference_of(grid), test, column.metric
            )
            if verdict and verdict.conclusion in (BETTER, WORSE):
                cell.mark, cell.style = "*", f"score {verdict.conclusion}"


def _add_loss_rise(results: Results, grid: StudyGrid, table: Table) -> None:
    rises = [results.loss_rise(row) for row in grid.rows]
    for datum, rise in zip(table.data, rises, strict=True):
        datum[LOSS_RISE] = rise
    if any(rises):
        table.header.append("Loss rise")
        for line, rise in zip(table.rows, rises, strict=True):
            line.append(Cell("–" if rise is None else percent(rise)))
        table.notes.append("Loss rise: how much the perturbation raised the training loss.")
