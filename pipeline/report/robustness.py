"""How the base, noise and adversarial models score under `stress`. The paper has no such figure."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from pipeline.experiment.studies import StudyRow
from pipeline.report import plotting
from pipeline.report.document import Cell, Figure, Section, Table, mean_cell, mean_datum
from pipeline.report.intervals import Mean
from pipeline.report.results import KINDS, Results

Condition = tuple[str, float | None]  # its kind and ε
Scores = dict[Condition, Mean]

_CLEAN: Condition = ("clean", None)
_NAMES = {
    "clean": "Unchanged",
    "adversarial": "Adversarial perturbation",
    "noise": "Random noise",
    "homophone": "Homophone typos",
    "traditional": "Traditional characters",
    "distractor": "Distracting sentence",
}


def robustness_section(results: Results) -> Section | None:
    rows = results.main_rows("base", "noise", "adversarial")
    scores = {k: {name: _scores(results, row, k) for name, row in rows.items()} for k in KINDS}
    found = {condition for by_condition in scores["fuzzy"].values() for condition in by_condition}
    if not found:
        return None
    conditions = sorted((c for c in found if c[0] in _NAMES), key=_order)
    tables = [_table(results, rows, kind, scores[kind], conditions) for kind in reversed(KINDS)]
    return Section("Robustness", tables, [_figure(results, rows, scores["fuzzy"], conditions)])


def _order(condition: Condition) -> tuple[int, float]:
    return list(_NAMES).index(condition[0]), condition[1] or 0.0


def _scores(results: Results, row: StudyRow, kind: str) -> Scores:
    values: dict[Condition, list[float]] = {}
    for record in results.finished(row.runs).values():
        if record.tags.get("stress.split") == results.split_name:
            for condition, value in record.stress(kind).items():
                values.setdefault(condition, []).append(value)
    return {condition: Mean.of(seeds) for condition, seeds in values.items()}


def _table(
    results: Results,
    rows: dict[str, StudyRow],
    kind: str,
    scores: dict[str, Scores],
    conditions: list[Condition],
) -> Table:
    header = ["Input", *(row.label for row in rows.values())]
    note = f"Percent, on {results.split_name}: mean ± standard error over n seeds."
    title = f"{kind.capitalize()} F1 under changed input"
    table = Table(f"robustness_{kind}", title, header, [], [], [note])
    for change, epsilon in conditions:
        cells = [Cell(_NAMES[change] + ("" if epsilon is None else f", ε = {epsilon:g}"))]
        for name, row in rows.items():
            mean = scores[name].get((change, epsilon), Mean.of([]))
            cells.append(mean_cell(mean, len(row.runs)))
            datum = {"row": name, "condition": change, "epsilon": epsilon, "seeds": mean.seeds}
            table.data.append(datum | mean_datum(f"{kind}_f1", mean))
        table.rows.append(cells)
    return table


def _figure(
    results: Results,
    rows: dict[str, StudyRow],
    scores: dict[str, Scores],
    conditions: list[Condition],
) -> Figure:
    # Each panel's conditions, with their places along its x axis.
    places = [
        {c: c[1] or 0.0 for c in conditions if c == _CLEAN or c[0] == change}
        for change in ("adversarial", "noise")
    ]
    places.append({c: float(x) for x, c in enumerate(c for c in conditions if c[1] is None)})

    def paint(panels: Sequence[Axes]) -> None:
        for axes, along in zip(panels, places, strict=True):
            of_text = axes is panels[-1]
            for series, (name, row) in enumerate(rows.items()):
                shift = 0.18 * (series - 1) * of_text
                if own := [condition for condition in along if condition in scores[name]]:
                    plotting.plot_means(
                        axes,
                        [along[condition] + shift for condition in own],
                        [scores[name][condition] for condition in own],
                        linestyle="" if of_text else "-",
                        **plotting.model_look(row),
                    )
            if of_text:
                names = [_NAMES[change].replace(" ", "\n") for change, _ in along]
                axes.set_xticks(list(along.values()), names, fontsize=7.5)
            elif along:
                plotting.epsilon_axis(axes, list(along.values()))
        titles = _NAMES["adversarial"], _NAMES["noise"], "Changes to the text"
        for axes, title in zip(panels, titles, strict=True):
            axes.set_title(title)
        panels[0].set_ylabel(f"{results.split_name.capitalize()} Fuzzy F1 (%)")

    caption = "Mean and standard error over seeds. The gold answers stay as they were."
    title = "Scores under changed input"
    return Figure("robustness", title, caption, [], plotting.draw(results, 3, paint))
