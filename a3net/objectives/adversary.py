"""Adversarial training (equations 7 and 8) on named variables of any PyTorch model."""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.linalg import vector_norm

from a3net.errors import InputError, suggest
from a3net.nn.packing import Packing
from a3net.nn.target import Target

_TF32_RESOLUTION = 2**-10
_SAFE_NORM = 1e-12  # above it, squares that underflow in float32 are too small to matter
_Perturbation = tuple[Tensor, Tensor]  # r is their product, and is never stored


@dataclass
class _Sighting:
    """A target's value in the clean pass, and then its gradient."""

    x: Tensor
    rows: Packing | None = None
    words: Packing | None = None
    gradient: Tensor | None = None


class Adversary:
    """Perturbs the outputs of the submodules named in `epsilon` by r = ε ‖X‖ g / ‖g‖.

    Norms are taken for each example, or with `norm="word"` for each position. `kind="noise"` is
    the control: r has the same norm and a Gaussian direction.
    """

    def __init__(
        self,
        model: nn.Module,
        epsilon: Mapping[str, float],
        *,
        kind: Literal["gradient", "noise"] = "gradient",
        norm: Literal["example", "word"] = "example",
    ) -> None:
        modules = dict(model.named_modules())
        for name, value in epsilon.items():
            if name not in modules:
                raise InputError(f"The model has no submodule '{name}'. {suggest(name, modules)}")
            if not 0 <= value < float("inf"):
                raise InputError(f"ε for '{name}' must be finite and at least 0, not {value}.")
        for given, valid in (kind, ("gradient", "noise")), (norm, ("example", "word")):
            if given not in valid:
                raise InputError(f"Unknown choice '{given}'. {suggest(given, valid)}")
        self._targets = {name: modules[name] for name in epsilon}
        self._epsilon, self._kind, self._norm = dict(epsilon), kind, norm

    def backward(self, loss: Callable[[], Tensor], *, mask: Tensor | None = None) -> Tensor:
        """Add the gradients of the clean and the perturbed loss to `.grad`; return the clean loss.

        `loss` runs the model and is called twice. `mask` is [batch, positions], true where a
        position is real: padding then counts in no norm and is not perturbed.
        """
        with self.perturbed(loss, mask=mask) as clean:
            if self._targets:
                loss().backward()
        return clean

    @contextmanager
    def perturbed(
        self,
        loss: Callable[[], Tensor],
        *,
        mask: Tensor | None = None,
        reuse: Sequence[nn.Module] = (),
    ) -> Iterator[Tensor]:
        """Run the clean pass, forward and backward, and yield its loss. Inside the block, the
        model's next pass is perturbed, on every target at once.

        Modules in `reuse` must give the same output in both passes. They run once each way.
        """
        sightings: dict[str, list[_Sighting]] = {name: [] for name in self._targets}
        with _run_once(reuse):
            with self._hooks(lambda name: partial(_record, sightings[name])):
                clean = loss()
            clean.backward(retain_graph=bool(reuse))
            r = {}
            for name, calls in sightings.items():
                if not calls:
                    raise InputError(f"The loss never ran '{name}', so it cannot be perturbed.")
                r[name] = [self._perturbation(name, sighting, mask) for sighting in calls]
            sightings.clear()
            with self._hooks(lambda name: lambda module, args, x: _add(r[name].pop(0), x)):
                yield clean.detach()

    @contextmanager
    def _hooks(self, hook_for: Callable[[str], Callable[..., Tensor]]) -> Iterator[None]:
        with ExitStack() as stack:
            for name, module in self._targets.items():
                stack.enter_context(module.register_forward_hook(hook_for(name)))
            yield

    @torch.no_grad()
    def _perturbation(self, name: str, seen: _Sighting, mask: Tensor | None) -> _Perturbation:
        x, epsilon = seen.x, self._epsilon[name]
        _check_precision(name, x, epsilon)
        if self._kind == "gradient":
            direction = torch.zeros_like(x) if seen.gradient is None else seen.gradient
        elif seen.rows is None:
            direction = torch.randn_like(x)
        else:
            direction = seen.rows.noise(x.shape[1], zlib.crc32(name.encode())).to(x.dtype)
        if mask is not None and x.shape[: mask.dim()] == mask.shape:
            real = (mask != 0).view(*mask.shape, *[1] * (x.dim() - mask.dim()))
            x, direction = x * real, direction * real

        if self._norm == "word":
            groups, units = seen.words, x.shape[:-1]
        else:
            groups, units = seen.rows, x.shape[:1]
        flat = units.numel(), -1
        scales = _scales(x.reshape(flat), direction.reshape(flat), epsilon, groups)
        return direction, scales.view(*units, *[1] * (x.dim() - len(units)))


