"""A grid's figure (lines, a heat map or a dot a row), and the curves of training."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from pipeline.evaluation.tests import Test
from pipeline.experiment.settings import varied_settings
from pipeline.experiment.spaces import spell, spell_value
from pipeline.experiment.studies import StudyGrid, StudyRow
from pipeline.report import plotting
from pipeline.report.comparisons import Ranking, by_role, control_of, rank
from pipeline.report.document import Datum, Figure
from pipeline.report.results import Results, base_of
from pipeline.report.tables import file_name

Series = dict[str, dict[Any, StudyRow]]  # by label, and then by the value along the x axis

_EPSILON, _FRACTION = "ε", "train.fraction"
_CURVES: dict[str, dict[str, Any]] = {
    "base": {"color": plotting.GREY, "marker": "D"},
    # The controls often coincide with the adversarial model, which would hide them.
    "control": plotting.look(2) | {"dashes": (1, 3), "zorder": 4},
    "noise": plotting.look(0) | {"dashes": (3, 3), "zorder": 3},
    "adversarial": plotting.look(1),
}


def epsilon_series(grid: StudyGrid) -> Series:
    """The rows of a sweep over targets and ε, in order. Later sweeps add theirs in any order."""
    series: Series = {}
    for row in grid.rows if grid.sweep else ():
        for target, epsilon in row.settings.adversarial.epsilon.items():
            if row.name == f"{target}@{epsilon:g}":
                series.setdefault(target, {})[epsilon] = row
    return {target: dict(sorted(rows.items())) for target, rows in series.items()}


def _series(results: Results, grid: StudyGrid) -> tuple[str, Series]:
    """What is along the x axis, and the finished rows on each line. None if lines don't suit."""
    key, series = _EPSILON, epsilon_series(grid)
    varied = varied_settings([row.settings for row in grid.rows])
    if _FRACTION in varied[0]:
        key, series = _FRACTION, {}
        for row, own in zip(grid.rows, varied, strict=True):
            rest = {k.rpartition(".")[2]: v for k, v in own.items() if k != key}
            series.setdefault(spell(rest), {})[own[key]] = row
    elif len(grid.axes) == 1:
        key, series = grid.axes[0], {"": {_point(grid, row)[0]: row for row in grid.rows}}
    done = {s: {x: r for x, r in rows.items() if results.finished(r)} for s, rows in series.items()}
    return key, {label: rows for label, rows in done.items() if rows}


def grid_figure(
    results: Results, grid: StudyGrid, name: str, title: str, tests: Sequence[Test]
) -> Figure | None:
    """A panel for each test."""
    if not (ranking := rank(results, grid.rows)):
        return None
    key, series = _series(results, grid)
    rows, metric = [row for row in grid.rows if results.finished(row)], results.metric
    figure = Figure(name, f"{title}: {metric.label}", "Mean and standard error over seeds.", {})
    painter: Callable[[Axes, Test], None] = functools.partial(_dots, results, grid, rows, ranking)
    ringed, height = " The ring marks the best row on validation.", 3.8
    if series:
        ranks = {label: rank(results, list(own.values())) for label, own in series.items()}
        best = [own.best for own in ranks.values() if own and key != _FRACTION]
        painter = functools.partial(_lines, results, grid, key, series, best)
        figure.data = _points(results, key, series, ranks, tests)
        if key == _FRACTION:
            figure.title, ringed = f"{title}: learning curve", ""
        elif key == _EPSILON:
            chosen = "; ".join(row.label for row in best)
            ringed = f" Rings mark each target's best ε on validation: {chosen}."
    elif len(grid.axes) == 2:
        painter = functools.partial(_heat_map, results, grid, rows, ranking)
        figure.caption = f"Mean {metric.label} (%) over seeds."
    else:
        height = 1.4 + 0.28 * len(rows)
    figure.caption += ringed
    if grid.name == "eps" and name == f"{file_name(grid)}_figure":
        figure.name, figure.title, figure.number = "figure3", grid.title, "Figure 3"
        if results.is_webqa:
            figure.caption += " The paper found 0.0002 best for w_p and 5e-05 for v_hat_p."

    def paint(panels: Sequence[Axes]) -> None:
        for test, axes in zip(tests, panels, strict=True):
            painter(axes, test)
            label = test.label.capitalize() if test in results.splits else test.label
            axes.set_title(plotting.drawable(label, test.details.get("case", "")))
            axes.label_outer()

    figure.images = plotting.draw(results.dataset, len(tests), paint, height)
    return figure


