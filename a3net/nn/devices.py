"""The device that a user asks for. Importing this module does not load torch."""

from typing import TYPE_CHECKING

from a3net.errors import InputError, suggest

if TYPE_CHECKING:
    import torch

DEVICES = ("auto", "cpu", "cuda")


def check_device(device: str) -> None:
    if device not in DEVICES:
        raise InputError(f"There is no device '{device}'. {suggest(device, DEVICES)}")


def find_device(device: str) -> "torch.device":
    import torch

    check_device(device)
    on_gpu = device != "cpu" and torch.cuda.is_available()
    if device == "cuda" and not on_gpu:
        raise InputError("--device cuda needs a GPU, and this machine has none. Use --device cpu.")
    return torch.device("cuda" if on_gpu else "cpu")
