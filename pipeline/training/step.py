"""One optimiser step."""

import copy

import torch
from torch import Tensor

from a3net.models.base import Model
from a3net.nn.batch import Batch
from a3net.nn.hashing import derive, seed_generators
from a3net.objectives.objective import Objective
from a3net.objectives.passes import Clock
from pipeline.experiment.config import Config
from pipeline.training.distributed import ProcessGroup
from pipeline.training.optimizers import build_optimizer, learning_rate


class TrainStep:
    """Holds the weights, their moving average and the optimiser. A step never waits for a GPU."""

    def __init__(
        self,
        model: Model,
        config: Config,
        total_steps: int,
        group: ProcessGroup | None = None,
        seed: int = 0,
    ) -> None:
        self.model, self.config, self.total_steps = model, config, total_steps
        self.group, self.seed = group or ProcessGroup(), seed
        self.parameters = [p for p in model.parameters() if p.requires_grad]
        self.optimizer = build_optimizer(self.parameters, config.train)
        # The weights that are evaluated and kept.
        self.evaluated = copy.deepcopy(model) if config.train.average else model
        autocast = torch.bfloat16 if config.train.precision == "bfloat16" else None
        self.objective = Objective(model, config.adversarial, autocast)

    def __call__(
        self, parts: Batch | list[Batch], size: int, number: int, is_measured: bool = False
    ) -> Tensor:
        """Learn from this worker's parts, if any, of batch `number`, which has `size` examples in
        all. Returns the whole batch's mean clean loss. `is_measured` asks for the loss's rise."""
        if not self.model.training:
            self.model.train()
        self.optimizer.zero_grad()
        # Our own layers hash their randomness. This makes that of any others resume exactly too.
        seed_generators(derive(self.seed, number, self.group.rank), self.model.device)
        parts = [parts] if isinstance(parts, Batch) else parts
        clock = Clock.at(number, self.total_steps)
        loss = self.objective.backward(parts, size, self.group.all_reduce, clock, is_measured)
        for parameter in self.parameters:
            if parameter.grad is None:
                parameter.grad = torch.zeros_like(parameter)
        loss = self.group.reduce_gradients(self.parameters, loss)
        torch.nn.utils.clip_grad_norm_(self.parameters, self.config.train.clip, foreach=True)
        for group in self.optimizer.param_groups:
            group["lr"] = learning_rate(self.config.train, number, self.total_steps)
        self.optimizer.step()
        if self.evaluated is not self.model:
            self._average(number)
        return loss

    @torch.no_grad()
    def _average(self, number: int) -> None:
        # Early on the average spans the last tenth of the steps, so it forgets the random start.
        decay = min(self.config.train.average, number / (number + 10))
        averages: list[Tensor] = [p for p in self.evaluated.parameters() if p.requires_grad]
        torch._foreach_lerp_(averages, list(self.parameters), 1 - decay)