def _points(
    results: Results,
    key: str,
    series: Series,
    ranks: dict[str, Ranking | None],
    tests: Sequence[Test],
) -> list[Datum]:
    data, names = [], ("target", "epsilon") if key == _EPSILON else ("series", key)
    for label, rows in series.items():
        for x, row in rows.items():
            datum: Datum = {names[0]: label, names[1]: x, "seeds": len(results.finished(row))}
            for test in tests:
                mean, case = results.mean(row, test), test.details.get("case", test.name)
                column = "_".join([*case.split(), *results.metric.path])
                datum |= {column: mean.value, f"{column}_se": mean.error}
            if ranking := ranks[label]:
                datum["best_on_validation"] = row is ranking.best
                datum["tied_with_best"] = row in ranking.tied
            data.append(datum)
    return data


def _point(grid: StudyGrid, row: StudyRow) -> list[Any]:
    """A row's value for each swept setting, as a number or as text."""
    values = (row.values.get(key) for key in grid.axes)
    return [v if type(v) in (int, float) else spell_value(v) for v in values]


def _ticks(values: Sequence[Any]) -> dict[Any, str]:
    """The distinct values, numbers in order, with their labels."""
    distinct = list(dict.fromkeys(values))
    if all(isinstance(value, int | float) for value in distinct):
        return {value: f"{value:g}" for value in sorted(distinct)}
    return {v: plotting.drawable(str(v), f"value {n}") for n, v in enumerate(distinct, 1)}


def _label_x(axes: Axes, ticks: dict[Any, str]) -> None:
    crowded = sum(map(len, ticks.values())) > 30
    slant: dict[str, Any] = {"rotation": 40, "ha": "right"} if crowded else {}
    axes.set_xticks(range(len(ticks)), list(ticks.values()), **slant)


def _ring(axes: Axes, x: float, y: float | None, size: float = 12, **style: Any) -> None:
    style = plotting.look(1) | style | {"marker": "o", "markersize": size, "fillstyle": "none"}
    axes.plot(x, np.nan if y is None else y, **style)


def _lines(
    results: Results,
    grid: StudyGrid,
    key: str,
    series: Series,
    best: list[StudyRow],
    axes: Axes,
    test: Test,
) -> None:
    ticks, base = _ticks([x for rows in series.values() for x in rows]), base_of(grid)
    is_log = key in (_EPSILON, _FRACTION)
    if key != _FRACTION:
        plotting.plot_level(
            axes, results.mean(base, test), plotting.drawable(f"base: {base.label}", "base")
        )
    controls = (control_of(results, grid, row) for row in grid.rows if key == _EPSILON)
    if control := next(filter(None, controls), None):
        plotting.plot_level(axes, results.mean(control, test), "ε = 0 control", "black", ":")
    for number, (label, rows) in enumerate(series.items()):
        own = {(x if is_log else place): rows[x] for place, x in enumerate(ticks) if x in rows}
        style: dict[str, Any] = plotting.look(number) | {
            "transform": plotting.dodge(axes, number, len(series))
        }
        line = "" if any(isinstance(x, str) for x in ticks) else "-"
        means = [results.mean(row, test) for row in own.values()]
        name = plotting.drawable(label, f"series {number + 1}")
        plotting.plot_means(axes, list(own), means, label=name, linestyle=line, **style)
        for x, row in own.items():
            if row in best:
                _ring(axes, x, results.mean(row, test).value, **style)
    plotting.log_axis(axes, list(ticks)) if is_log else _label_x(axes, ticks)
    name = "Share of the training questions" if key == _FRACTION else key
    axes.set(xlabel=name, ylabel=f"{results.metric.label} (%)")


