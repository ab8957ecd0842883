"""How the stressed rows of a grid score under changed input. The paper has no such figure."""

from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.axes import Axes

from pipeline.experiment.studies import StudyGrid, StudyRow
from pipeline.report import plotting
from pipeline.report.comparisons import base_of, control_of
from pipeline.report.differences import Line, difference_table
from pipeline.report.document import (
    Cell,
    Figure,
    Section,
    Table,
    finish_scores,
    mean_cell,
    mean_datum,
)
from pipeline.report.gold import KINDS
from pipeline.report.intervals import Interval, Mean, interval_over_seeds
from pipeline.report.results import Results
from pipeline.report.tables import file_name
from pipeline.report.verdicts import judge_together

Condition = tuple[str, float | None]  # its kind and ε

_CLEAN: Condition = ("clean", None)
_NAMES = {
    "clean": "Unchanged",
    "adversarial": "Adversarial perturbation",
    "pgd": "Multi-step attack (PGD)",
    "noise": "Random noise",
    "homophone": "Homophone typos",
    "traditional": "Traditional characters",
    "distractor": "Distracting sentence",
}
_OF_MAIN = "base", "control", "noise", "adversarial"


@dataclass(frozen=True)
class _Stressed:
    row: StudyRow
    scores: dict[tuple[str, Condition], dict[int, float]]  # by measure and condition, then seed

    def mean(self, kind: str, condition: Condition) -> Mean:
        return Mean.of(list(self.scores.get((kind, condition), {}).values()))

    def gain(self, other: "_Stressed", kind: str, condition: Condition) -> Interval | None:
        ours, theirs = (side.scores.get((kind, condition), {}) for side in (self, other))
        gains = [ours[seed] - theirs[seed] for seed in ours if seed in theirs]
        return interval_over_seeds(gains) if gains else None


def robustness_section(results: Results, grid: StudyGrid, beside_main: bool) -> Section | None:
    """Another grid than `main` has one only if it has stressed rows that `main` does not show."""
    main = list(results.main_rows(*_OF_MAIN).values()) if beside_main else []
    rows = [_stressed(results, row) for row in grid.rows]
    name, title = "robustness", "Robustness"
    if grid.name == "main":
        rows = [each for each in rows if each.scores or each.row.name in _OF_MAIN]
    else:
        name, title = f"{file_name(grid)}_robustness", f"{grid.title}: robustness"
        rows = [each for each in rows if each.scores]
        if all(any(each.row.settings == row.settings for row in main) for each in rows):
            return None
    conditions = sorted({condition for each in rows for _, condition in each.scores}, key=_order)
    if not conditions:
        return None
    tables = [_scores(results, name, rows, kind, conditions) for kind in reversed(KINDS)]
    tables += _differences(results, name, grid, rows, conditions)
    return Section(title, tables, [_figure(results, name, rows, conditions)])


def _stressed(results: Results, row: StudyRow) -> _Stressed:
    found = _Stressed(row, {})
    for seed, record in results.finished(row.runs).items():
        for kind in KINDS if record.tags.get("stress.split") == results.split_name else ():
            for condition, value in record.stress(kind).items():
                found.scores.setdefault((kind, condition), {})[seed] = value
    return found


def _order(condition: Condition) -> tuple[int, str, float]:
    change, epsilon = condition
    return [*_NAMES, change].index(change), change, epsilon or 0.0


def _name(condition: Condition) -> str:
    change, epsilon = condition
    return _NAMES.get(change, change) + ("" if epsilon is None else f", ε = {epsilon:g}")


def _scores(
    results: Results, name: str, rows: list[_Stressed], kind: str, conditions: list[Condition]
) -> Table:
    header = ["Input", *(each.row.label for each in rows)]
    table = Table(f"{name}_{kind}", f"{kind.capitalize()} F1 under changed input", header, [], [])
    for condition in conditions:
        cells = [Cell(_name(condition))]
        for each in rows:
            mean = each.mean(kind, condition)
            cells.append(mean_cell(mean, len(each.row.runs)))
            datum = {"row": each.row.name, "condition": condition[0], "epsilon": condition[1]}
            table.data.append(datum | {"seeds": mean.seeds} | mean_datum(f"{kind}_f1", mean))
        table.rows.append(cells)
    return finish_scores(table, results.split_name, across=True)


