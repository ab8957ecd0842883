"""PyTorch's AdaDelta, in one pass over memory on a CPU, where PyTorch's own takes ten."""

from collections.abc import Iterable

import torch
from torch import Tensor

from a3net.nn.kernels import backend

_RHO = 0.95


class Adadelta(torch.optim.Adadelta):
    """Its state is the parent's, so a checkpoint moves between devices."""

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        super().__init__(parameters, rho=_RHO, foreach=True)

    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        fused = getattr(backend(group["params"][0]), "adadelta", None)
        if not fused or not self.state:  # the parent's first step makes the state
            super().step()
            return
        states = [self.state[weight] for weight in group["params"]]
        torch._foreach_add_([state["step"] for state in states], 1)
        for weight, state in zip(group["params"], states, strict=True):
            averages = state["square_avg"], state["acc_delta"]
            fused(weight, weight.grad, *averages, group["lr"], group["rho"], group["eps"])