def _heat_map(
    results: Results,
    grid: StudyGrid,
    rows: list[StudyRow],
    ranking: Ranking,
    axes: Axes,
    test: Test,
) -> None:
    points = [_point(grid, row) for row in rows]
    down, across = (_ticks(values) for values in zip(*points, strict=True))
    scores = np.full((len(down), len(across)), np.nan)
    for row, (first, second) in zip(rows, points, strict=True):
        y, x = list(down).index(first), list(across).index(second)
        scores[y, x] = results.mean(row, test).value
        if row is ranking.best:
            _ring(axes, x, y, size=30)
    axes.imshow(scores, cmap="Blues", aspect="auto", origin="lower")
    write = functools.partial(axes.text, ha="center", va="center", fontsize=8)
    for (y, x), score in np.ndenumerate(scores):
        dark = score > 0.4 * np.nanmin(scores) + 0.6 * np.nanmax(scores)
        write(x, y, "–" if np.isnan(score) else f"{score:.1f}", color="white" if dark else "black")
    axes.grid(False)
    axes.set_yticks(range(len(down)), list(down.values()))
    _label_x(axes, across)
    axes.set(ylabel=grid.axes[0], xlabel=grid.axes[1])


def _dots(
    results: Results,
    grid: StudyGrid,
    rows: list[StudyRow],
    ranking: Ranking,
    axes: Axes,
    test: Test,
) -> None:
    for place, row in enumerate(rows):
        mean = results.mean(row, test)
        score = np.nan if mean.value is None else mean.value
        axes.errorbar(score, -place, xerr=mean.error or 0.0, capsize=2, **plotting.look(0))
        if row.name == grid.base:
            axes.axvline(score, color=plotting.GREY, linestyle="--", linewidth=1)
        if row is ranking.best:
            _ring(axes, score, -place)
    labels = [
        plotting.drawable(row.label, plotting.drawable(row.name, f"row {number}"))
        for number, row in enumerate(rows, 1)
    ]
    axes.set_yticks(range(0, -len(rows), -1), labels)
    axes.set(xlabel=f"{results.metric.label} (%)", ylim=(0.4 - len(rows), 0.6))
    axes.margins(x=0.08)


def training_figures(results: Results, grid: StudyGrid) -> list[Figure]:
    """Figures 4a and 4b: the score and the clean training loss against optimiser steps."""
    split, metric = results.test.name, results.metric
    score = _curves(
        results, grid, "4a", f"{split}_{metric.name}", f"{split.title()} {metric.label} (%)"
    )
    loss = _curves(results, grid, "4b", "loss", "Training loss")
    score.caption += " No choice was made by these test scores." * (split == "test")
    loss.caption += " The loss is that of the clean pass, averaged over each epoch."
    return [score, loss]


def _curves(results: Results, grid: StudyGrid, number: str, curve: str, quantity: str) -> Figure:
    rows, data = by_role(grid), list[Datum]()

    def paint(panels: Sequence[Axes]) -> None:
        for role in filter(rows.get, _CURVES):
            row, style, seeds = rows[role], _CURVES[role], []
            for seed, record in results.finished(row).items():
                steps, values = (results.store.curve(record, key) for key in ("step", curve))
                points = {int(steps[epoch]): value for epoch, value in values.items()}
                panels[0].plot(
                    list(points), list(points.values()), c=style["color"], lw=0.6, alpha=0.35
                )
                data.extend(
                    {"row": row.name, "seed": seed, "step": x, curve: y} for x, y in points.items()
                )
                seeds.append(points)
            if seeds:
                shared = [step for step in seeds[0] if all(step in points for points in seeds)]
                means = [np.mean([points[step] for points in seeds]) for step in shared]
                label = f"{plotting.drawable(row.label, role)} (n={len(seeds)})"
                panels[0].plot(shared, means, markersize=3, label=label, **style)
        panels[0].set(xlabel="Optimiser steps", ylabel=quantity)

    caption = "Thin lines are seeds. Thick ones are their mean, up to where the first seed stopped."
    title, images = quantity.removesuffix(" (%)"), plotting.draw(results.dataset, 1, paint)
    return Figure(f"figure{number}", title, caption, images, data, number=f"Figure {number}")
