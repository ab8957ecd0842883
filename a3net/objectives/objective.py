"""All that the pipeline's training step knows of its method."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor

from a3net.errors import InputError
from a3net.models.base import Model
from a3net.nn.batch import Batch, PackedBatch
from a3net.nn.kernels import backend
from a3net.objectives.config import AdversarialConfig
from a3net.objectives.method import AllReduce, Attack, build_method
from a3net.objectives.passes import Clock, Passes
from a3net.objectives.variable import Variable

_START = Clock(0, 0.0)


class Objective:
    """With `autocast`, the forward passes run in that type."""

    def __init__(
        self, model: Model, config: AdversarialConfig, autocast: torch.dtype | None = None
    ) -> None:
        self.model, self.method, self._autocast = model, build_method(model, config), autocast
        shares_work = config.masks == "shared" and isinstance(self.method, Attack)
        self._reuse = model.unaffected_by(config.epsilon) if shares_work else []
        self.passes: list[Passes] = []  # of the latest step, for what they logged and measured

    def backward(
        self,
        parts: Sequence[Batch],
        size: int,
        all_reduce: AllReduce = lambda tensors: None,
        clock: Clock = _START,
        is_measured: bool = False,
    ) -> Tensor:
        """Add to `.grad` these parts' share of a batch of `size` examples. Returns their share of
        its mean clean loss. Every worker must call it, even with no parts."""
        method, weight = self.method, next(self.model.parameters())
        self.passes = passes = [
            Passes(
                method.targets,
                partial(self._run, part),
                size=size,
                reuse=self._reuse,
                batch=part,
                find_answer=partial(_answer_rows, part),
                clock=clock,
                is_measured=is_measured,
            )
            for part in parts
        ]
        with backend(weight).weight_cache() if method.cost > 1 else nullcontext():
            return sum(method.backward_in_parts(passes, all_reduce), weight.new_zeros(()))

    def _run(self, batch: Batch, draw: int) -> Any:
        model, dtype = self.model, self._autocast
        batch = batch.redrawn(draw) if draw else batch
        with torch.autocast(model.device.type, dtype) if dtype else nullcontext():
            return model.loss_and_logits(batch) if self.method.needs_logits else model.loss(batch)


def _answer_rows(batch: Batch, variable: Variable) -> Tensor:
    if not isinstance(batch, PackedBatch) or variable.rows is None:
        raise InputError(
            "`in_answer` is known only for the built-in models. Find the answer in `passes.batch`."
        )
    passage, owner = batch.passage, batch.passage.rows.owner
    places = torch.arange(len(owner), device=owner.device) - passage.rows.offsets[owner]
    first, last = batch.answers[owner].unbind(2)
    tokens = ((first <= places[:, None]) & (places[:, None] <= last)).any(1)
    if variable.rows.owner is owner:
        return tokens
    if variable.rows.owner is passage.symbol_rows.owner:
        return tokens if passage.words is None else passage.words.tile(tokens)
    # A transformer's rows hold the question too.
    return tokens.new_zeros(len(variable.x)).index_copy_(0, passage.symbols, tokens)
