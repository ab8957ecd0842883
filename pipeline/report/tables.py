"""A grid's tables: its scores, and its rows' differences from the base."""

import re
from collections.abc import Collection, Sequence

from pipeline.experiment.runs import digest
from pipeline.experiment.studies import StudyGrid, StudyRow
from pipeline.report import paper
from pipeline.report.document import (
    Cell,
    Datum,
    Table,
    interval_cell,
    mean_cell,
    mean_datum,
)
from pipeline.report.flags import MIXED_CODE, code_versions, explained, flag_datum, flagged
from pipeline.report.intervals import BETTER, WORSE
from pipeline.report.results import KINDS, Results

_RATES = {"precision": "P", "recall": "R", "f1": "F1"}


def file_name(grid: StudyGrid) -> str:
    if grid.name in paper.TABLE_NUMBERS:
        return f"table{paper.TABLE_NUMBERS[grid.name]}"
    safe = re.sub(r"[^a-z0-9]+", "-", grid.name.lower())[:40].strip("-")
    return f"grid-{safe}" if safe == grid.name else f"grid-{safe}-{digest(grid.name)[:6]}"


def grid_tables(results: Results, grid: StudyGrid, chosen: Collection[str] = ()) -> list[Table]:
    """`chosen` names the rows that were best on validation."""
    tables = [_scores(results, grid, chosen)]
    if taggers := [row for row in grid.rows if row.settings.model.gives_several_answers]:
        tables.append(_precision_and_recall(results, grid, taggers))
    if len(grid.rows) > 1:
        tables.append(_differences(results, grid))
    return tables


def _title(grid: StudyGrid, part: str = "") -> str:
    number = paper.TABLE_NUMBERS.get(grid.name)
    if number is None:
        return f"{grid.title}: {part}" if part else grid.title
    return f"Table {number}, continued: {part}" if part else f"Table {number}: {grid.title}"


def _scores(results: Results, grid: StudyGrid, chosen: Collection[str]) -> Table:
    columns = [(results.split_name, kind, "f1") for kind in KINDS]
    if results.split_name == "test" and grid.name not in paper.TABLE_NUMBERS:
        columns.insert(0, ("validation", "fuzzy", "f1"))
    header, rows = _score_cells(results, grid, grid.rows, columns, chosen)
    data = [_score_datum(results, grid, row, chosen) for row in grid.rows]
    splits = " and ".join(dict.fromkeys(split for split, _, _ in columns))
    notes = [f"Percent, on {splits}: mean ± standard error over n seeds."]
    if "Paper" in header:
        notes.append("Paper: the figure that the A3Net paper reports for full WebQA.")
    elif grid.name in paper.TABLE_NUMBERS:
        notes.append("The paper's figures are left out, as these are not its models.")
    if chosen:
        notes.append("(best): the ε of that target with the highest mean Fuzzy F1 on validation.")
    if any(datum["seeds"] < datum["planned_seeds"] for datum in data):
        advice = "Start its tune command again." if grid.requested else "It has not been tuned."
        notes.append(f"Runs of this grid are missing. {advice}")
    return explained(Table(file_name(grid), _title(grid), header, rows, data, notes))


def _precision_and_recall(results: Results, grid: StudyGrid, taggers: list[StudyRow]) -> Table:
    rates = ("precision", "recall")
    columns = [(results.split_name, kind, rate) for kind in KINDS for rate in rates]
    header, rows = _score_cells(results, grid, taggers, columns)
    note = "A tagger gives a pair no answer or several. For other models, P and R equal F1."
    title = _title(grid, "precision and recall")
    # The grid's own CSV file has these figures.
    return explained(Table(f"{file_name(grid)}_taggers", title, header, rows, [], [note]))


