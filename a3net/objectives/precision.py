"""Refuses a perturbation that the model's arithmetic would round away."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from a3net.errors import InputError


class Precision(NamedTuple):
    name: str
    resolution: float  # the smallest relative change that it keeps
    remedy: str = "Use full float32"

    def check(self, target: str, epsilon: float, size: float = 1.0) -> None:
        """ε over `size` is the perturbation's share of what it is added to."""
        if 0 < epsilon < (least := self.resolution * size):
            raise InputError(
                f"ε = {epsilon:g} on '{target}' would be rounded away in {self.name}. "
                f"{self.remedy}, or an ε of at least {least:.2g}."
            )


_TF32 = Precision(
    "TF32",
    2**-10,
    "Use False for torch.backends.cuda.matmul.allow_tf32 and torch.backends.cudnn.allow_tf32",
)


def current_precision(model: nn.Module, x: Tensor) -> Precision:
    """What the layers that read `x` compute in. Call it inside the pass, where autocast is on."""
    dtype, device = x.dtype, x.device.type
    autocasts = torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)
    if autocasts and dtype != torch.float64:
        dtype = torch.get_autocast_dtype(device)
    if x.is_cuda and dtype == torch.float32 and uses_tf32(model):
        return _TF32
    return Precision(str(dtype), torch.finfo(dtype).eps)


def uses_tf32(model: nn.Module) -> bool:
    """cuDNN has switches of its own, on by default, for recurrent and convolutional layers."""
    cudnn = torch.backends.cudnn
    switches: list = [torch.backends.cuda.matmul]
    for name, layer in ("rnn", nn.RNNBase), ("conv", nn.modules.conv._ConvNd):
        if cudnn.enabled and any(isinstance(module, layer) for module in model.modules()):
            switches.append(getattr(cudnn, name) if hasattr(cudnn, "fp32_precision") else cudnn)
    # Once PyTorch 2.9's setting has been used, reading the older one is an error.
    return any(
        switch.fp32_precision == "tf32" if hasattr(switch, "fp32_precision") else switch.allow_tf32
        for switch in switches
    )
