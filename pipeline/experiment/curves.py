"""A run's curves, as they are used to choose settings: without the test scores."""

import itertools
from typing import Any

from a3net.scoring.metrics import Metric
from pipeline.experiment.runs import RunFolder

SCORE = "best_validation_score"  # so far, by the run's metric; it keeps that epoch's model
Curve = list[dict[str, Any]]  # a point for each epoch


def read_curve(run: RunFolder) -> Curve:
    return (run.read("curves") or {"points": []})["points"]


def best_scores(curve: Curve, metric: Metric) -> list[float]:
    """`SCORE` after each epoch."""
    return list(itertools.accumulate((point[f"validation_{metric.name}"] for point in curve), max))


def latest_metrics(curve: Curve, metric: Metric) -> dict[str, Any]:
    if not curve:
        return {"epoch": 0}
    keys = "epoch", "loss", *(f"validation_{each.name}" for each in metric.family)
    best = {"metric": metric.name, SCORE: best_scores(curve, metric)[-1]}
    return {key: curve[-1][key] for key in keys} | best
