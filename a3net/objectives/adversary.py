"""Adversarial training on named variables of any PyTorch model."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any, Literal

import torch
import torch.distributed as dist
from pydantic import ValidationError
from torch import Tensor, nn

from a3net.errors import InputError, suggest
from a3net.objectives.autograd import Gradients, added_if_trained, gradients_apart, weights_of
from a3net.objectives.config import METHODS, AdversarialConfig
from a3net.objectives.method import Attack, Plain, build_method, never_perturbed
from a3net.objectives.passes import Clock, Passes
from a3net.objectives.variable import Variable

# Runs the model. It returns the loss, for the batch or for each example, or (loss, logits).
Loss = Callable[[], Any]


class Adversary:
    """Perturbs the outputs of the submodules named in `epsilon`, by default by r = ε ‖X‖ g / ‖g‖.

    `kind` chooses the method, and the other options are its settings: see
    docs/adversarial-training.md. `model` may be compiled, or wrapped in DistributedDataParallel.
    A method's `passes.progress` needs `total_steps`. `logged` holds what it last logged.
    """

    def __init__(
        self,
        model: nn.Module,
        epsilon: Mapping[str, float],
        *,
        kind: str = "gradient",
        norm: Literal["example", "word"] = "example",
        masks: Literal["fresh", "shared"] = "fresh",
        steps: int | None = None,
        step_size: float | None = None,
        weight: float | None = None,
        relative: bool | None = None,
        options: Mapping[str, Any] | None = None,
        total_steps: int | None = None,
    ) -> None:
        for name, value in epsilon.items():
            if not 0 <= value < float("inf"):
                raise InputError(f"ε for '{name}' must be finite and at least 0, not {value}.")
        for given, valid in (kind, METHODS), (norm, ("example", "word")):
            if given not in valid:
                raise InputError(f"Unknown choice '{given}'. {suggest(given, valid)}")
        try:
            config = AdversarialConfig(
                epsilon={name: float(value) for name, value in epsilon.items()},
                kind=kind, norm=norm, masks=masks,
                steps=steps, step_size=step_size, weight=weight, relative=relative,
                options=dict(options or {}),
            ).with_all_options()  # fmt: skip
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(
                f"{problem['loc'][0]} cannot be {problem['input']!r}. {problem['msg']}."
            ) from None
        self._model, self._kind, self._method = model, kind, build_method(model, config)
        self._step, self._total_steps, self._may_rest = 0, total_steps, False
        self.logged: dict[str, Tensor | float] = {}

    def backward(
        self,
        loss: Loss,
        *,
        mask: Tensor | None = None,
        scaler: torch.amp.GradScaler | None = None,
        scale: float = 1.0,
        step: int | None = None,
        batch: Any = None,
        in_answer: Tensor | None = None,
    ) -> Tensor:
        """Add the method's gradients to `.grad`, and return the clean loss.

        `loss` is called once for each pass, and values for each example are averaged. `mask` is
        [batch, positions], true where a position is real. In targets whose shape starts so, padding
        then counts in no norm and is not perturbed. The gradients are multiplied by `scale`, as
        accumulating them needs, and by the `scaler`'s factor.

        The rest is for a method that reads it. `step` is by default one more than in the last call.
        `in_answer` is [batch, positions] too.
        """

        def scaled(value: Tensor) -> Tensor:
            return scaler.scale(scale * value) if scaler else scale * value

        method = self._method
        scaling = scaled if scaler or scale != 1 else None
        self._step = self._step if step is None else step
        passes = self._passes(loss, in_answer, mask=mask, scale=scaling, batch=batch)
        with _uncompiled() if method.needs_targets else nullcontext():
            (clean,) = method.backward_in_parts([passes], self._all_reduce)
        self._step, self.logged = self._step + 1, dict(passes.logged)
        self._check_perturbs(passes, passes.has_perturbed)
        return clean

    @contextmanager
    def perturbed(
        self,
        loss: Loss,
        *,
        mask: Tensor | None = None,
        reuse: Sequence[nn.Module] = (),
        batch: Any = None,
        in_answer: Tensor | None = None,
    ) -> Iterator[Tensor]:
        """Find the perturbation and yield the clean loss. Inside the block, the model's passes
        over the same batch are perturbed, on every target at once.

        `.grad` stays as it is, unless the block calls `backward`: then it gains the clean loss's
        gradients too. Modules in `reuse` must give the same output in all passes. They run once.
        """
        method = self._method
        if not isinstance(method, Attack | Plain):
            raise InputError(
                f"kind='{self._kind}' only trains. Use `backward`, or attack with kind='pgd'."
            )
        passes = self._passes(loss, in_answer, mask=mask, reuse=reuse, batch=batch)
        may_train = torch.is_grad_enabled()
        gradients: Gradients = {}
        with _uncompiled(), passes.watching():
            with torch.inference_mode(False), torch.enable_grad():
                clean = passes.forward().loss
                if may_train:
                    with gradients_apart(weights_of(self._model, clean)) as gradients:
                        passes.backward(clean)
                else:
                    passes.probe(clean)
                if isinstance(method, Attack):
                    method.perturb(passes)
                    self._check_perturbs(passes, any(v.r is not None for v in passes.variables))
            with added_if_trained(gradients), method.targets.buffers_kept():
                yield clean.detach()

    def _passes(self, loss: Loss, in_answer: Tensor | None, **given: Any) -> Passes:
        clock, find = Clock.at(self._step, self._total_steps), partial(_given_rows, in_answer)
        return Passes(
            self._method.targets, lambda draw: loss(), find_answer=find, clock=clock, **given
        )

    def _check_perturbs(self, passes: Passes, has_perturbed: bool) -> None:
        """A method with a schedule may start later."""
        self._may_rest |= has_perturbed or passes.has_read_clock
        if self._method.needs_targets and not self._may_rest:
            raise never_perturbed(self._kind)

    def _all_reduce(self, tensors: list[Tensor]) -> None:
        if ddp := self._method.targets.ddp:
            for tensor in tensors:
                dist.all_reduce(tensor, group=ddp.process_group)


def _given_rows(in_answer: Tensor | None, variable: Variable) -> Tensor:
    if in_answer is None or in_answer.shape != variable.x.shape[:-1]:
        raise InputError(
            f"This method reads the answer's rows of '{variable.name}'. Give `in_answer=`, with "
            f"the shape {tuple(variable.x.shape[:-1])}."
        )
    return in_answer != 0


def _uncompiled() -> AbstractContextManager:
    """Compiled code ignores hooks that were added after it was compiled."""
    may_be_compiled = "torch._dynamo" in sys.modules  # which takes seconds to import
    return torch.compiler.set_stance("force_eager") if may_be_compiled else nullcontext()
