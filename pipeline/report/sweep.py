"""Figure 3: scores against ε, with each target's best ε chosen on validation."""

from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.axes import Axes

from pipeline.experiment.studies import StudyGrid, StudyRow
from pipeline.report import plotting
from pipeline.report.document import Datum, Figure, Section, mean_datum
from pipeline.report.results import Results
from pipeline.report.tables import file_name, grid_tables

_CHOOSES = "validation/fuzzy/f1"


@dataclass(frozen=True)
class _Line:
    """One target's rows that have results, by growing ε."""

    target: str
    rows: dict[float, StudyRow]
    best: float


def sweep_section(results: Results, grid: StudyGrid) -> Section:
    swept = _swept(grid)
    ordered = [row for rows in swept.values() for row in rows.values()]
    grid = grid.model_copy(update={"rows": [r for r in grid.rows if r not in ordered] + ordered})
    lines = []
    for target, rows in swept.items():
        scores = {e: results.mean(row, _CHOOSES).value for e, row in rows.items()}
        if done := {e: score for e, score in scores.items() if score is not None}:
            best = max(done, key=done.__getitem__)  # a tie goes to the smaller ε
            lines.append(_Line(target, {e: rows[e] for e in done}, best))
    chosen = [line.rows[line.best].name for line in lines]
    return Section(grid.title, grid_tables(results, grid, chosen), [_figure(results, grid, lines)])


def _swept(grid: StudyGrid) -> dict[str, dict[float, StudyRow]]:
    swept: dict[str, dict[float, StudyRow]] = {}
    for row in grid.rows:
        for target, epsilon in row.settings.adversarial.epsilon.items():
            if row.name == f"{target}@{epsilon:g}":
                swept.setdefault(target, {})[epsilon] = row
    return {target: dict(sorted(rows.items())) for target, rows in swept.items()}


def _figure(results: Results, grid: StudyGrid, lines: list[_Line]) -> Figure:
    splits = list(dict.fromkeys(["validation", results.split_name]))
    base = next(row for row in grid.rows if row.name == grid.base)

    def paint(panels: Sequence[Axes]) -> None:
        for split, axes in zip(splits, panels, strict=True):
            _paint_panel(results, axes, f"{split}/fuzzy/f1", base, lines)
            axes.set_title(split.capitalize())
        panels[0].set_ylabel("Fuzzy F1 (%)")

    data = []
    for line in lines:
        for epsilon, row in line.rows.items():
            datum: Datum = {"target": line.target, "epsilon": epsilon}
            datum["seeds"] = results.mean(row, _CHOOSES).seeds
            for split in splits:
                datum |= mean_datum(f"{split}_fuzzy_f1", results.mean(row, f"{split}/fuzzy/f1"))
            data.append(datum | {"best_on_validation": epsilon == line.best})
    caption = "Mean and standard error over seeds. Rings mark the best ε on validation: "
    caption += ", ".join(f"{line.best:g} for {line.target}" for line in lines) + "."
    name, title = f"{file_name(grid)}_figure", f"{grid.title}: scores against ε"
    if grid.name == "eps":
        name, title = "figure3", f"Figure 3: {grid.title}"
        caption += " The paper found 0.0002 best for w_p and 5e-05 for v_hat_p, on full WebQA."
    images = plotting.draw(results, len(splits), paint) if lines else {}
    return Figure(name, title, caption, data, images)


def _paint_panel(
    results: Results, axes: Axes, metric: str, base: StudyRow, lines: list[_Line]
) -> None:
    level = results.mean(base, metric)
    if level.value is not None:
        label = plotting.drawable(base.label, "base")
        axes.axhline(level.value, color=plotting.GREY, linestyle="--", linewidth=1, label=label)
        error = level.error or 0.0
        axes.axhspan(level.value - error, level.value + error, color=plotting.GREY, alpha=0.1, lw=0)
    for series, line in enumerate(lines):
        means = {epsilon: results.mean(row, metric) for epsilon, row in line.rows.items()}
        style = plotting.look(series)
        plotting.plot_means(axes, list(means), list(means.values()), label=line.target, **style)
        best = means[line.best].value or 0.0
        axes.plot(line.best, best, "o", markersize=12, fillstyle="none", color=style["color"])
    plotting.epsilon_axis(axes, [epsilon for line in lines for epsilon in line.rows])
