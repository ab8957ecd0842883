"""A grid's tables of scores."""

import re
from collections.abc import Sequence

from pipeline.experiment.runs import digest
from pipeline.experiment.studies import StudyGrid, StudyRow
from pipeline.report import paper
from pipeline.report.comparisons import Ranking
from pipeline.report.document import Cell, Datum, Table, finish_scores, mean_cell, mean_datum
from pipeline.report.flags import explained, flag_datum, flagged
from pipeline.report.gold import KINDS
from pipeline.report.results import Results

_RATES = {"precision": "P", "recall": "R", "f1": "F1"}


def file_name(grid: StudyGrid) -> str:
    if grid.name in paper.TABLE_NUMBERS:
        return f"table{paper.TABLE_NUMBERS[grid.name]}"
    safe = re.sub(r"[^a-z0-9]+", "-", grid.name.lower())[:40].strip("-")
    return f"grid-{safe}" if safe == grid.name else f"grid-{safe}-{digest(grid.name)[:6]}"


def paper_number(grid: StudyGrid, continued: bool = False) -> str:
    number = paper.TABLE_NUMBERS.get(grid.name)
    return f"Table {number}{', continued' * continued}" if number else ""


def score_tables(results: Results, grid: StudyGrid, rankings: Sequence[Ranking]) -> list[Table]:
    """The rows that are best on validation, or tie with the best, are marked."""
    chosen = {name: "tied" for ranking in rankings for name in ranking.tied}
    chosen |= {ranking.best: "best" for ranking in rankings}
    tables = [_scores(results, grid, chosen)]
    if taggers := [row for row in grid.rows if row.settings.model.gives_several_answers]:
        tables.append(_precision_and_recall(results, grid, taggers))
    return tables


def _scores(results: Results, grid: StudyGrid, chosen: dict[str, str]) -> Table:
    columns = [(results.split_name, kind, "f1") for kind in KINDS]
    if results.split_name == "test" and grid.name not in paper.TABLE_NUMBERS:
        columns.insert(0, ("validation", "fuzzy", "f1"))
    header, rows = _score_cells(results, grid, grid.rows, columns, chosen)
    data = [_score_datum(results, grid, row, chosen) for row in grid.rows]
    splits = " and ".join(dict.fromkeys(split for split, _, _ in columns))
    notes = []
    if "Paper" in header:
        notes.append("Paper: the figure that the A3Net paper reports for full WebQA.")
    elif grid.name in paper.TABLE_NUMBERS:
        notes.append("The paper's figures are left out, as these are not its models.")
    if chosen:
        which = "that target's ε" if grid.sweep else "the row"
        notes.append(f"(best): {which} with the highest mean Fuzzy F1 on validation.")
    if "tied" in chosen.values():
        notes.append("(tied): not significantly worse than that on validation.")
    if any(datum["seeds"] < datum["planned_seeds"] for datum in data):
        advice = "Start its tune command again." if grid.requested else "It has not been tuned."
        notes.append(f"Runs of this grid are missing. {advice}")
    table = Table(file_name(grid), grid.title, header, rows, data, notes, 1, paper_number(grid))
    return explained(finish_scores(table, splits))


def _precision_and_recall(results: Results, grid: StudyGrid, taggers: list[StudyRow]) -> Table:
    rates = ("precision", "recall")
    columns = [(results.split_name, kind, rate) for kind in KINDS for rate in rates]
    header, rows = _score_cells(results, grid, taggers, columns, {})
    note = "A tagger gives a pair no answer or several. For other models, P and R equal F1."
    name, title = f"{file_name(grid)}_taggers", f"{grid.title}: precision and recall"
    # The grid's own CSV file has these figures.
    table = Table(name, title, header, rows, [], [note], 1, paper_number(grid, continued=True))
    return explained(finish_scores(table, results.split_name))


def _score_cells(
    results: Results,
    grid: StudyGrid,
    rows: Sequence[StudyRow],
    columns: Sequence[tuple[str, str, str]],
    chosen: dict[str, str],
) -> tuple[list[str], list[list[Cell]]]:
    printed = [paper.scores(grid.name, row.name, row.settings) for row in rows]
    header, cells = ["Model"], []
    for row in rows:
        label = f"{row.label} ({chosen[row.name]})" if row.name in chosen else row.label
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


def _score_datum(results: Results, grid: StudyGrid, row: StudyRow, chosen: dict[str, str]) -> Datum:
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
    if grid.name not in paper.TABLE_NUMBERS:
        datum["best_on_validation"] = chosen.get(row.name) == "best"
        datum["tied_with_best"] = chosen.get(row.name) == "tied"
    return datum | flag_datum(records)
