"""What a training method is. A new one is a subclass, and an entry in `config.METHODS`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, ClassVar

from torch import Tensor, nn

from a3net.errors import InputError
from a3net.objectives.config import AdversarialConfig, method_class
from a3net.objectives.passes import Passes
from a3net.objectives.targets import Targets

AllReduce = Callable[[list[Tensor]], None]  # replaces each tensor by its sum over the workers


class Method(ABC):
    """It sees one worker's part of a batch at a time."""

    needs_targets: ClassVar[bool] = True  # and so an ε
    needs_logits: ClassVar[bool] = False  # in what `Passes.forward` returns

    # The method's defaults for the settings of the same names.
    steps = 1
    weight = 1.0
    relative = False
    # Its own settings, with their defaults. An instance has the values that were asked for.
    options: Mapping[str, Any] = {}

    def __init__(self, model: nn.Module, config: AdversarialConfig) -> None:
        for name in "steps", "weight", "relative":
            if getattr(config, name) is not None:
                setattr(self, name, getattr(config, name))
        self.options = {**self.options, **config.options}
        # Madry et al.'s rule: the steps can cross the ball, with some to spare.
        self.step_size = config.step_size or 2.5 / self.steps
        self.second_draw = 0 if config.masks == "shared" else 1
        self.targets = Targets(model, config.model_copy(update={"relative": self.relative}))

    @property
    def cost(self) -> int:
        """In passes, forward and backward."""
        return 2

    @abstractmethod
    def backward(self, passes: Passes) -> Tensor:
        """Add the method's gradients to `.grad`, and return the clean loss."""

    def backward_in_parts(self, parts: Sequence[Passes], all_reduce: AllReduce) -> list[Tensor]:
        """`backward` on this worker's parts of one batch. A worker may have none."""
        losses = []
        for passes in parts:
            with passes.watching() if self.needs_targets else nullcontext():
                losses.append(self.backward(passes).detach())
                passes.measure(passes.unperturbed)
        return losses


def never_perturbed(kind: str) -> InputError:
    return InputError(
        f"The method '{kind}' never set a variable's `r`, so it perturbs nothing. Set `v.r` for "
        "each `v` in `passes.variables`, to 0 where a step should stay clean."
    )


class Attack(Method):
    """Learns from the clean loss, and from the loss under a perturbation (equation 7)."""

    @abstractmethod
    def perturb(self, passes: Passes) -> None:
        """Set each variable's `r`. Its `gradient` is that of the clean loss."""

    def backward(self, passes: Passes) -> Tensor:
        clean = passes.forward().loss
        passes.backward(clean)
        self.perturb(passes)
        passes.backward(self.weight * passes.forward(draw=self.second_draw, last=True).loss)
        return clean


class Plain(Method):
    needs_targets = False

    @property
    def cost(self) -> int:
        return 1

    def backward(self, passes: Passes) -> Tensor:
        clean = passes.forward(last=True).loss
        passes.backward(clean)
        return clean


def build_method(model: nn.Module, config: AdversarialConfig) -> Method:
    method = method_class(config.kind)
    if config.epsilon or not method.needs_targets:
        return method(model, config)
    if config.kind in ("gradient", "noise"):
        return Plain(model, config)
    raise InputError(f"The method '{config.kind}' needs a target and its ε.")
