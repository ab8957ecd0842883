"""The forward and backward passes over one batch, with the targets watched and perturbed."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.autograd.graph import GradientEdge, get_gradient_edge
from torch.utils.module_tracker import ModuleTracker

from a3net.errors import InputError
from a3net.nn.target import Target
from a3net.objectives.autograd import (
    gradients_apart,
    has_reentrant_checkpoint,
    run_once,
    weights_of,
)
from a3net.objectives.divergence import divergences
from a3net.objectives.targets import Targets, change_output
from a3net.objectives.variable import Product, Variable

_TRACKER = ModuleTracker()  # only to ask whether a backward pass is running
_TAKEN = re.compile(r"epoch|step|loss|loss_rise|run|row|seed|(validation|test)_.*")


class Output(NamedTuple):
    loss: Tensor
    logits: list[Tensor]  # empty, unless the method `needs_logits`


class Clock(NamedTuple):
    step: int
    progress: float | None

    @classmethod
    def at(cls, step: int, total_steps: int | None) -> "Clock":
        return cls(step, min(step / max(total_steps - 1, 1), 1.0) if total_steps else None)


class Passes:
    """`run(draw)` is a forward pass. It returns the loss, or the loss and the logits.

    Values for each example are summed and divided by `size`, by default their number. Modules in
    `reuse` give the same output in every pass, and run once each way. Only the first pass moves
    the model's buffers, such as running statistics. A method may read `batch`, `step` and
    `progress`, and `log` a number.
    """

    def __init__(
        self,
        targets: Targets,
        run: Callable[[int], Any],
        *,
        size: int | None = None,
        mask: Tensor | None = None,
        reuse: Sequence[nn.Module] = (),
        scale: Callable[[Tensor], Tensor] | None = None,
        batch: Any = None,
        find_answer: Callable[[Variable], Tensor],
        clock: Clock,
        is_measured: bool = False,
    ) -> None:
        self.variables: list[Variable] = []  # known after the first pass
        self.batch = batch  # this worker's part of it
        self._find_answer, self._clock, self._is_measured = find_answer, clock, is_measured
        # What the method did, for whoever runs it.
        self.has_perturbed = self.has_read_clock = False
        self.examples = 0
        self.logged: list[tuple[str, Tensor | float]] = []
        self.measured: tuple[Tensor, Tensor] | None = None  # the clean loss, and its rise
        self._targets, self._run, self._size = targets, run, size
        self._mask, self._reuse, self._scale = mask, reuse, scale
        self._generators: dict[int, _Generators] = {}  # as each draw found them
        self._applied: dict[Variable, Any] = {}  # each one's latest `r` that a pass has used
        self._start: Callable[[Variable], Tensor] | None = None
        self._is_first, self._is_watched, self._seed = True, False, 0
        # Of the latest pass.
        self._loss: Tensor | None = None
        self._moves_buffers = True
        self._calls: Counter[str] = Counter()
        self._values: dict[Variable, Tensor] = {}
        self._edges: dict[Variable, GradientEdge] = {}

    @property
    def step(self) -> int:
        """The number of optimiser steps before this one."""
        self.has_read_clock = True
        return self._clock.step

    @property
    def progress(self) -> float:
        """0 at the first step, and 1 at the last that was planned."""
        self.has_read_clock = True
        if self._clock.progress is None:
            raise InputError("This method reads `passes.progress`. Give Adversary `total_steps=`.")
        return self._clock.progress

    def log(self, name: str, value: Tensor | float) -> None:
        """Record a number, or a tensor's mean. A run's curves get its mean over each epoch."""
        if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) or _TAKEN.fullmatch(name):
            raise InputError(
                f"A method cannot log '{name}'. Use letters, digits and underscores, and no name "
                "that the curves have already."
            )
        mean = value.detach().float().mean() if isinstance(value, Tensor) else float(value)
        self.logged.append((name, mean))

    def forward(
        self,
        *,
        draw: int = 0,
        last: bool = False,
        start: Callable[[Variable], Tensor] | None = None,
    ) -> Output:
        """Run the model, with each variable's `r` added to it.

        Passes with the same `draw` share their dropout masks. Say which pass is the `last`: DDP
        exchanges the gradients after that one. `start` gives each variable its `r` for the first.
        """
        self._start = start
        if start:  # its noise has a generator of its own, or it would shift this pass's dropout
            self._seed = int(torch.randint(2**62, ()))
        self._forget()
        self._moves_buffers = self._is_first
        ddp = self._targets.ddp
        unsynchronised = ddp.no_sync() if ddp and not last else nullcontext()
        with self._drawing(draw), unsynchronised, self._buffers_kept():
            returned = self._run(draw)
        if self._is_first and self._is_watched:
            for name in self._targets.modules:
                if not self._calls[name]:
                    raise InputError(f"The loss never ran '{name}', so it cannot be perturbed.")
        self._is_first = False
        loss, logits = returned if isinstance(returned, tuple) else (returned, [])
        if not isinstance(loss, Tensor):
            raise InputError(f"The loss must be a tensor, not {type(loss).__name__}.")
        self._loss, self.examples = loss, loss.numel()
        return Output(self._mean(loss), [logits] if isinstance(logits, Tensor) else list(logits))

    def backward(self, loss: Tensor) -> None:
        """Add the loss's gradients to `.grad`, and give each variable its `gradient`."""
        with self._buffers_kept():  # checkpointing runs layers again
            self._scaled(loss).backward(retain_graph=bool(self._reuse))

    def probe(self, loss: Tensor) -> None:
        """Give each variable its `gradient`, and leave `.grad` alone."""
        if has_reentrant_checkpoint(loss):
            with gradients_apart(weights_of(self._targets.model, loss)):
                self.backward(loss)
        elif edges := list(self._edges.values()):
            with self._buffers_kept():
                torch.autograd.grad(self._scaled(loss), edges, allow_unused=True)  # type: ignore[arg-type]

    def divergence(self, p: Sequence[Tensor], q: Sequence[Tensor]) -> Tensor:
        """KL(p ‖ q) between two passes' logits: summed within an example, averaged over them."""
        if not p:
            raise InputError(
                f"kind='{self._targets.config.kind}' compares output distributions, so your "
                "function must return (loss, logits)."
            )
        terms = (divergences(*pair, self._loss) for pair in zip(p, q, strict=True))
        return self._mean(sum(map(self._by_example, terms)))  # type: ignore[arg-type]

    @torch.no_grad()
    def measure(self, unperturbed: Callable[[], AbstractContextManager]) -> None:
        """If this step is measured: how much the perturbation raises the loss. Both passes have the
        first one's dropout masks, and leave no trace."""
        if self._is_measured and self._targets.modules:
            for variable in self.variables:
                variable.r = self._applied.get(variable)
            perturbed = self.forward().loss
            with unperturbed():
                clean = self.forward().loss
            self.measured = clean, perturbed - clean

    @contextmanager
    def unperturbed(self) -> Iterator[None]:
        kept = {variable: variable.r for variable in self.variables}
        for variable in kept:
            variable.r = None
        yield
        for variable, r in kept.items():
            variable.r = r

    @contextmanager
    def watching(self) -> Iterator[None]:
        """The targets are variables in the block. It must hold the backward passes too, in which
        gradient checkpointing runs them again."""
        self._is_watched = True
        with ExitStack() as stack:
            stack.callback(self.variables.clear)
            stack.callback(self._applied.clear)
            stack.callback(self._forget)
            stack.enter_context(run_once(self._reuse))
            for name, module in self._targets.modules.items():
                stack.enter_context(module.register_forward_hook(partial(self._hook, name)))
            yield

    def _hook(self, name: str, module: nn.Module, args: tuple, output: Any) -> Any:
        layout = args[1:] if isinstance(module, Target) else ()
        return change_output(module, output, partial(self._perturbed, name, layout))

    def _perturbed(self, name: str, layout: tuple, x: Tensor) -> Tensor:
        is_repeat = _TRACKER.is_bw
        variable = self._repeated(name, x) if is_repeat else self._next(name, layout, x)
        x = x if x.requires_grad else x.detach().requires_grad_()  # frozen embeddings
        if variable.r is not None:
            self.has_perturbed, self._applied[variable] = True, variable.r
        if variable.r is None:
            # The hook must see only what flows through here. A copy also outlasts in-place layers.
            y = x.view_as(x) if any(part is not None for part in layout) else x.clone()
        elif isinstance(variable.r, Product):
            y = torch.addcmul(x, *variable.r).to(x.dtype)
        else:
            y = (x + variable.r).to(x.dtype)
        if torch.is_grad_enabled():
            y.register_hook(partial(self._receive, variable))
            if not is_repeat:
                self._edges[variable] = get_gradient_edge(y)
        return y

    def _next(self, name: str, layout: tuple, x: Tensor) -> Variable:
        if self._is_first:
            config = self._targets.config
            variable = Variable(name, x.detach(), config, self._mask, self._find_answer, *layout)
            self.variables.append(variable)
            self._targets.check_precision(variable)
            if self._start:
                seed = self._seed + len(self.variables)
                variable.generator = torch.Generator(x.device).manual_seed(seed)
                variable.r = self._start(variable)
        else:
            known = [variable for variable in self.variables if variable.name == name]
            variable = known[self._calls[name] % len(known)]
            if variable.x.shape != x.shape:
                raise InputError(
                    f"'{name}' had the shape {tuple(variable.x.shape)}, and now {tuple(x.shape)}. "
                    "Every pass must run the same batch."
                )
        self._calls[name] += 1
        self._values[variable] = x.detach()
        return variable

    def _repeated(self, name: str, x: Tensor) -> Variable:
        """The call that checkpointing repeats. It keeps no order, so calls are told by value."""
        calls = [v for v in reversed(self._values) if v.name == name and v.x.shape == x.shape]
        if len(calls) == 1:
            return calls[0]
        return min(calls, key=lambda call: torch.dist(self._values[call], x.detach()).item())

    def _receive(self, variable: Variable, gradient: Tensor | None) -> None:
        if self._scale and gradient is not None:  # a scaler lets gradients overflow now and then
            gradient = gradient.nan_to_num(0, 0, 0)
        variable.set_gradient(gradient)

    def _forget(self) -> None:
        self._loss = None
        for kept in self._calls, self._values, self._edges:
            kept.clear()

    @contextmanager
    def _drawing(self, draw: int) -> Iterator[None]:
        now = _Generators(self._targets.model)
        if self._generators.setdefault(draw, now) is now:
            yield
            return
        self._generators[draw].restore()
        try:
            yield
        finally:
            now.restore()

    def _buffers_kept(self) -> AbstractContextManager:
        return nullcontext() if self._moves_buffers else self._targets.buffers_kept()

    def _by_example(self, terms: Tensor) -> Tensor:
        terms, mask = torch.atleast_1d(terms), self._mask
        if mask is not None and terms.shape[: mask.dim()] == mask.shape:
            terms = terms.reshape(*mask.shape, -1) * (mask != 0)[..., None]
        return terms.reshape(len(terms), -1).sum(1)

    def _mean(self, values: Tensor) -> Tensor:
        return values.sum() / (self._size or values.numel()) if values.dim() else values

    def _scaled(self, loss: Tensor) -> Tensor:
        return self._scale(loss) if self._scale else loss


class _Generators:
    """The state of torch's generators: the CPU's, and that of the model's device."""

    def __init__(self, model: nn.Module) -> None:
        self._device = next(itertools.chain(model.parameters(), [torch.empty(0)])).device
        self._cpu, self._own = torch.get_rng_state(), None
        if self._device.type not in ("cpu", "meta"):
            self._own = torch.get_device_module(self._device).get_rng_state(self._device)

    def restore(self) -> None:
        torch.set_rng_state(self._cpu)
        if self._own is not None:
            torch.get_device_module(self._device).set_rng_state(self._own, self._device)
