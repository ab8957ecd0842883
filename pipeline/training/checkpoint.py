"""All that resuming needs, in one safetensors file."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from a3net.errors import InputError, check_format
from pipeline.training.step import TrainStep

FORMAT = 2  # format 1 lacks `Progress.method`
_PROGRESS = "progress"


@dataclass
class Progress:
    """Where a run stands. The step fixes the position in the data, and all randomness."""

    code: str
    step: int = 0
    epoch_loss: float = 0.0  # summed over this epoch's examples so far
    seconds: float = 0.0
    best_epoch: int = 0
    curve: list[dict[str, Any]] = field(default_factory=list)
    method: dict[str, Any] = field(default_factory=dict)  # the state of its `MethodLog`


Weights = dict[str, Tensor]


def copy_weights(model: torch.nn.Module) -> Weights:
    return {name: tensor.to("cpu", copy=True) for name, tensor in model.state_dict().items()}


def pack(progress: Progress, train_step: TrainStep, best: Weights) -> bytes:
    groups = {"model": copy_weights(train_step.model), "best": best}
    if train_step.evaluated is not train_step.model:
        groups["average"] = copy_weights(train_step.evaluated)
    for index, state in train_step.optimizer.state_dict()["state"].items():
        groups[f"optimizer{index}"] = state
    tensors = {f"{g}/{name}": x.cpu() for g, group in groups.items() for name, x in group.items()}
    tensors[_PROGRESS] = torch.tensor(
        list(json.dumps(asdict(progress)).encode()), dtype=torch.uint8
    )
    return safetensors.torch.save(tensors, {"format": str(FORMAT), "sha256": _checksum(tensors)})


def restore(content: bytes, train_step: TrainStep, where: object) -> tuple[Progress, Weights]:
    """Put `train_step` back as it was. Returns the progress, and the best weights so far."""
    damaged = InputError(f"{where} is damaged. Add --rerun to train this run afresh.")
    try:
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])["__metadata__"]
        version = int(header["format"])
        tensors = safetensors.torch.load(content) if version <= FORMAT else {}
    except (ValueError, KeyError, TypeError, SafetensorError) as error:
        raise damaged from error
    check_format(version, FORMAT, where)
    if header.get("sha256") != _checksum(tensors):
        raise damaged

    progress = Progress(**json.loads(tensors.pop(_PROGRESS).numpy().tobytes()))
    groups: dict[str, Weights] = {}
    for key, tensor in tensors.items():
        group, name = key.split("/")
        groups.setdefault(group, {})[name] = tensor.clone()
    try:
        train_step.evaluated.load_state_dict(groups.get("average", groups["model"]))
        train_step.model.load_state_dict(groups["model"])
    except RuntimeError as error:
        raise InputError(
            f"{where} is of a model that the code no longer builds. Add --rerun."
        ) from error
    optimizer = train_step.optimizer.state_dict()
    optimizer["state"] = {i: groups[f"optimizer{i}"] for i in range(len(train_step.parameters))}
    train_step.optimizer.load_state_dict(optimizer)
    return progress, groups.get("best", {})


def _checksum(tensors: Weights) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(name.encode())
        digest.update(tensors[name].contiguous().numpy().data)
    return digest.hexdigest()
