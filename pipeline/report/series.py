"""The lines along which a grid's rows lie: over ε, over the share of data, or over a setting."""

from typing import Any

from pipeline.experiment.settings import varied_settings
from pipeline.experiment.spaces import spell, spell_value
from pipeline.experiment.studies import StudyGrid, StudyRow

Series = dict[str, dict[Any, StudyRow]]  # by label, and then by the value along the x axis

EPSILON, FRACTION = "ε", "train.fraction"


def epsilon_series(grid: StudyGrid) -> Series:
    """By target and method, in order of ε. Empty unless ε is what the grid varies."""
    dosed = [row for row in grid.rows if any(row.settings.adversarial.epsilon.values())]
    others = [row for row in grid.rows if row not in dosed]
    if grid.sweep:  # its file may list further rows
        dosed, others = [row for row in dosed if "@" in row.name], []
    if len(grid.axes) > 1 or any(row.name != grid.base and row.role != "control" for row in others):
        return {}
    series: Series = {}
    for row, own in zip(dosed, varied_settings([row.settings for row in dosed]), strict=True):
        sizes = {target: e for target, e in row.settings.adversarial.epsilon.items() if e}
        rest = {
            k.rpartition(".")[2]: v for k, v in own.items() if ".epsilon" not in k and v is not None
        }
        label = ", ".join(filter(None, [" + ".join(sizes), spell(rest)]))
        series.setdefault(label, {})[max(sizes.values())] = row
    points = sum(map(len, series.values()))
    if points < len(dosed) or (points == len(series) and not grid.sweep):
        return {}  # two rows share a point, or no line has two
    return {label: dict(sorted(rows.items())) for label, rows in series.items()}


def grid_series(grid: StudyGrid) -> tuple[str, Series]:
    """What is along the x axis, and the rows on each line. None if lines don't suit."""
    varied = varied_settings([row.settings for row in grid.rows])
    if FRACTION in varied[0]:
        series: Series = {}
        for row, own in zip(grid.rows, varied, strict=True):
            rest = {k.rpartition(".")[2]: v for k, v in own.items() if k != FRACTION}
            series.setdefault(spell(rest), {})[own[FRACTION]] = row
        return FRACTION, series
    if (series := epsilon_series(grid)) or len(grid.axes) != 1:
        return EPSILON, series
    return grid.axes[0], {"": {point(grid, row)[0]: row for row in grid.rows}}


def point(grid: StudyGrid, row: StudyRow) -> list[Any]:
    """A row's value for each swept setting, as a number or as text."""
    values = (row.values.get(key) for key in grid.axes)
    return [v if type(v) in (int, float) else spell_value(v) for v in values]
