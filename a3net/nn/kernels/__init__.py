"""The operations on packed sequences that decide the speed of a step.

`reference` defines them in plain PyTorch and runs anywhere. `cpu` (Numba) and `gpu` (Triton) offer
the same functions, fused, for float32.
"""

import functools

import torch

from a3net.nn.kernels import reference
from a3net.nn.kernels.gpu.check import checked_kernels
from a3net.nn.kernels.protocol import Kernels


def backend(x: torch.Tensor) -> Kernels:
    """The fastest implementation for a tensor like `x`."""
    return _fused(x.device) if x.dtype == torch.float32 else reference


@functools.cache
def _fused(device: torch.device) -> Kernels:
    if device.type == "cpu":
        from a3net.nn.kernels.cpu import operators

        return operators
    return checked_kernels(device) if device.type == "cuda" else reference
