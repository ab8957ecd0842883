"""The check that the Triton kernels pass before they are trusted on a card."""

import os
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import ModuleType

import numpy as np
import torch
from torch import Tensor

from a3net.nn.kernels import reference
from a3net.nn.kernels.protocol import Kernels
from a3net.nn.packing import Packing

_LENGTHS = 1, 19, 2, 7
_WIDTH = 130  # more than one block of features, and the last one partly empty

# Why each card that runs the reference does so.
FALLBACKS: dict[torch.device, str] = {}


def checked_kernels(device: torch.device) -> Kernels:
    """The Triton kernels if they work on `device`; otherwise the reference, with a warning."""
    if os.environ.get("A3NET_TRITON") == "0":
        FALLBACKS[device] = "A3NET_TRITON=0 is set."
        return reference
    try:
        from a3net.nn.kernels.gpu import operators as kernels

        # A new thread is outside the caller's no_grad, inference mode, autocast and checkpointing.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(_compare, kernels, device).result()
    except Exception as error:
        FALLBACKS[device] = f"{type(error).__name__}: {error}"
        warnings.warn(
            f"THE FUSED GPU KERNELS FAILED THEIR CHECK ON {device}. Plain PyTorch runs instead: "
            "it is correct, but far slower. The kernels need a C compiler, Python's headers and "
            "the Triton that matches your PyTorch. A3NET_TRITON=0 skips them and this warning. "
            f"The cause: {FALLBACKS[device]}",
            RuntimeWarning,
            stacklevel=2,
        )
        return reference
    return kernels


def _compare(kernels: ModuleType, device: torch.device) -> None:
    n, d = sum(_LENGTHS), _WIDTH
    cases: dict[str, tuple[Callable[..., Tensor], list[tuple[int, ...]]]] = {
        "sru": (lambda k, rows, *x: k.sru(*x, 1.7, rows), [(n, 3, 2, d), (n, 2, d), (2, 2, d)]),
        "dropout": (lambda k, rows, x: k.dropout(x, 0.3, 5, rows), [(n, d)]),
        "max_pool": (lambda k, rows, x: k.max_pool(x, rows), [(n, d)]),
    }
    for name, case in cases.items():
        fused = _value_and_gradients(*case, kernels, device, torch.float32)
        plain = _value_and_gradients(*case, reference, torch.device("cpu"), torch.float64)
        for got, wanted in zip(fused, plain, strict=True):
            if not torch.allclose(got, wanted, rtol=1e-4, atol=2e-5):
                error = (got - wanted).abs().max()
                raise ArithmeticError(f"{name} differs from the reference by {error:.2g}")


def _value_and_gradients(
    call: Callable[..., Tensor],
    shapes: list[tuple[int, ...]],
    kernels: ModuleType,
    device: torch.device,
    dtype: torch.dtype,
) -> list[Tensor]:
    random = np.random.default_rng(0)  # torch's own state belongs to the user

    def normal(shape: tuple[int, ...]) -> Tensor:
        return torch.from_numpy(random.standard_normal(shape, np.float32)).to(device, dtype)

    rows = Packing.of(np.array(_LENGTHS), salt=1)
    rows = replace(rows, **{k: v.to(device) for k, v in vars(rows).items() if hasattr(v, "to")})
    inputs = [normal(shape).requires_grad_() for shape in shapes]
    value = call(kernels, rows, *inputs)
    # The card's own autograd thread may be the caller that waits for this check.
    with torch.autograd.set_multithreading_enabled(False):
        gradients = torch.autograd.grad(value, inputs, normal(value.shape))
    return [result.detach().cpu().double() for result in (value, *gradients)]
