"""How strong a perturbation is, by how much it raises the loss, and the grid that varies that."""

import math
import os
import shlex
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from a3net.config import config_class
from a3net.errors import InputError
from a3net.objectives.config import method_class
from pipeline.experiment.config import Config
from pipeline.experiment.grids import Grid, Row, epsilon_row
from pipeline.experiment.identity import plugins_of
from pipeline.experiment.settings import Recipe

DOSE, LOSS_RISE = "dose", "loss_rise"
# In the loss's own units. That stays level through training, while the share grows as the loss
# falls. On webqa-mini the paper's ε gives half of this, and five times that ε over twice this.
LEAST_RISE = 0.025
# Shares of ‖X‖, from the paper's upwards.
_EPSILONS = 2e-4, 1e-3, 5e-3, 0.02, 0.08, 0.3
_USUAL_SIZE = 50  # ‖X‖ of a passage's embeddings, for a method whose ε is a length
_BFLOAT16_RESOLUTION = 2**-7

Points = Sequence[Mapping[str, Any]]  # of the curves of one run or of several


def mean_rise(points: Points) -> float | None:
    """As a share of the clean loss. None for plain training, and for a run of 0.2.0 or before."""
    rises = [point[LOSS_RISE] for point in points if LOSS_RISE in point]
    return fmean(rises) if rises else None


def absolute_rise(points: Points) -> float:
    return fmean(
        [point[LOSS_RISE] * point["loss"] for point in points if LOSS_RISE in point] or [0]
    )


def is_too_small(config: Config, points: Points) -> bool:
    """Never for the controls, ε = 0 and noise, which are meant to raise nothing."""
    method = config.adversarial
    is_attack = any(method.epsilon.values()) and method.kind != "noise"
    return is_attack and mean_rise(points) is not None and absolute_rise(points) < LEAST_RISE


def describe_rise(points: Points) -> str:
    """Such as "0.012 (2.2%)"."""
    return f"{absolute_rise(points):.2g} ({percent(mean_rise(points) or 0)})"


def percent(share: float) -> str:
    """With two digits, as the rises of a loss span many powers of ten."""
    size = abs(100 * share)
    decimals = min(4, max(0, 1 - math.floor(math.log10(size)))) if size else 0
    return f"{100 * share:.{decimals}f}%".replace("-", "−")


def advice(config: Config, flags: Sequence[str] = ()) -> str:
    """The command that finds a better ε. `flags` give the preset and the data, if known."""
    method = config.adversarial
    words = ["a3net-pipeline", "tune", "--grid", DOSE, *flags]
    if list(method.epsilon) != list(config.model.targets[:1]):
        words += ["--target", ",".join(method.epsilon)]
    if method.kind != "gradient":
        words += ["--set", f"adversarial.kind={method.kind}"]
    for plugin in plugins_of([config]):
        words += ["--plugin", os.path.basename(plugin.path) if not flags else plugin.path]
    return f"To find an ε that matters, run `{shlex.join(words)}`."


def dose_grid(recipe: Recipe, targets: Sequence[str], epsilons: Sequence[float]) -> Grid:
    """The recipe's own method, by default on the model's first target."""
    settings = recipe.settings()
    method = {
        key: value
        for key, value in settings.items()
        if key.startswith("adversarial.") and not key.startswith("adversarial.epsilon")
    }
    targets = targets or config_class(settings.get("model.kind", "a3net")).TARGETS[:1]
    if not targets:
        raise InputError("This model has no target to perturb.")
    control = method | {f"adversarial.epsilon.{target}": 0 for target in targets}
    epsilons = sorted(set(epsilons)) or _usual_epsilons(recipe.resolve(control))
    rows = [
        Row(name="base", label="none (base model)"),
        Row(name="control", label="ε = 0 control", role="control", set=control),
        *(epsilon_row(t, e, method) for t in dict.fromkeys(targets) for e in epsilons if e),
    ]
    return Grid(name=DOSE, title="The dose of ε", base="base", rows=rows, sweeps_epsilon=True)


def _usual_epsilons(config: Config) -> list[float]:
    given, method = config.adversarial, method_class(config.adversarial.kind)
    if not method.needs_targets:
        raise InputError(f"The method '{given.kind}' has no ε. Sweep adversarial.weight instead.")
    least = _BFLOAT16_RESOLUTION if config.train.precision == "bfloat16" else 0
    size = 1 if (method.relative if given.relative is None else given.relative) else _USUAL_SIZE
    return [float(f"{share * size:g}") for share in _EPSILONS if share >= least]
