"""A grid's figure: a line for one swept setting, a heat map for two, and otherwise a dot a row."""

import functools
import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from pipeline.experiment.studies import StudyGrid, StudyRow
from pipeline.report import plotting
from pipeline.report.comparisons import Ranking, base_of
from pipeline.report.document import Figure
from pipeline.report.results import Results
from pipeline.report.tables import file_name

Painter = Callable[[Results, StudyGrid, list[StudyRow], str, Axes, str], None]


def grid_figure(results: Results, grid: StudyGrid, ranking: Ranking | None) -> Figure:
    rows = [row for row in grid.rows if results.finished(row.runs)]
    painter: Painter = _dots
    height = 1.4 + 0.28 * len(rows)
    caption = "Mean and standard error over seeds. The ring marks the best row on validation."
    if len(grid.axes) == 1:
        painter, height = _line, 3.8
    elif len(grid.axes) == 2:
        painter, height = _heat_map, 3.8
        caption = "Mean Fuzzy F1 (%) over seeds. The ring marks the best row on validation."

    def paint(panels: Sequence[Axes]) -> None:
        for split, axes in zip(results.splits, panels, strict=True):
            painter(results, grid, rows, ranking.best if ranking else "", axes, f"{split}/fuzzy/f1")
            axes.set_title(split.capitalize())
            axes.label_outer()

    images = plotting.draw(results, len(results.splits), paint, height) if rows else {}
    return Figure(f"{file_name(grid)}_figure", f"{grid.title}: Fuzzy F1", caption, [], images)


def _point(grid: StudyGrid, row: StudyRow) -> list[Any]:
    """A row's value for each swept setting, as a number or as text."""
    values = (row.values.get(key) for key in grid.axes)
    return [v if type(v) in (int, float, str) else _as_text(v) for v in values]


def _as_text(value: object) -> str:
    return "off" if value in (None, False) else "on" if value is True else json.dumps(value)


def _ticks(values: Sequence[Any]) -> dict[Any, str]:
    """The distinct values, numbers in order, with their labels."""
    distinct = list(dict.fromkeys(values))
    if all(isinstance(value, int | float) for value in distinct):
        return {value: f"{value:g}" for value in sorted(distinct)}
    return {v: plotting.drawable(str(v), f"value {n}") for n, v in enumerate(distinct, 1)}


def _label_x(axes: Axes, ticks: dict[Any, str], key: str) -> None:
    crowded = sum(map(len, ticks.values())) > 30
    slant: dict[str, Any] = {"rotation": 40, "ha": "right"} if crowded else {}
    axes.set_xticks(range(len(ticks)), list(ticks.values()), **slant)
    axes.set_xlabel(key)


def _ring(axes: Axes, x: float, y: float, size: float = 12) -> None:
    axes.plot(x, y, "o", markersize=size, fillstyle="none", color=plotting.look(1)["color"])


def _line(
    results: Results, grid: StudyGrid, rows: list[StudyRow], best: str, axes: Axes, metric: str
) -> None:
    by_value = {_point(grid, row)[0]: row for row in rows}
    ticks = _ticks(list(by_value))
    means = [results.mean(by_value[value], metric) for value in ticks]
    ordered = all(isinstance(value, int | float) for value in ticks)
    base = base_of(grid)
    label = plotting.drawable(f"base: {base.label}", "base")
    plotting.plot_level(axes, results.mean(base, metric), label)
    style = plotting.look(0) | {"linestyle": "-" if ordered else ""}
    plotting.plot_means(axes, range(len(ticks)), means, **style)
    for place, value in enumerate(ticks):
        if by_value[value].name == best:
            _ring(axes, place, means[place].value or 0.0)
    _label_x(axes, ticks, grid.axes[0])
    axes.set_ylabel("Fuzzy F1 (%)")


def _heat_map(
    results: Results, grid: StudyGrid, rows: list[StudyRow], best: str, axes: Axes, metric: str
) -> None:
    points = [_point(grid, row) for row in rows]
    down, across = (_ticks(values) for values in zip(*points, strict=True))
    scores = np.full((len(down), len(across)), np.nan)
    for row, (first, second) in zip(rows, points, strict=True):
        y, x = list(down).index(first), list(across).index(second)
        scores[y, x] = results.mean(row, metric).value
        if row.name == best:
            _ring(axes, x, y, size=30)
    axes.imshow(scores, cmap="Blues", aspect="auto", origin="lower")
    write = functools.partial(axes.text, ha="center", va="center", fontsize=8)
    for (y, x), score in np.ndenumerate(scores):
        dark = score > 0.4 * np.nanmin(scores) + 0.6 * np.nanmax(scores)
        write(x, y, "–" if np.isnan(score) else f"{score:.1f}", color="white" if dark else "black")
    axes.grid(False)
    axes.set_yticks(range(len(down)), list(down.values()))
    axes.set_ylabel(grid.axes[0])
    _label_x(axes, across, grid.axes[1])


def _dots(
    results: Results, grid: StudyGrid, rows: list[StudyRow], best: str, axes: Axes, metric: str
) -> None:
    for place, row in enumerate(rows):
        mean = results.mean(row, metric)
        score = mean.value or 0.0
        axes.errorbar(score, -place, xerr=mean.error or 0.0, capsize=2, **plotting.look(0))
        if row.name == grid.base:
            axes.axvline(score, color=plotting.GREY, linestyle="--", linewidth=1)
        if row.name == best:
            _ring(axes, score, -place)
    labels = [
        plotting.drawable(row.label, plotting.drawable(row.name, f"row {number}"))
        for number, row in enumerate(rows, 1)
    ]
    axes.set_yticks(range(0, -len(rows), -1), labels)
    axes.set(xlabel="Fuzzy F1 (%)", ylim=(0.4 - len(rows), 0.6))
    axes.margins(x=0.08)
