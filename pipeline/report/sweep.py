"""Figure 3: scores against ε, with each target's best ε chosen on validation."""

from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.axes import Axes

from pipeline.experiment.studies import StudyGrid, StudyRow
from pipeline.report import plotting
from pipeline.report.comparisons import CHOOSES, Ranking, base_of, control_of, rank
from pipeline.report.document import Datum, Figure, mean_datum
from pipeline.report.results import Results
from pipeline.report.tables import file_name


@dataclass(frozen=True)
class Series:
    """One target's rows that have results, by growing ε."""

    target: str
    rows: dict[float, StudyRow]
    ranking: Ranking

    @property
    def best(self) -> float:
        return next(e for e, row in self.rows.items() if row.name == self.ranking.best)

    @property
    def tied(self) -> list[float]:
        return [e for e, row in self.rows.items() if row.name in self.ranking.tied]


def in_order(grid: StudyGrid) -> StudyGrid:
    """With the swept rows last, by target and ε. Later sweeps add theirs in any order."""
    ordered = [row for rows in _swept(grid).values() for row in rows.values()]
    return grid.model_copy(update={"rows": [r for r in grid.rows if r not in ordered] + ordered})


def find_series(results: Results, grid: StudyGrid) -> list[Series]:
    found = []
    for target, rows in _swept(grid).items():
        done = {epsilon: row for epsilon, row in rows.items() if results.finished(row.runs)}
        if ranking := rank(results, list(done.values())):
            found.append(Series(target, done, ranking))
    return found


def _swept(grid: StudyGrid) -> dict[str, dict[float, StudyRow]]:
    swept: dict[str, dict[float, StudyRow]] = {}
    for row in grid.rows:
        for target, epsilon in row.settings.adversarial.epsilon.items():
            if row.name == f"{target}@{epsilon:g}":
                swept.setdefault(target, {})[epsilon] = row
    return {target: dict(sorted(rows.items())) for target, rows in swept.items()}


def epsilon_figure(results: Results, grid: StudyGrid, lines: list[Series]) -> Figure:
    def paint(panels: Sequence[Axes]) -> None:
        for split, axes in zip(results.splits, panels, strict=True):
            _paint_panel(results, axes, f"{split}/fuzzy/f1", grid, lines)
            axes.set_title(split.capitalize())
        panels[0].set_ylabel("Fuzzy F1 (%)")

    data = []
    for line in lines:
        for epsilon, row in line.rows.items():
            datum: Datum = {"target": line.target, "epsilon": epsilon}
            datum["seeds"] = results.mean(row, CHOOSES).seeds
            for split in results.splits:
                datum |= mean_datum(f"{split}_fuzzy_f1", results.mean(row, f"{split}/fuzzy/f1"))
            datum["best_on_validation"] = epsilon == line.best
            data.append(datum | {"tied_with_best": epsilon in line.tied})
    caption = "Mean and standard error over seeds. Series are shifted sideways to keep them apart. "
    caption += f"Rings mark the best ε on validation: {'; '.join(map(_choice, lines))}."
    images = plotting.draw(results, len(results.splits), paint) if lines else {}
    if grid.name == "eps":
        caption += " The paper found 0.0002 best for w_p and 5e-05 for v_hat_p, on full WebQA."
        return Figure("figure3", grid.title, caption, data, images, "Figure 3")
    name, title = f"{file_name(grid)}_figure", f"{grid.title}: scores against ε"
    return Figure(name, title, caption, data, images)


def _choice(line: Series) -> str:
    tied = ", ".join(f"{epsilon:g}" for epsilon in line.tied)
    return f"{line.best:g} for {line.target}" + (f", tied with {tied}" if tied else "")


def _paint_panel(
    results: Results, axes: Axes, metric: str, grid: StudyGrid, lines: list[Series]
) -> None:
    base = base_of(grid)
    plotting.plot_level(axes, results.mean(base, metric), plotting.drawable(base.label, "base"))
    if control := next(filter(None, (control_of(results, grid, row) for row in grid.rows)), None):
        plotting.plot_level(axes, results.mean(control, metric), "ε = 0 control", "black", ":")
    for series, line in enumerate(lines):
        means = {epsilon: results.mean(row, metric) for epsilon, row in line.rows.items()}
        style = plotting.look(series)
        style["transform"] = plotting.dodge(axes, series, len(lines))
        # Dashes that start at different points show through each other where lines coincide.
        dashes = (3 * series, (3, 3 * len(lines) - 3)) if 1 < len(lines) < 4 else "-"
        plotting.plot_means(
            axes, list(means), list(means.values()), label=line.target, linestyle=dashes, **style
        )
        style.update(marker="o", markersize=12, fillstyle="none")
        axes.plot(line.best, means[line.best].value or 0.0, **style)
    plotting.epsilon_axis(axes, [epsilon for line in lines for epsilon in line.rows])
