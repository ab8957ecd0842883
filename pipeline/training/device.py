"""Sets a process up to train."""

import ctypes
import platform
import sys
from pathlib import Path

import torch

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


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
        for setting in _M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD:
            ctypes.CDLL(None).mallopt(setting, 1 << 30)
