"""The device that a user asks for, and why it is not there. Importing this does not load torch."""

import ctypes
import importlib.util
import os
import platform
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from a3net.errors import InputError, suggest

if TYPE_CHECKING:
    import torch

DEVICES = ("auto", "cpu", "cuda")
NO_CARD = "This machine has no NVIDIA card."

_DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_CUDA_ERROR_NO_DEVICE = 100
_PCI_DEVICES = Path("/sys/bus/pci/devices")


def check_device(device: str) -> None:
    if device not in DEVICES:
        raise InputError(f"There is no device '{device}'. {suggest(device, DEVICES)}")


def find_device(device: str) -> "torch.device":
    """The device for a command's `--device`."""
    check_device(device)
    if device == "cuda" and (problem := cuda_problem()):
        raise InputError(f"--device cuda needs a GPU. {problem} --device cpu works without one.")
    return available_device(device)


def is_cpu(device: "str | int | torch.device") -> bool:
    """Whether `device` stands for the CPU. Only "auto" has to ask torch, if that is installed."""
    if device == "auto":
        return not importlib.util.find_spec("torch") or available_device(device).type == "cpu"
    return str(device) == "cpu"


def available_device(device: "str | int | torch.device") -> "torch.device":
    """Any device that PyTorch names, such as "cuda:1" or "mps", or "auto". It must be there."""
    import torch

    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        place = torch.device(device)
    except (RuntimeError, TypeError) as error:
        advice = suggest(str(device), [*DEVICES, "cuda:1", "mps"])
        raise InputError(f"There is no device '{device}'. {advice}") from error
    if place.type == "cuda":
        if problem := cuda_problem():
            raise InputError(f"The device '{place}' needs a GPU. {problem}")
        if (place.index or 0) >= (count := torch.cuda.device_count()):
            names = ", ".join(f"cuda:{index}" for index in range(count))
            raise InputError(f"There is no device '{place}'. This machine has {names}.")
        return place
    try:
        torch.empty(0, device=place)
    except (RuntimeError, AssertionError, ImportError) as error:  # each backend has its own
        raise InputError(
            f"PyTorch {torch.__version__} cannot use the device '{place}' on this machine. "
            "'cpu' works everywhere."
        ) from error
    return place


def cuda_problem() -> str | None:
    """Why PyTorch cannot use a GPU here, with the remedy. None if it can."""
    import torch

    if torch.cuda.is_available():
        return None
    try:
        driver = ctypes.CDLL(_DRIVER)
    except OSError:
        if _has_nvidia_card():
            return "This machine has an NVIDIA card but no driver. Install NVIDIA's driver."
        return NO_CARD
    status, version = driver.cuInit(0), ctypes.c_int()
    if status == _CUDA_ERROR_NO_DEVICE:
        if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
            return f"CUDA_VISIBLE_DEVICES is '{visible}', which shows no card. Unset it."
        return NO_CARD
    if torch.version.cuda is None:
        return (
            f"PyTorch {torch.__version__} is a CPU build, and cannot use this machine's card. "
            "Install a CUDA build: https://pytorch.org/get-started/locally/"
        )
    driver.cuDriverGetVersion(ctypes.byref(version))
    major, minor = divmod(version.value // 10, 100)
    # A build runs on any driver of its own major version or a later one.
    if 0 < major < int(torch.version.cuda.partition(".")[0]):
        return (
            f"The NVIDIA driver is too old: it supports CUDA {major}.{minor}, and this PyTorch is "
            f"built for {torch.version.cuda}. Update it, or install a PyTorch for CUDA {major}."
        )
    return (
        f"The NVIDIA driver does not start (CUDA status {status}). `nvidia-smi` may say why; "
        "a driver that has just been updated needs a reboot."
    )


def is_mac() -> bool:
    """Ray counts Apple Silicon as a GPU, but no Mac runs CUDA."""
    return platform.system() == "Darwin"


def _has_nvidia_card() -> bool:
    """By the PCI codes of NVIDIA and of display controllers. Only Linux lists them so."""
    return any(
        vendor.read_text().startswith("0x10de")
        and vendor.with_name("class").read_text().startswith("0x03")
        for vendor in _PCI_DEVICES.glob("*/vendor")
    )
