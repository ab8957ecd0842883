"""Projected gradient descent (Madry et al. 2018, arXiv:1706.06083), in the L2 ball.

It starts at r = 0, so that the clean pass supplies the first gradient.
"""

import torch
from torch import Tensor

from a3net.objectives.method import Attack
from a3net.objectives.passes import Passes
from a3net.objectives.variable import Variable


class PGD(Attack):
    steps = 3

    @property
    def cost(self) -> int:
        return self.steps + 1

    def perturb(self, passes: Passes) -> None:
        for step in range(self.steps):
            if step:
                passes.probe(passes.forward().loss)
            for v in passes.variables:
                v.r = ascend(v, self.step_size)


def ascend(v: Variable, step_size: float) -> Tensor:
    """r ← Π(r + α g / ‖g‖), where α is `step_size` times the ball's radius."""
    step = v.lazily_rescaled(v.gradient, step_size * v.radius)
    return v.projected(torch.addcmul(v.r, *step) if isinstance(v.r, Tensor) else torch.mul(*step))
