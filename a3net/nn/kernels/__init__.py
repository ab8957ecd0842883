"""The operations on packed sequences that decide the speed of a step.

`reference` defines them in plain PyTorch and runs anywhere. `cpu` (Numba) and `gpu` (Triton) offer
the same functions, fused, for float32.
"""

import functools
import importlib
from types import ModuleType

import torch

from a3net.nn.kernels import reference
from a3net.nn.kernels.gpu.check import checked_kernels


def backend(x: torch.Tensor) -> ModuleType:
    """The fastest implementation for a tensor like `x`."""
    return _fused(x.device) if x.dtype == torch.float32 else reference


@functools.cache
def _fused(device: torch.device) -> ModuleType:
    if device.type == "cpu":
        return importlib.import_module(f"{__name__}.cpu.operators")
    return checked_kernels(device) if device.type == "cuda" else reference
