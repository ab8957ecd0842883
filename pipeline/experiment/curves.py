"""A run's curves, as they are used to choose settings: without the test scores."""

import itertools
from typing import Any

from pipeline.experiment.runs import Run

SCORE = "best_validation_fuzzy"  # so far; a finished run keeps that epoch's model
Curve = list[dict[str, Any]]  # a point for each epoch


def read_curve(run: Run) -> Curve:
    return (run.read("curves") or {"points": []})["points"]


def best_scores(curve: Curve) -> list[float]:
    """`SCORE` after each epoch."""
    return list(itertools.accumulate((point["validation_fuzzy"] for point in curve), max))


def latest_metrics(curve: Curve) -> dict[str, Any]:
    if not curve:
        return {"epoch": 0}
    keys = "epoch", "loss", "validation_strict", "validation_fuzzy"
    return {key: curve[-1][key] for key in keys} | {SCORE: best_scores(curve)[-1]}
