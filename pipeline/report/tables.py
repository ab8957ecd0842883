"""The two tables that every test gets: the rows' scores, and their differences."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from a3net.scoring.metrics import Metric
from pipeline.evaluation.intervals import Mean, bracketed, signed
from pipeline.evaluation.lookup import PAPER_GRIDS, base_of
from pipeline.evaluation.tests import Test
from pipeline.evaluation.verdicts import BETTER, OPEN, SAME, WORSE, Verdict
from pipeline.experiment.dose import LOSS_RISE
from pipeline.experiment.runs import digest
from pipeline.experiment.settings import varied_settings
from pipeline.experiment.spaces import spell
from pipeline.experiment.studies import StudyGrid, StudyRow
from pipeline.report import paper
from pipeline.report.comparisons import compare_rows, pairings, verdict_on
from pipeline.report.document import Cell, Datum, Table, counted, percent
from pipeline.report.results import Results
from pipeline.report.series import point
from pipeline.tracking import TrackedRun

_VERDICT_KEYS = (
    *("difference", "low", "high", "confidence"),
    *("conclusion", "p", "p_holm", "seeds_needed"),
)
_ASIDES = {
    "(n=": "n marks a row with a different number of seeds.",
    "(best)": "Best: the highest mean on validation, over the seeds that the rows share.",
    "(tied)": "Tied: shown to be within 1 point of the best there.",
}
_FOOTNOTES = {
    "†": "† The best epoch was the last in at least one run, so more epochs might gain.",
    "‡": "‡ These runs were trained by different versions of the code.",
}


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
        _add_run_times(results, differences[0])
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
        flags = _flags(results.finished(row).values())
        marks = "†" * (flags["best_epoch_was_last"] > 0) + "‡" * (flags["code_versions"] > 1)
        cell = Cell(row.label, style="base" * (row is reference), mark=marks)
        cell.aside, cell.in_paper = chosen.get(row.name, ""), _in_words(grid, row)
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
    usual = _usual(mean.seeds for own in means for mean in own)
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
            table.data.append(datum | {"settings": settings[row.name]} | _flags(records))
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
    table.paper_notes += _other_counts([line[0] for line in table.rows], counts, usual)
    if "Paper" in table.header:
        table.notes.append("Paper: the figure that the A3Net paper reports for full WebQA.")
    return _explained(table)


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


def _flags(records: Iterable[TrackedRun]) -> Datum:
    runs = list(records)
    return {
        "best_epoch_was_last": sum(r.metrics["best_epoch"] == r.metrics["epochs"] for r in runs),
        "code_versions": len({record.tags["code"] for record in runs}),
        "runs": " ".join(record.id for record in runs),
    }


def _usual(seeds: Iterable[int]) -> int:
    counts = Counter(filter(None, seeds))
    return max(counts, key=lambda count: (counts[count], count), default=0)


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


def _in_words(grid: StudyGrid, row: StudyRow) -> str:
    """A sweep's rows are named by their settings, which a paper does not print."""

    def name(key: str) -> str:
        last = key.rpartition(".")[2]
        return f"ε on {last}" if key.startswith("adversarial.epsilon.") else last.replace("_", " ")

    values = zip(grid.axes, point(grid, row), strict=True)
    text = ", ".join(
        f"{name(k)} = {v if isinstance(v, str | int) else f'{v:g}'}" for k, v in values
    )
    return text if row.label == row.name else ""


def _other_counts(names: Sequence[Cell], seeds: Iterable[int], usual: int) -> list[str]:
    pairs = zip(names, seeds, strict=True)
    odd = {cell.in_paper or cell.text: n for cell, n in pairs if n not in (0, usual)}
    groups = (
        (n, "; ".join(name for name in odd if odd[name] == n)) for n in sorted({*odd.values()})
    )
    return [f"From {counted(n, 'seed')}: {labels}." for n, labels in groups]


def _add_loss_rise(results: Results, grid: StudyGrid, table: Table) -> None:
    rises = [results.loss_rise(row).value for row in grid.rows]
    for datum, rise in zip(table.data, rises, strict=True):
        datum[LOSS_RISE] = rise
    if any(rises):
        table.header.append("Loss rise")
        for line, rise in zip(table.rows, rises, strict=True):
            line.append(Cell("–" if rise is None else percent(rise)))
        table.notes.append("Loss rise: how much the perturbation raised the training loss.")


def _explained(table: Table) -> Table:
    cells = [cell for line in table.rows for cell in line]
    marks, asides = "".join(c.mark for c in cells), "".join(c.aside for c in cells)
    table.notes += [meaning for mark, meaning in _FOOTNOTES.items() if mark in marks]
    table.page_notes += [meaning for aside, meaning in _ASIDES.items() if aside in asides]
    return table


