"""How the workers of one run find each other."""

import uuid
from dataclasses import dataclass
from typing import Any

import ray
from ray.train.torch import TorchConfig
from ray.train.torch.config import (
    _set_torch_distributed_env_vars,
    _setup_torch_process_group,
    _TorchBackend,
)

from pipeline.cluster.private import private_folder


def torch_config(device: str, timeout_s: int = 1800) -> TorchConfig:
    """For `TorchTrainer(torch_config=...)`: NCCL on GPUs and gloo on CPUs.

    On one machine the workers meet in a file, since torch's own meeting point listens on every
    interface and asks the name server about its callers.
    """
    kind = _FileConfig if private_folder() else TorchConfig
    return kind(backend="nccl" if device == "cuda" else "gloo", timeout_s=timeout_s)


class _FileBackend(_TorchBackend):
    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        place = f"file://{private_folder()}/rendezvous-{uuid.uuid4().hex}"
        worker_group.execute(_set_torch_distributed_env_vars)
        joining = [
            worker_group.execute_single_async(
                rank,
                _setup_torch_process_group,
                backend=backend_config.backend,
                world_rank=rank,
                world_size=len(worker_group),
                init_method=place,
                timeout_s=backend_config.timeout_s,
            )
            for rank in range(len(worker_group))
        ]
        ray.get(joining)


@dataclass
class _FileConfig(TorchConfig):
    @property
    def backend_cls(self) -> type[_TorchBackend]:
        return _FileBackend
