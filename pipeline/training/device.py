"""Sets a process up to train."""

import ctypes
import platform
import sys
import warnings
from pathlib import Path

import torch

from a3net.nn.devices import find_device
from a3net.nn.kernels import backend
from a3net.nn.kernels.gpu.check import FALLBACKS
from pipeline.training.distributed import ProcessGroup

# glibc's M_TRIM_THRESHOLD, M_TOP_PAD (which keeps a thread's heaps) and M_MMAP_THRESHOLD.
_MALLOC_SETTINGS = {-1: 1 << 30, -2: 128 << 20, -3: 32 << 20}


def prepare_device(kind: str, threads: int) -> torch.device:
    torch.set_num_threads(threads)  # `ray up` exports OMP_NUM_THREADS=1
    # TF32 would round the paper's perturbations away.
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    _keep_freed_memory()
    device = find_device(kind)
    if device.type == "cuda":
        device = torch.device("cuda", torch.cuda.current_device())
        check_kernels(device)
    return device


def check_kernels(device: torch.device) -> None:
    """Print a fallback's warning ourselves, since `ray up` exports PYTHONWARNINGS=ignore."""
    with warnings.catch_warnings(record=True, action="always", category=RuntimeWarning) as caught:
        backend(torch.empty(0, device=device))
    for warning in caught:
        print(f"Warning: {warning.message}", file=sys.stderr)


def describe_kernels(device: torch.device, group: ProcessGroup) -> dict[str, str | None]:
    """The kernels that the ranks use, and why any of them fell back. Every rank must call it."""
    name = backend(torch.empty(0, device=device)).NAME
    names, causes = zip(*group.all_gather((name, FALLBACKS.get(device))), strict=True)
    return {
        "kernels": ", ".join(dict.fromkeys(names)),
        "kernel_fallback": "; ".join(dict.fromkeys(filter(None, causes))) or None,
    }


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    name = platform.processor() or platform.machine()
    if sys.platform == "linux":
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        name = next((x.partition(": ")[2] for x in lines if x.startswith("model name")), name)
    threads = torch.get_num_threads()
    return f"{name}, {threads} {'thread' if threads == 1 else 'threads'}"


def _keep_freed_memory() -> None:
    """Otherwise glibc returns each step's activations to the system, and the next step pays a page
    fault for every 4 kB of them."""
    if platform.libc_ver()[0] == "glibc":
        for setting, value in _MALLOC_SETTINGS.items():
            ctypes.CDLL(None).mallopt(setting, value)
