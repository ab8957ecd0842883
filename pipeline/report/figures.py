"""A grid's figure (lines, a heat map or a dot a row), and the curves of training."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from a3net.objectives.config import METHODS
from pipeline.evaluation.lookup import base_of
from pipeline.evaluation.tests import Test
from pipeline.experiment.dose import LEAST_RISE, LOSS_RISE, is_too_small
from pipeline.experiment.studies import StudyGrid, StudyRow
from pipeline.report import paper, plotting
from pipeline.report.comparisons import Ranking, by_role, control_of, rank
from pipeline.report.document import Datum, Figure
from pipeline.report.results import Results
from pipeline.report.series import EPSILON, FRACTION, Series, grid_series, point

_CURVES: dict[str, dict[str, Any]] = {
    "base": {"color": plotting.GREY, "marker": "D"},
    # The controls often coincide with the adversarial model, which would hide them.
    "control": plotting.look(2) | {"dashes": (1, 3), "zorder": 4},
    "noise": plotting.look(0) | {"dashes": (3, 3), "zorder": 3},
    "adversarial": plotting.look(1),
}


def grid_figure(
    results: Results, grid: StudyGrid, name: str, title: str, tests: Sequence[Test]
) -> Figure | None:
    """A panel for each test. A dose also has those of stress, and one for the rise of the loss."""
    if not (ranking := rank(results, grid.rows)):
        return None
    key, series = grid_series(grid)
    series = {s: {x: r for x, r in own.items() if results.finished(r)} for s, own in series.items()}
    series = {label: rows for label, rows in series.items() if rows}
    rows, metric = [row for row in grid.rows if results.finished(row)], results.metric
    is_first, data = tests[-1] is results.test, list[Datum]()
    title, caption = f"{title}: {metric.label}", "Mean and standard error over seeds."
    painter: Callable[[Axes, Test], None] = functools.partial(_dots, results, grid, rows, ranking)
    ringed, height, has_rise = " The ring marks the best row on validation.", 3.4, False
    if series:
        ranks = {label: rank(results, list(own.values())) for label, own in series.items()}
        best = [own.best for own in ranks.values() if own and key != FRACTION]
        painter = functools.partial(_lines, results, grid, key, series, best)
        if key == FRACTION:
            title, ringed = title.removesuffix(metric.label) + "learning curve", ""
        elif key == EPSILON:
            ringed = f" Rings mark the best ε on validation: {'; '.join(r.label for r in best)}."
            if is_first and grid.name != "eps":
                tests = [*tests, *_telling_conditions(results, series)]
                has_rise = any(results.loss_rise(row) for row in rows)
        data = _points(results, key, series, ranks, tests)
    elif len(grid.axes) == 2:
        painter = functools.partial(_heat_map, results, grid, rows, ranking)
        caption = f"Mean {metric.label} (%) over seeds."
    else:
        height = 1.4 + 0.3 * len(rows)
    caption, number = caption + ringed, ""
    if grid.name == "eps" and is_first:
        name, title, number = "figure3", grid.title, "Figure 3"
    if has_rise:
        caption += (
            f" A hollow point's loss rise is too small to matter: under {LEAST_RISE} in the loss's "
            "own units. The rise can fall again at the largest ε."
        )
    is_dose = has_rise or len(tests) > 2

    def paint(panels: Sequence[Axes]) -> None:
        for test, axes in zip(tests, panels, strict=False):
            painter(axes, test)
            label = test.label.capitalize() if test in results.splits else test.label
            axes.set_title(plotting.drawable(label, test.details.get("case", ""), 36))
            if not is_dose:
                axes.label_outer()
        if has_rise:
            _loss_rises(results, series, panels[-1])

    images = plotting.draw(results.dataset, len(tests) + has_rise, paint, height, not is_dose)
    return Figure(name, title, caption, images, data, number=number)


def _telling_conditions(results: Results, series: Series) -> list[Test]:
    """The changes to the text, and the mildest multi-step attack."""
    rows = [row for own in series.values() for row in own.values()]
    tests = [t for t in results.stress if sum(bool(results.finished(r, t)) for r in rows) > 1]
    on_text = [
        t for t in tests if t.details["epsilon"] is None and t.details["condition"] != "clean"
    ]
    return on_text + [test for test in tests if test.details["condition"] == "pgd"][:1]


def _loss_rises(results: Results, series: Series, axes: Axes) -> None:
    for number, rows in enumerate(series.values()):
        rises = [100 * (results.loss_rise(row) or np.nan) for row in rows.values()]
        axes.plot(list(rows), rises, **plotting.look(number))
        for (epsilon, row), rise in zip(rows.items(), rises, strict=True):
            if is_too_small(row.settings, results.rises(row)):
                axes.plot(epsilon, rise, markerfacecolor="white", **plotting.look(number))
    axes.set_yscale("symlog", linthresh=0.01, linscale=0.3)  # a rise may be under zero
    axes.yaxis.set_major_formatter("{x:g}")
    axes.margins(0.09)
    _epsilon_axis(axes, series)
    axes.set(title="Loss rise", xlabel=EPSILON, ylabel="Share of the clean loss (%)")


def _epsilon_axis(axes: Axes, series: Series) -> None:
    """With the paper's values, where ε is a share of the target's norm as it is there."""
    papers: dict[float, list[str]] = {}
    for rows in series.values():
        method = next(iter(rows.values())).settings.adversarial
        target = max(method.epsilon, key=method.epsilon.__getitem__)
        theirs = paper.epsilon(target)
        is_plugin = not isinstance(METHODS.get(method.kind), str)  # whose units are unknown
        is_relative = method.kind in ("gradient", "noise") or (is_plugin and theirs in rows)
        if theirs and (is_relative if method.relative is None else method.relative):
            papers.setdefault(theirs, []).append(target)
    for (epsilon, targets), dashes in zip(
        papers.items(), ("-.", (0, (6, 2, 1, 2, 1, 2))), strict=False
    ):
        label = "the paper's ε" + f" for {', '.join(dict.fromkeys(targets))}" * (len(papers) > 1)
        axes.axvline(epsilon, color="#8a6d00", linestyle=dashes, linewidth=1, label=label)
    plotting.log_axis(axes, [x for rows in series.values() for x in rows] + list(papers))


def _points(
    results: Results,
    key: str,
    series: Series,
    ranks: dict[str, Ranking | None],
    tests: Sequence[Test],
) -> list[Datum]:
    data, names = [], ("target", "epsilon") if key == EPSILON else ("series", key)
    for label, rows in series.items():
        for x, row in rows.items():
            datum: Datum = {names[0]: label, names[1]: x, "seeds": len(results.finished(row))}
            for test in tests:
                mean, case = results.mean(row, test), test.details.get("case", test.name)
                column = "_".join([*case.replace("/", " ").split(), *results.metric.path])
                datum |= {column: mean.value, f"{column}_se": mean.error}
            if key == EPSILON:
                datum[LOSS_RISE] = results.loss_rise(row)
            if ranking := ranks[label]:
                datum["best_on_validation"] = row is ranking.best
                datum["tied_with_best"] = row in ranking.tied
            data.append(datum)
    return data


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
    is_log = key in (EPSILON, FRACTION)
    if key != FRACTION:
        plotting.plot_level(
            axes, results.mean(base, test), plotting.drawable(f"base: {base.label}", "base")
        )
    controls = (control_of(results, grid, row) for row in grid.rows if key == EPSILON)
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
    if key == EPSILON:
        _epsilon_axis(axes, series)
    else:
        plotting.log_axis(axes, list(ticks)) if is_log else _label_x(axes, ticks)
    name = "Share of the training questions" if key == FRACTION else key
    axes.set(xlabel=name, ylabel=f"{results.metric.label} (%)")


def _heat_map(
    results: Results,
    grid: StudyGrid,
    rows: list[StudyRow],
    ranking: Ranking,
    axes: Axes,
    test: Test,
) -> None:
    points = [point(grid, row) for row in rows]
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
        if row is results.reference_of(grid):
            axes.axvline(score, color=plotting.GREY, linestyle="--", linewidth=1)
        if row is ranking.best:
            _ring(axes, score, -place)
    labels = [
        plotting.drawable(row.label, plotting.drawable(row.name, f"row {number}"), 24)
        for number, row in enumerate(rows, 1)
    ]
    axes.set_yticks(range(0, -len(rows), -1), labels, linespacing=0.95)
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