def difference_tables(
    results: Results, grid: StudyGrid, name: str, title: str, tests: Sequence[Test]
) -> list[Table]:
    """A grid's rows against the reference, and its adversarial rows against the ε = 0 control."""
    tables, base = [], results.reference_of(grid)
    header = ["Model", *(name for m in results.metrics for name in (f"Δ {m.label}", "Verdict"))]
    for kind, pairs in pairings(results, grid, tests[0]).items():
        compared = [each for test in tests for each in compare_rows(results, pairs, test)]
        compared = [each for each in compared if each.runs or each.test is results.test]
        what = "the ε = 0 control" if kind == "control" else results.reference_name(grid)
        table = Table(f"{name}_{kind}", f"{title}: differences from {what}", [*header], folded=True)
        table.comparisons, usual = compared, _usual(len(each.runs) for each in compared)
        names = []
        for each in compared:
            named = kind != "control" and each.reference is not base
            rest = f" against {each.reference.label}" * named
            names.append(Cell((_in_words(grid, each.row) or each.row.label) + rest))
            rest += f": {each.test.details.get('case', each.test.label)}" * (len(tests) > 1)
            seeds, versions = len(each.runs), _flags(sum(each.runs, ()))["code_versions"]
            cell = Cell(each.row.label + rest, mark="‡" * (versions > 1))
            cell.aside = f"(n={seeds})" * (seeds not in (0, usual))
            cell.in_paper = (_in_words(grid, each.row) or each.row.label) + rest
            line, datum = [cell], {"row": each.row.name}
            datum |= {"against": each.reference.name, **each.test.details}
            figures: Datum = {"seeds": seeds, "code_versions": versions}
            for metric in results.metrics:
                line += verdict_cells(verdict := each.verdicts.get(metric))
                found = verdict.as_json() if verdict else dict.fromkeys(_VERDICT_KEYS)
                figures |= {f"{metric.name}_{key}": value for key, value in found.items()}
            table.rows.append(line)
            table.data.append(datum | figures)
        verdicts = [verdict for each in compared for verdict in each.verdicts.values()]
        if what == "the base":
            table.notes.append(f"The base is: {_in_words(grid, base) or base.label}.")
        table.notes += _notes_on(verdicts, usual)
        table.page_notes += _seeds_needed(verdicts)
        table.paper_notes += _other_counts(names, (len(each.runs) for each in compared), usual)
        tables += [_explained(table)] * bool(compared)
    return tables


def _notes_on(verdicts: Sequence[Verdict], seeds: int) -> Iterator[str]:
    yield "Points gained, with 95% intervals over seeds and questions."
    if seeds:
        yield f"From {counted(seeds, 'seed')}."
    yield "Intervals and verdicts are corrected for the other rows with the same reference (Holm)."
    if any(verdict.conclusion == SAME for verdict in verdicts):
        yield "No difference: the rows are within 1 point."
    if any(verdict.interval.seeds == 1 for verdict in verdicts):
        yield "One seed gives no interval, as the variation between seeds is unknown."


def _seeds_needed(verdicts: Sequence[Verdict]) -> Iterator[str]:
    if needs := [verdict.seeds_needed for verdict in verdicts if verdict.seeds_needed]:
        unsettled = sum(verdict.conclusion == OPEN for verdict in verdicts)
        which = "all" if len(needs) == unsettled else f"{len(needs)} of the {unsettled}"
        yield f"About {max(needs)} seeds would settle {which} verdicts that are not significant."


def verdict_cells(verdict: Verdict | None) -> list[Cell]:
    """The difference with its interval, and what it shows."""
    if verdict is None:
        return [Cell("missing", style="missing"), Cell("–", style="verdict")]
    interval = verdict.interval
    bounds = bracketed(*interval.bounds) if interval.bounds else ""
    difference = Cell(signed(interval.difference), bounds, "score", interval)
    if interval.identical and interval.known:
        difference = Cell("0.00", "(identical)", "score")
    return [difference, Cell(verdict.conclusion, style=f"verdict {verdict.conclusion.split()[0]}")]


def _add_run_times(results: Results, table: Table) -> None:
    table.header.append("Run time")
    for each, line, datum in zip(table.comparisons, table.rows, table.data, strict=True):
        own, theirs = (sum(two[n].metrics["seconds"] for two in each.runs) for n in (0, 1))
        cost = datum["run_cost"] = own / theirs if own and theirs else None
        line.append(Cell(f"{cost:.2f}×" if cost else "–"))
    table.notes.append(
        "Run time is the whole run's, relative to the other row's. It depends on when training "
        "stopped, and on the machine's load."
    )
    records = [record for each in table.comparisons for pair in each.runs for record in pair]
    if len({(record.tags["hardware"], record.metrics["workers"]) for record in records}) > 1:
        table.notes.append("The runs had different hardware, so their times are not comparable.")
