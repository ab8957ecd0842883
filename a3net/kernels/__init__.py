"""The operations on packed sequences that decide the speed of a step.

`reference` defines them in plain PyTorch and runs anywhere. `cpu` (Numba) and `gpu` (Triton) offer
the same functions, fused, for float32.
"""

import importlib
from types import ModuleType

import torch


def backend(x: torch.Tensor) -> ModuleType:
    """The fastest implementation for a tensor like `x`."""
    name = "cpu" if x.dtype == torch.float32 and x.device.type == "cpu" else "reference"
    return importlib.import_module(f"{__name__}.{name}")