def _score_cells(
    results: Results,
    grid: StudyGrid,
    rows: Sequence[StudyRow],
    columns: Sequence[tuple[str, str, str]],
    chosen: Collection[str] = (),
) -> tuple[list[str], list[list[Cell]]]:
    printed = [paper.scores(grid.name, row.name, row.settings) for row in rows]
    header, cells = ["Model"], []
    for row in rows:
        label = f"{row.label} (best)" if row.name in chosen else row.label
        style = "base" if row.name == grid.base else ""
        cells.append([flagged(label, list(results.finished(row.runs).values()), style)])
    only_test = all(split == "test" for split, _, _ in columns)
    for split, kind, rate in columns:
        name = f"{kind.capitalize()} {_RATES[rate]}"
        header.append(name if only_test else f"{split.capitalize()} {name}")
        for row, line in zip(rows, cells, strict=True):
            line.append(mean_cell(results.mean(row, f"{split}/{kind}/{rate}"), len(row.runs)))
        if any(printed):
            header.append("Paper")
            for scores, line in zip(printed, cells, strict=True):
                line.append(Cell(f"{scores[kind, rate]:.2f}" if scores else "–", style="paper"))
    return header, cells


def _score_datum(
    results: Results, grid: StudyGrid, row: StudyRow, chosen: Collection[str]
) -> Datum:
    records = list(results.finished(row.runs).values())
    datum: Datum = {"row": row.name, "label": row.label, "split": results.split_name}
    datum |= {"seeds": len(records), "planned_seeds": len(row.runs)}
    printed = paper.scores(grid.name, row.name, row.settings)
    for kind in KINDS:
        for rate in _RATES:
            mean = results.mean(row, f"{results.split_name}/{kind}/{rate}")
            datum |= mean_datum(f"{kind}_{rate}", mean)
            if grid.name in paper.TABLE_NUMBERS:
                datum[f"paper_{kind}_{rate}"] = printed.get((kind, rate))
    for kind in KINDS:
        datum |= mean_datum(f"validation_{kind}_f1", results.mean(row, f"validation/{kind}/f1"))
    if grid.sweep:
        datum["best_on_validation"] = row.name in chosen
    return datum | flag_datum(records)


def _differences(results: Results, grid: StudyGrid) -> Table:
    rows = {row.name: row for row in grid.rows}
    pairs = [(row, rows[grid.base]) for row in grid.rows if row.name != grid.base]
    if grid.name == "main" and "adversarial" in rows:
        controls = [name for name in ("control", "noise") if name in rows and name != grid.base]
        pairs += [(rows["adversarial"], rows[name]) for name in controls]
    header = ["Model", "Seeds"]
    header += [name for kind in KINDS for name in (f"Δ {kind.capitalize()} F1", "Verdict")]
    title = _title(grid, "differences from the base")
    notes = [
        "Points gained, with paired 95% intervals over both questions and seeds. "
        f"The base is: {rows[grid.base].label}."
    ]
    table = Table(f"{file_name(grid)}_differences", title, header, [], [], notes)
    for row, reference in pairs:
        against = "" if reference.name == grid.base else f" against {reference.label}"
        cells, datum = _difference(results, row.label + against, row, reference)
        table.rows.append(cells)
        table.data.append(datum)
    if any(datum["seeds"] == 1 for datum in table.data):
        notes.append("With one seed, the variation between seeds is unknown: no interval is given.")
    return explained(table)


def _difference(
    results: Results, label: str, row: StudyRow, reference: StudyRow
) -> tuple[list[Cell], Datum]:
    paired = results.paired(row, reference)
    versions = len(code_versions([record for pair in paired.values() for record in pair]))
    cells = [Cell(label, MIXED_CODE * (versions > 1)), Cell(str(len(paired)))]
    datum: Datum = {"row": row.name, "against": reference.name, "split": results.split_name}
    datum |= {"seeds": len(paired), "code_versions": versions}
    for kind in KINDS:
        interval = results.interval(row, reference, kind)
        verdict = interval.verdict if interval else None
        style = verdict if verdict in (BETTER, WORSE) else "open"
        cells += [interval_cell(interval), Cell(verdict or "–", style=f"verdict {style}")]
        low, high = (interval and interval.bounds) or (None, None)
        datum |= {f"{kind}_difference": interval and interval.difference}
        datum |= {f"{kind}_low": low, f"{kind}_high": high, f"{kind}_verdict": verdict}
    return cells, datum
