"""One optimiser step."""

import copy
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

import torch
from torch import Tensor

from a3net.models.base import Model
from a3net.nn.batch import Batch
from a3net.nn.hashing import derive
from a3net.nn.kernels import backend
from a3net.objectives.adversary import Adversary
from pipeline.experiment.config import Config
from pipeline.training.distributed import ProcessGroup
from pipeline.training.optimizers import Adadelta

OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adadelta": Adadelta,
    "adamax": partial(torch.optim.Adamax, foreach=True),
    "adam": partial(torch.optim.Adam, fused=True),
    "rmsprop": partial(torch.optim.RMSprop, alpha=0.95, eps=1e-4, foreach=True),
}
_WARM_UP = 0.05  # of all steps, under the linear schedule


class TrainStep:
    """Holds the weights, their moving average and the optimiser. A step never waits for a GPU."""

    def __init__(
        self, model: Model, config: Config, total_steps: int, group: ProcessGroup | None = None
    ) -> None:
        self.model, self.config, self.total_steps = model, config, total_steps
        self.group = group or ProcessGroup()
        self.parameters = [p for p in model.parameters() if p.requires_grad]
        self.optimizer = OPTIMIZERS[config.train.optimizer](self.parameters)
        # The weights that are evaluated and kept.
        self.evaluated = copy.deepcopy(model) if config.train.average else model
        adversarial = config.adversarial
        self.adversary = Adversary(
            model, adversarial.epsilon, kind=adversarial.kind, norm=adversarial.norm
        )

    def __call__(self, batch: Batch | None, size: int, number: int) -> Tensor:
        """Learn from this worker's part, if any, of batch `number`, which has `size` examples in
        all. Returns the whole batch's mean clean loss."""
        if not self.model.training:
            self.model.train()
        self.optimizer.zero_grad()
        loss = self._backward(batch, size) if batch else torch.zeros((), device=self.model.device)
        for parameter in self.parameters:
            if parameter.grad is None:
                parameter.grad = torch.zeros_like(parameter)
        self.group.all_reduce([loss, *(p.grad for p in self.parameters if p.grad is not None)])
        torch.nn.utils.clip_grad_norm_(self.parameters, self.config.train.clip, foreach=True)
        self.optimizer.param_groups[0]["lr"] = self._learning_rate(number)
        self.optimizer.step()
        if self.evaluated is not self.model:
            self._average(number)
        return loss

    def _backward(self, batch: Batch, size: int) -> Tensor:
        def loss(of: Batch) -> Tensor:
            return self.model.loss(of).sum() / size

        adversarial = self.config.adversarial
        if not adversarial.epsilon:
            clean = loss(batch)
            clean.backward()
            return clean.detach()
        if adversarial.masks == "shared":
            again, reuse = batch, self.model.unaffected_by(adversarial.epsilon)
        else:
            again, reuse = batch.salted(derive(batch.passage.rows.salt, 1)), []
        fixed_weights = getattr(backend(self.parameters[0]), "fixed_weights", nullcontext)
        with fixed_weights(), self.adversary.perturbed(lambda: loss(batch), reuse=reuse) as clean:
            loss(again).backward()
        return clean

    def _learning_rate(self, number: int) -> float:
        train = self.config.train
        if train.schedule == "constant":
            return train.learning_rate
        done = (number + 0.5) / self.total_steps
        return train.learning_rate * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))

    @torch.no_grad()
    def _average(self, number: int) -> None:
        # Early on the average spans the last tenth of the steps, so it forgets the random start.
        decay = min(self.config.train.average, number / (number + 10))
        averages: list[Tensor] = [p for p in self.evaluated.parameters() if p.requires_grad]
        torch._foreach_lerp_(averages, list(self.parameters), 1 - decay)
