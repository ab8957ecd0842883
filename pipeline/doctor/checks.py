"""The checks that run on a node. Each imports torch itself, so that a broken one is a finding."""

import importlib.metadata
import os
import platform
import shutil
import socket
import sysconfig
import uuid
import warnings
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np
import ray

from a3net.errors import InputError
from a3net.nn.devices import NO_CARD, cuda_problem, is_mac
from pipeline.cluster.private import private_folder
from pipeline.storage import Location, StorageUnavailable

# What a training worker imports.
_PACKAGES = ("ray", "torch", "numba", "numpy", "pyarrow", "pydantic", "safetensors", "jieba")
_SHOWN = ("python", "ray", "torch", "numba")
_ALL_REDUCE_TIMEOUT = timedelta(seconds=60)
REINSTALL = "Install the project there with `pip install -c constraints.txt .`, as `ray up` does."


class Finding(NamedTuple):
    ok: bool
    message: str  # what was found; for a problem, its cause and remedy


def problem(error: BaseException, remedy: str) -> Finding:
    cause = " ".join(str(error).split()).rstrip(".")
    return Finding(False, f"{type(error).__name__}: {cause}. {remedy}")


def installed_versions() -> dict[str, str | None]:
    versions: dict[str, str | None] = {"python": ".".join(platform.python_version_tuple()[:2])}
    for name in _PACKAGES:
        try:  # a CPU head and a GPU worker may have different builds of one release
            versions[name] = importlib.metadata.version(name).partition("+")[0]
        except importlib.metadata.PackageNotFoundError:
            versions[name] = None
    return versions


def check_versions(drivers: dict[str, str | None]) -> Finding:
    own = installed_versions()
    faults = [
        f"{name} is {own[name]}, and {wanted} on the driver" if own[name] else f"{name} is missing"
        for name, wanted in drivers.items()
        if not own[name] or (wanted and own[name] != wanted)
    ]
    if faults:
        return Finding(False, f"{'; '.join(faults)}. {REINSTALL}")
    return Finding(True, ", ".join(f"{name} {own[name]}" for name in _SHOWN))


def check_cards(counted_by_ray: int) -> Finding:
    """Each card multiplies matrices and trains an LSTM, which loads cuBLAS and cuDNN."""
    import torch

    if cause := cuda_problem():
        if cause == NO_CARD and counted_by_ray and not is_mac():
            remedy = "Correct the node's `resources` in cluster.yaml, or `ray start --num-gpus`."
            return Finding(False, f"{cause} Yet Ray counts {counted_by_ray} on it. {remedy}")
        return Finding(cause == NO_CARD, cause)
    try:
        for card in range(torch.cuda.device_count()):
            output, _ = torch.nn.LSTM(8, 8).cuda(card)(torch.ones(2, 2, 8).cuda(card))
            (output @ output.mT).sum().backward()
            torch.cuda.synchronize(card)
    except RuntimeError as error:
        if os.environ.get("LD_LIBRARY_PATH"):
            return problem(
                error,
                "LD_LIBRARY_PATH may shadow PyTorch's own CUDA libraries: unset it before Ray "
                "starts.",
            )
        return problem(error, "Install a PyTorch that is built for this card, or free its memory.")
    names = map(torch.cuda.get_device_name, range(torch.cuda.device_count()))
    return Finding(True, f"{', '.join(names)}; CUDA {torch.version.cuda}")


def count_cards() -> int:
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def check_gpu_kernels() -> Finding:
    """The check that decides in a training whether it falls back."""
    import torch

    from a3net.nn.kernels.gpu.check import FALLBACKS, checked_kernels

    card = torch.device("cuda", 0)
    with warnings.catch_warnings(action="ignore"):
        checked_kernels(card)
    if cause := FALLBACKS.get(card):
        cause = " ".join(cause.split()).rstrip(".")
        return Finding(False, f"Training would be far slower: {cause}. {_triton_remedy()}")
    return Finding(True, "Triton's agree with the reference")


def check_cpu_kernels() -> Finding:
    """An SRU in float32 takes the fused kernels, and in float64 the reference."""
    import torch

    from a3net.nn.layers import BiSRU
    from a3net.nn.packing import Packing

    sru, rows, results = BiSRU(20, 10, layers=1, dropout=0.0), Packing.of(np.array([3, 9])), []
    x = torch.randn(12, 20, requires_grad=True)
    for dtype in torch.float32, torch.float64:
        output = sru.to(dtype)(x.to(dtype), rows)
        results.append(torch.cat([output.float(), *torch.autograd.grad(output.sum(), x)]))
    if not torch.allclose(results[0], results[1], atol=1e-3):
        return Finding(False, f"Numba's differ from the reference. {REINSTALL}")
    return Finding(True, "Numba's agree with the reference")


def _triton_remedy() -> str:
    if os.environ.get("A3NET_TRITON") == "0":
        return "Unset it."
    if not any(map(shutil.which, [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"])):
        return "Triton needs a C compiler: `apt-get install gcc libc6-dev`."
    if not Path(sysconfig.get_path("include", "posix_prefix"), "Python.h").exists():
        return "Triton needs Python's headers: `apt-get install python3-dev`."
    return "Install the Triton that this PyTorch requires; reinstalling PyTorch brings it."


def check_workspace(probe: Location) -> Finding:
    """`probe` is a file that the driver has written. Read it, and write and delete another."""
    own = Location(f"{probe}-{uuid.uuid4().hex}")
    try:
        own.write_bytes(probe.read_bytes())
        own.remove()
    except FileNotFoundError:
        return Finding(
            False,
            "This node does not see the driver's workspace. Use --workspace s3://bucket/prefix, "
            "or a folder that every node mounts at the same path.",
        )
    except (InputError, StorageUnavailable) as error:
        role = "" if probe.local else " On AWS, see the node's IamInstanceProfile in cluster.yaml."
        return Finding(False, f"{error}{role}")
    return Finding(True, "can be read and written")


def rendezvous() -> str:
    """Where the other ranks meet this one. As in training, a private Ray opens no port for it."""
    if folder := private_folder():
        return f"file://{folder}/rendezvous-{uuid.uuid4().hex}"
    address = ray.util.get_node_ip_address()
    with socket.create_server((address, 0)) as server:
        return f"tcp://{address}:{server.getsockname()[1]}"


def check_all_reduce(place: str, rank: int, size: int, card: int | None) -> Finding:
    import torch
    import torch.distributed as dist

    backend = "gloo" if card is None else "nccl"
    try:
        if card is not None:
            torch.cuda.set_device(card)
        dist.init_process_group(backend, place, _ALL_REDUCE_TIMEOUT, size, rank)
        # About the size of the paper's gradient.
        total = torch.full((2**21,), rank + 1.0, device="cpu" if card is None else "cuda")
        dist.all_reduce(total)
        if not (total == size * (size + 1) / 2).all():
            raise ArithmeticError("the sum is wrong")
        dist.destroy_process_group()
    except (RuntimeError, ValueError, ArithmeticError) as error:
        return problem(
            error,
            "Let the nodes reach each other on every TCP port, and set "
            f"{backend.upper()}_SOCKET_IFNAME if they have several networks. Runs with "
            "--workers 1 need neither.",
        )
    return Finding(True, f"{backend} between {size} workers")
