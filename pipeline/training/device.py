"""Sets a process up to train."""

import ctypes
import platform
import sys
from pathlib import Path

import torch

# glibc's M_TRIM_THRESHOLD, M_TOP_PAD (which keeps a thread's heaps) and M_MMAP_THRESHOLD.
_MALLOC_SETTINGS = {-1: 1 << 30, -2: 128 << 20, -3: 32 << 20}


def prepare_device(kind: str, threads: int) -> torch.device:
    torch.set_num_threads(threads)  # `ray up` exports OMP_NUM_THREADS=1
    # TF32 would round the paper's perturbations away.
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    _keep_freed_memory()
    if kind == "cuda":
        return torch.device("cuda", torch.cuda.current_device())
    return torch.device(kind)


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
