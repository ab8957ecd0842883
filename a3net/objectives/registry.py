"""The training methods, by `adversarial.kind`."""

from a3net.models.base import Model
from a3net.objectives.config import AdversarialConfig
from a3net.objectives.gradient import PerturbedObjective
from a3net.objectives.objective import Objective

OBJECTIVES = {"gradient": PerturbedObjective, "noise": PerturbedObjective}


def build_objective(model: Model, config: AdversarialConfig) -> Objective:
    return (OBJECTIVES[config.kind] if config.epsilon else Objective)(model, config)
