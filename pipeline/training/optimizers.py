"""The optimisers, and the learning-rate schedule."""

from collections.abc import Callable, Iterable
from functools import partial

import torch
from torch import Tensor, nn

from a3net.nn.kernels import backend
from pipeline.experiment.config import TrainConfig

_RHO = 0.95
_WARM_UP = 0.05  # of all steps, under the linear schedule


class Adadelta(torch.optim.Adadelta):
    """In one pass over memory on a CPU, where PyTorch's own takes ten. Its state is the parent's,
    so a checkpoint moves between devices."""

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        super().__init__(parameters, rho=_RHO, foreach=True)

    def step(self) -> None:  # type: ignore[override]
        if not self.state:  # the parent's first step makes the state
            super().step()
            return
        (group,) = self.param_groups
        weights = group["params"]
        state = [weights, [weight.grad for weight in weights]]
        state += [[self.state[w][k] for w in weights] for k in ("square_avg", "acc_delta", "step")]
        backend(weights[0]).adadelta(state, group["lr"], group["rho"], group["eps"])


OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adadelta": Adadelta,
    "adamax": partial(torch.optim.Adamax, foreach=True),
    "adam": partial(torch.optim.Adam, fused=True),
    "adamw": partial(torch.optim.AdamW, fused=True),
    "rmsprop": partial(torch.optim.RMSprop, alpha=0.95, eps=1e-4, foreach=True),
}


def build_optimizer(parameters: list[nn.Parameter], train: TrainConfig) -> torch.optim.Optimizer:
    if train.optimizer != "adamw":
        return OPTIMIZERS[train.optimizer](parameters)
    # As in BERT, biases and the gains of normalisation do not decay.
    matrices = {
        "params": [p for p in parameters if p.dim() > 1],
        "weight_decay": train.weight_decay,
    }
    vectors = {"params": [p for p in parameters if p.dim() <= 1], "weight_decay": 0.0}
    return OPTIMIZERS["adamw"]([matrices, vectors])


def learning_rate(train: TrainConfig, step: int, total_steps: int) -> float:
    if train.schedule == "constant":
        return train.learning_rate
    done = (step + 0.5) / total_steps
    return train.learning_rate * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
