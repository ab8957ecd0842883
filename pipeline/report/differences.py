"""The tables of differences between rows, with their intervals and verdicts."""

from collections.abc import Iterator, Sequence

from pipeline.evaluation.intervals import bracketed, signed
from pipeline.evaluation.tests import Test
from pipeline.evaluation.verdicts import OPEN, SAME, Verdict
from pipeline.experiment.studies import StudyGrid
from pipeline.report.comparisons import compare_rows, pairings
from pipeline.report.document import Cell, Datum, Table, counted
from pipeline.report.marks import explained, in_words, other_counts, run_flags, usual_count
from pipeline.report.results import Results

_VERDICT_KEYS = (
    *("difference", "low", "high", "confidence"),
    *("conclusion", "p", "p_holm", "seeds_needed"),
)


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
        table.comparisons, usual = compared, usual_count(len(each.runs) for each in compared)
        names = []
        for each in compared:
            named = kind != "control" and each.reference is not base
            rest = f" against {each.reference.label}" * named
            names.append(Cell((in_words(grid, each.row) or each.row.label) + rest))
            rest += f": {each.test.details.get('case', each.test.label)}" * (len(tests) > 1)
            seeds, versions = len(each.runs), run_flags(sum(each.runs, ()))["code_versions"]
            cell = Cell(each.row.label + rest, mark="‡" * (versions > 1))
            cell.aside = f"(n={seeds})" * (seeds not in (0, usual))
            cell.in_paper = (in_words(grid, each.row) or each.row.label) + rest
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
            table.notes.append(f"The base is: {in_words(grid, base) or base.label}.")
        table.notes += _notes_on(verdicts, usual)
        table.page_notes += _seeds_needed(verdicts)
        table.paper_notes += other_counts(names, (len(each.runs) for each in compared), usual)
        tables += [explained(table)] * bool(compared)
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


def add_run_times(results: Results, table: Table) -> None:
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
