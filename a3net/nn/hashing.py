"""Randomness without state.

A dropout mask or a noise vector is a hash of what it is for: the seed, the step, the pass, the
example, the position and the feature. It cannot depend on an example's neighbours in a batch or on
which worker holds it, and a checkpoint needs no generator. Every backend computes the same hash.
"""

from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

Integers = TypeVar("Integers", int, np.ndarray, Tensor)

MASK = 0xFFFFFFFF
STRIDE = 0x9E3779B9  # 2³² over the golden ratio: neighbouring counters land far apart
MIX_1, MIX_2 = 0x21F0AAAD, 0x735A2D97  # under 2³¹, so that products fit in 64 signed bits
UNIFORM_BITS = 24  # all that float32 holds exactly


def mix(x: Integers) -> Integers:
    """Scramble the low 32 bits of 64-bit integers, one to one."""
    x = x & MASK
    x = ((x ^ (x >> 16)) * MIX_1) & MASK
    x = ((x ^ (x >> 15)) * MIX_2) & MASK
    return x ^ (x >> 15)


def derive(*numbers: int) -> int:
    """A 31-bit key that follows from `numbers` and their order."""
    key = 0
    for number in numbers:
        key = mix(mix(key + STRIDE) + number)
    return key >> 1


def seed_generators(key: int, device: torch.device) -> None:
    """Seed torch's own generators, for the layers that draw from them."""
    torch.default_generator.manual_seed(key)
    if device.type == "cuda":
        torch.cuda.default_generators[device.index].manual_seed(key)
