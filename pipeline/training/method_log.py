"""What a run's method did in each epoch: how much it raised the loss, and what it logged."""

import math
from typing import Any

from torch import Tensor

from a3net.objectives.method import Plain, never_perturbed
from a3net.objectives.objective import Objective
from pipeline.experiment.dose import LOSS_RISE
from pipeline.training.distributed import ProcessGroup

# Measuring takes two forward passes, about a third of a step.
_STEPS_FOR_EACH_MEASURED = 20


class MethodLog:
    """`state` goes into the checkpoint. Every worker must make the same calls."""

    def __init__(
        self, objective: Objective, steps_per_epoch: int, group: ProcessGroup, state: dict[str, Any]
    ) -> None:
        self._objective, self._group, self._state = objective, group, state
        self._is_plain = isinstance(objective.method, Plain)
        count = max(1, steps_per_epoch // _STEPS_FOR_EACH_MEASURED)
        self._steps_per_epoch = steps_per_epoch
        self._measured = {(2 * n + 1) * steps_per_epoch // (2 * count) for n in range(count)}
        # A name, and what is added to its numerator and its denominator. They may be on a GPU.
        self._terms: list[tuple[str, Tensor | float, Tensor | float]] = []
        self._has_perturbed = self._has_read_clock = False

    def is_measured(self, step: int) -> bool:
        return step % self._steps_per_epoch in self._measured

    def note_step(self) -> None:
        for passes in self._objective.passes:
            self._has_perturbed |= passes.has_perturbed
            self._has_read_clock |= passes.has_read_clock
            count = passes.examples
            self._terms += [(name, value * count, count) for name, value in passes.logged]
            if passes.measured:
                clean, rise = passes.measured
                self._terms.append((LOSS_RISE, rise, clean))

    def gather(self) -> None:
        """Add all workers' steps since the last call to the state."""
        if self._is_plain:
            return
        own = [(name, float(top), float(bottom)) for name, top, bottom in self._terms]
        self._terms.clear()
        state, sums = self._state, self._state.setdefault("sums", {})
        gathered = self._group.all_gather((own, self._has_perturbed, self._has_read_clock))
        for terms, has_perturbed, has_read_clock in gathered:
            state["has_perturbed"] = state.get("has_perturbed") or has_perturbed
            state["has_read_clock"] = state.get("has_read_clock") or has_read_clock
            for name, top, bottom in terms:
                so_far = sums.get(name, (0.0, 0.0))
                sums[name] = so_far[0] + top, so_far[1] + bottom

    def end_epoch(self) -> dict[str, float]:
        """The epoch's figures, for its point of the curves."""
        if self._is_plain:
            return {}
        if not self._state["has_read_clock"]:  # a method with a schedule may start later
            self.check_perturbed()
        sums = self._state.pop("sums")
        means = {name: top / bottom for name, (top, bottom) in sums.items() if bottom}
        return {LOSS_RISE: 0.0} | {name: x for name, x in means.items() if math.isfinite(x)}

    def check_perturbed(self) -> None:
        method = self._objective.method
        if method.needs_targets and self._state.get("has_perturbed") is False:
            raise never_perturbed(method.targets.config.kind)
