"""The look that all figures share. Nothing here touches pyplot or a display."""

import io
import math
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.font_manager import findfont, get_font
from matplotlib.ticker import NullLocator
from matplotlib.transforms import ScaledTranslation, Transform

from pipeline.data.dataset import Dataset
from pipeline.evaluation.intervals import Mean

_FONT = "DejaVu Sans"  # comes with matplotlib
_STYLE: Any = {
    "font.family": _FONT,
    "font.size": 9,
    "text.parse_math": False,
    "text.usetex": False,
    "pdf.fonttype": 42,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.titlesize": 10,
    "grid.color": "#e8e8e8",
    "axes.axisbelow": True,
    "lines.markersize": 4.5,
    "legend.frameon": False,
}
# Okabe and Ito's colours, which colour-blind readers can tell apart. Markers do so in grey.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
GREY = "#555555"


def look(series: int) -> dict[str, Any]:
    """No two of the first 42 series look alike."""
    return {"color": _COLOURS[series % len(_COLOURS)], "marker": "os^DvpX"[series % 7]}


def dodge(axes: Axes, series: int, count: int) -> Transform:
    """Shifts a series sideways by a few points, so that one with equal values does not hide it."""
    points = min(6, 24 / count) * (series - (count - 1) / 2)
    return axes.transData + ScaledTranslation(points / 72, 0, axes.figure.dpi_scale_trans)


def plot_level(axes: Axes, mean: Mean, label: str, colour: str = GREY, dashes: str = "--") -> None:
    """A line across the panel, in a band of one standard error."""
    if mean.value is not None:
        error = mean.error or 0.0
        axes.axhline(mean.value, color=colour, linestyle=dashes, linewidth=1.2, label=label)
        axes.axhspan(mean.value - error, mean.value + error, color=colour, alpha=0.1, lw=0)


def drawable(text: str, otherwise: str) -> str:
    """The font has no Chinese, and empty boxes would name nothing."""
    known = get_font(findfont(_FONT)).get_charmap()
    return text if len(text) <= 60 and all(ord(c) in known for c in text) else otherwise


def plot_means(axes: Axes, places: Sequence[float], means: Sequence[Mean], **style: Any) -> None:
    values = [math.nan if mean.value is None else mean.value for mean in means]
    errors = [mean.error or 0.0 for mean in means]
    axes.errorbar(places, values, errors, capsize=2, **style)
    # What `dodge` has shifted does not count for the axes' limits.
    axes.errorbar(places, values, errors, alpha=0)
    axes.margins(x=0.09)


def log_axis(axes: Axes, places: Sequence[float]) -> None:
    values = sorted(set(places))
    if values[0] == 0:
        axes.set_xscale("symlog", linthresh=min(filter(None, values), default=1.0), linscale=0.6)
    else:
        axes.set_xscale("log")
    labels = [f"{value:.3g}" for value in values]
    axes.set_xticks(values, labels, rotation=60 if sum(map(len, labels)) > 30 else 0, fontsize=8)
    axes.xaxis.set_minor_locator(NullLocator())


def draw(
    dataset: Dataset, panels: int, paint: Callable[[Sequence[Axes]], None], height: float = 3.8
) -> dict[str, bytes]:
    """Panels that share a y axis and the first one's legend, as PNG and PDF."""
    with matplotlib.rc_context(_STYLE):
        canvas = Canvas(figsize=(max(5.4, 1.2 + 2.9 * panels), height), layout="constrained")
        axes = list(canvas.subplots(1, panels, sharey=True, squeeze=False)[0])
        paint(axes)
        handles, labels = axes[0].get_legend_handles_labels()
        if handles:
            columns = max(1, min(4, 40 * panels // max(map(len, labels))))
            canvas.legend(handles, labels, loc="outside lower center", ncols=columns)
        stamp = f"Data: {drawable(dataset.name, dataset.id)}"
        stamp += " (SYNTHETIC DATA)" if dataset.synthetic else ""
        canvas.suptitle(stamp, x=0.99, ha="right", fontsize=8, color=GREY)
        png, pdf = io.BytesIO(), io.BytesIO()
        canvas.savefig(png, format="png", dpi=200)
        canvas.set_layout_engine("none")
        canvas.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}
