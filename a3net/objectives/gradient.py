"""The paper's method (equations 7 and 8), and its control with noise."""

from functools import partial

import torch
from torch import Tensor

from a3net.models.base import Model
from a3net.nn.batch import Batch
from a3net.nn.hashing import seed_generators
from a3net.nn.kernels import backend
from a3net.objectives.adversary import Adversary
from a3net.objectives.config import AdversarialConfig
from a3net.objectives.objective import Objective


class PerturbedObjective(Objective):
    def __init__(self, model: Model, config: AdversarialConfig) -> None:
        super().__init__(model, config)
        self.adversary = Adversary(model, config.epsilon, kind=config.kind, norm=config.norm)

    def backward(self, batch: Batch, size: int) -> Tensor:
        shared = self.config.masks == "shared"
        reuse = self.model.unaffected_by(self.config.epsilon) if shared else []
        with (
            backend(next(self.model.parameters())).weight_cache(),
            self.adversary.perturbed(partial(self.loss, batch, size), reuse=reuse) as clean,
        ):
            if shared:
                seed_generators(torch.initial_seed(), self.model.device)
            self.loss(batch if shared else batch.redrawn(1), size).backward()
        return clean