def _scales(x: Tensor, direction: Tensor, epsilon: float, groups: Packing | None) -> Tensor:
    """For each row of `direction`, what gives it, or its group of rows, ε times the norm of x."""

    def norm(of_rows: Tensor) -> Tensor:
        return of_rows if groups is None else groups.tile(groups.sum(of_rows.square()).sqrt())

    wide = torch.promote_types(x.dtype, torch.float32)
    size = norm(_lengths(direction, wide))
    scales = torch.where(size > 0, epsilon * norm(vector_norm(x, dim=1, dtype=wide)) / size, 0)
    return scales.clamp_max(torch.finfo(wide).max).to(wide)


def _lengths(rows: Tensor, wide: torch.dtype) -> Tensor:
    """Norms in float64, because a well-learned example has a gradient whose squares underflow."""
    if not rows.is_cpu:  # Apple's GPUs lack float64
        return vector_norm(rows, dim=1, dtype=wide if rows.is_mps else torch.float64)
    # A CPU is slow to convert, so only the rows that need it are converted.
    lengths = vector_norm(rows, dim=1, dtype=wide).double()
    extreme = (lengths < _SAFE_NORM) | lengths.isinf()
    lengths[extreme] = vector_norm(rows[extreme], dim=1, dtype=torch.float64)
    return lengths


def _add(r: _Perturbation, x: Tensor) -> Tensor:
    direction, scales = r
    return torch.addcmul(x, direction, scales).to(x.dtype)


def _record(sightings: list[_Sighting], module: nn.Module, args: tuple, x: Tensor) -> Tensor:
    if not isinstance(x, Tensor) or not x.is_floating_point():
        raise InputError(
            f"{type(module).__name__} does not return one floating-point tensor. "
            "Pass the variable through an a3net.Target, and name that."
        )
    seen = _Sighting(x.detach(), *(args[1:] if isinstance(module, Target) else ()))
    sightings.append(seen)
    x = x if x.requires_grad else x.detach().requires_grad_()  # frozen embeddings
    # The hook must see only what flows through the target. A copy also outlasts in-place layers.
    x = x.view_as(x) if seen.rows is not None else x.clone()
    x.register_hook(lambda gradient: setattr(seen, "gradient", gradient))
    return x


def _check_precision(name: str, x: Tensor, epsilon: float) -> None:
    dtype = x.dtype
    if torch.amp.is_autocast_available(x.device.type) and torch.is_autocast_enabled(x.device.type):
        dtype = torch.get_autocast_dtype(x.device.type)
    resolution, precision = torch.finfo(dtype).eps, str(dtype)
    if x.is_cuda and dtype == torch.float32 and _uses_tf32():
        resolution, precision = _TF32_RESOLUTION, "TF32"
    if 0 < epsilon < resolution:
        raise InputError(
            f"ε = {epsilon:g} on '{name}' would be rounded away in {precision}. "
            f"Use full float32, or an ε of at least {resolution:.2g}."
        )


def _uses_tf32() -> bool:
    matmul = torch.backends.cuda.matmul
    # Once PyTorch 2.9's setting has been used, reading the older one is an error.
    precision = getattr(matmul, "fp32_precision", None)
    return matmul.allow_tf32 if precision is None else precision == "tf32"


@contextmanager
def _run_once(modules: Sequence[nn.Module]) -> Iterator[None]:
    """Make modules repeat their first output, and send all its gradients back together."""
    outputs: dict[nn.Module, tuple[Tensor, Tensor]] = {}

    def forward(module: nn.Module, *args: Any) -> Tensor:
        if module not in outputs:
            output = type(module).forward(module, *args)
            outputs[module] = output, output.detach().requires_grad_()
        return outputs[module][1]

    for module in modules:
        module.forward = partial(forward, module)
    try:
        yield
    finally:
        for module in modules:
            del module.forward
    for output, stand_in in reversed(outputs.values()):
        if stand_in.grad is not None:
            output.backward(stand_in.grad, retain_graph=True)