def _differences(
    results: Results, name: str, grid: StudyGrid, rows: list[_Stressed], conditions: list[Condition]
) -> list[Table]:
    """For `main` only A3Net is compared, as every further row costs the others power."""
    compared = [each for each in rows if grid.name != "main" or each.row.name == "adversarial"]
    references: dict[tuple[str, str], Sequence[StudyRow | None]] = {
        ("differences", "the base"): [base_of(grid)] * len(compared),
        ("control", "the ε = 0 control"): [control_of(results, grid, e.row) for e in compared],
    }
    tables = []
    for (suffix, what), others in references.items():
        pairs = [
            (each, _stressed(results, other))
            for each, other in zip(compared, others, strict=True)
            if other and other is not each.row
        ]
        if lines := _lines(pairs, conditions):
            note = "Points gained, with paired 95% intervals over seeds, for these questions only."
            table = difference_table(
                f"{name}_{suffix}",
                f"Under changed input: differences from {what}",
                lines,
                [note],
                identical="Identical: both rows have the same score in every seed.",
            )
            table.header[0] = "Model and input"
            tables.append(table)
    return tables


def _lines(pairs: list[tuple[_Stressed, _Stressed]], conditions: list[Condition]) -> list[Line]:
    labels, intervals = [], []
    for ours, theirs in pairs:
        for condition in conditions:
            gains = {kind: ours.gain(theirs, kind, condition) for kind in KINDS}
            if gain := gains["fuzzy"]:
                datum = {"row": ours.row.name, "against": theirs.row.name, "seeds": gain.seeds}
                datum |= {"condition": condition[0], "epsilon": condition[1]}
                labels.append((Cell(f"{ours.row.label}: {_name(condition)}"), datum))
                intervals.append(gains)
    return [Line(*label, own) for label, own in zip(labels, judge_together(intervals), strict=True)]


def _figure(
    results: Results, name: str, rows: list[_Stressed], conditions: list[Condition]
) -> Figure:
    sized = list(dict.fromkeys(change for change, epsilon in conditions if epsilon is not None))
    # Each panel's conditions, with their places along its x axis.
    places = [{c: c[1] or 0.0 for c in conditions if c == _CLEAN or c[0] == k} for k in sized]
    places.append({c: float(x) for x, c in enumerate(c for c in conditions if c[1] is None)})
    titles = [*(_name((change, None)) for change in sized), "Changes to the text"]

    def paint(panels: Sequence[Axes]) -> None:
        for axes, along, title in zip(panels, places, titles, strict=True):
            of_text = axes is panels[-1]
            for series, each in enumerate(rows):
                style = plotting.model_look(each.row)
                if each.row.name != "base" and name != "robustness":
                    style |= plotting.look(series)
                if own := [condition for condition in along if ("fuzzy", condition) in each.scores]:
                    plotting.plot_means(
                        axes,
                        [along[condition] for condition in own],
                        [each.mean("fuzzy", condition) for condition in own],
                        linestyle="" if of_text else "-",
                        transform=plotting.dodge(axes, series, len(rows)),
                        **style,
                    )
            if of_text:
                names = [_name(condition).replace(" ", "\n") for condition in along]
                axes.set_xticks(list(along.values()), names, fontsize=7.5)
            else:
                plotting.epsilon_axis(axes, list(along.values()))
            axes.set_title(title)
        panels[0].set_ylabel(f"{results.split_name.capitalize()} Fuzzy F1 (%)")

    caption = "Mean and standard error over seeds. The gold answers stay as they were."
    images = plotting.draw(results, len(places), paint)
    return Figure(name, "Scores under changed input", caption, [], images)
