"""FreeLB (Zhu et al. 2020, arXiv:1909.11764, algorithm 1): learns from every step of the ascent."""

import math

import torch
from torch import Tensor

from a3net.objectives.method import Method
from a3net.objectives.passes import Passes
from a3net.objectives.pgd import ascend
from a3net.objectives.variable import Variable


class FreeLB(Method):
    """All passes share one dropout mask. None is clean, so it returns the loss at the start."""

    steps = 3

    @property
    def cost(self) -> int:
        return self.steps

    def backward(self, passes: Passes) -> Tensor:
        at_start = passes.forward(start=random_start, last=self.steps == 1).loss
        passes.backward(at_start / self.steps)
        for step in range(2, self.steps + 1):
            for v in passes.variables:
                v.r = ascend(v, self.step_size)
            passes.backward(passes.forward(last=step == self.steps).loss / self.steps)
        return at_start


def random_start(v: Variable) -> Tensor:
    """U(-ε, ε) / √N, for an example of N numbers."""
    uniform = torch.erf(v.noise() / math.sqrt(2))
    root = v.norm(torch.ones_like(uniform)).clamp_min(1)
    return uniform * (v.radius / root)
