"""Figures 4a and 4b: the score and the clean training loss against optimiser steps."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes

from pipeline.report import plotting
from pipeline.report.document import Figure, Section
from pipeline.report.intervals import Mean
from pipeline.report.results import Results

_LEGEND = "Thin lines are seeds. Thick ones are their mean, up to where the first seed stopped."
# The controls often coincide with the adversarial model, which would hide them.
_ON_TOP: dict[str, dict[str, Any]] = {
    "noise": {"dashes": (3, 3), "zorder": 3},
    "control": {"dashes": (1, 3), "zorder": 4},
}


def curves_section(results: Results) -> Section | None:
    adversarial = results.main_rows("adversarial").get("adversarial")
    if not adversarial or not results.finished(adversarial.runs):
        return None
    split = results.split_name
    score = _figure(results, "4a", f"{split}_fuzzy", f"{split.capitalize()} Fuzzy F1 (%)")
    loss = _figure(results, "4b", "loss", "Training loss")
    if split == "test":
        score.caption += " No choice was made by these test scores."
    loss.caption += " The loss is that of the clean pass, averaged over each epoch."
    return Section("During training", figures=[score, loss])


def _figure(results: Results, number: str, curve: str, quantity: str) -> Figure:
    rows = results.main_rows("base", "control", "noise", "adversarial")
    curves: dict[str, dict[int, dict[float, float]]] = {}  # by row, seed and step
    for name, row in rows.items():
        for seed, record in results.finished(row.runs).items():
            steps, values = (results.store.curve(record, key) for key in ("step", curve))
            curves.setdefault(name, {})[seed] = {steps[e]: value for e, value in values.items()}

    def paint(panels: Sequence[Axes]) -> None:
        (axes,) = panels
        for name, by_seed in curves.items():
            style, seeds = plotting.model_look(rows[name]), list(by_seed.values())
            for points in seeds:
                axes.plot(list(points), list(points.values()), c=style["color"], lw=0.6, alpha=0.35)
            steps = [step for step in seeds[0] if all(step in points for points in seeds)]
            means = [Mean.of([points[step] for points in seeds]).value or 0.0 for step in steps]
            style["label"] += f" (n={len(seeds)})"
            axes.plot(steps, means, markersize=3, **style, **_ON_TOP.get(name, {}))
        axes.set(xlabel="Optimiser steps", ylabel=quantity)

    data = [
        {"row": name, "seed": seed, "step": int(step), curve: value}
        for name, by_seed in curves.items()
        for seed, points in by_seed.items()
        for step, value in points.items()
    ]
    absent = "".join(f" Missing: {row.label}." for name, row in rows.items() if name not in curves)
    images = plotting.draw(results, 1, paint) if curves else {}
    title = quantity.removesuffix(" (%)")
    return Figure(f"figure{number}", title, _LEGEND + absent, data, images, f"Figure {number}")
