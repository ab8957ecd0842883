"""The look that all figures share. Nothing here touches pyplot or a display."""

import io
import math
import textwrap
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.font_manager import findfont, get_font
from matplotlib.mathtext import MathTextParser
from matplotlib.ticker import NullLocator
from matplotlib.transforms import ScaledTranslation, Transform

from pipeline.data.dataset import Dataset
from pipeline.evaluation.intervals import Mean
from pipeline.report.document import Images
from pipeline.report.escaping import with_formulas

_FONT = "DejaVu Sans"  # comes with matplotlib
_STYLE: Any = {
    "font.family": _FONT,
    "font.size": 9,
    "text.parse_math": True,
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


def drawable(text: str, otherwise: str, width: int = 60) -> str:
    """For matplotlib, in lines of that width. Its font has no Chinese, and boxes name nothing."""
    known = get_font(findfont(_FONT)).get_charmap()
    if len(text) > 80 or not all(ord(c) in known for c in text):
        return otherwise

    def plain(part: str) -> str:
        return part.replace("\\$", "\\ $").replace("$", r"\$")

    drawn = with_formulas(text, plain, lambda f: "$" + f.latex.replace("textrm", "mathrm") + "$")
    if drawn != plain(text):
        with suppress(ValueError):
            MathTextParser("path").parse(drawn)
            return drawn
    return plain(textwrap.fill(text, width, break_long_words=False))


def plot_means(axes: Axes, places: Sequence[float], means: Sequence[Mean], **style: Any) -> None:
    values = [math.nan if mean.value is None else mean.value for mean in means]
    errors = [mean.error or 0.0 for mean in means]
    axes.errorbar(places, values, errors, capsize=2, **style)
    # What `dodge` has shifted does not count for the axes' limits.
    axes.errorbar(places, values, errors, alpha=0)
    axes.margins(0.09)


def log_axis(axes: Axes, places: Sequence[float]) -> None:
    values = sorted(set(places))
    if values[0] == 0:
        axes.set_xscale("symlog", linthresh=min(filter(None, values), default=1.0), linscale=0.6)
    else:
        axes.set_xscale("log")
    labels = [f"{value:.3g}" for value in values]
    axes.set_xticks(values, labels, rotation=60 if sum(map(len, labels)) > 22 else 0, fontsize=8)
    axes.xaxis.set_minor_locator(NullLocator())


def draw(
    dataset: Dataset,
    panels: int,
    paint: Callable[[Sequence[Axes]], None],
    height: float = 3.4,
    share_y: bool = True,
) -> Images:
    """Panels in rows, with the first one's legend. Several are also drawn one above another."""
    down = math.ceil(panels / 4)
    across = math.ceil(panels / down)
    inches = max(4.3, 1.2 + 2.6 * across)

    def canvas(down: int, across: int, size: tuple[float, float]) -> Canvas:
        made = Canvas(figsize=size, layout="constrained")
        axes = list(made.subplots(down, across, sharey=share_y, squeeze=False).flat)
        for spare in axes[panels:]:
            spare.remove()
        paint(axes[:panels])
        handles, labels = axes[0].get_legend_handles_labels()
        if handles:
            columns = max(1, min(4, int(12 * size[0]) // (6 + max(map(len, labels)))))
            made.legend(handles, labels, loc="outside lower center", ncols=columns)
        stamp = f"Data: {drawable(dataset.name, dataset.id)}"
        stamp += " (SYNTHETIC DATA)" if dataset.synthetic else ""
        made.suptitle(stamp, x=0.99, ha="right", fontsize=8, color=GREY)
        return made

    png, pdf, narrow = io.BytesIO(), io.BytesIO(), io.BytesIO()
    with matplotlib.rc_context(_STYLE):
        wide = canvas(down, across, (inches, 0.9 + (height - 0.9) * down))
        wide.savefig(png, format="png", dpi=200)
        wide.set_layout_engine("none")
        wide.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        if panels > 1:
            canvas(panels, 1, (3.9, 1.2 + (height - 1.1) * panels)).savefig(
                narrow, dpi=150, format="png"
            )
    return Images(png.getvalue(), pdf.getvalue(), inches, narrow.getvalue() or None)
