"""A model on disk: safetensors for the weights, JSON for the rest. Nothing is pickled.

Importing this loads no torch.
"""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import safetensors.numpy
from pydantic import TypeAdapter

from a3net.config import DESCRIPTION, WEIGHTS, ModelConfig, parse_model_config, without_paths
from a3net.errors import InputError, check_format, require_torch
from a3net.inference.model import Calibration, ReadingModel
from a3net.models import build_model, load_inputs
from a3net.models.a3net_numpy import NumpyA3Net
from a3net.models.character_inputs import FeatureInputs
from a3net.models.inputs import Inputs
from a3net.models.pretrained_files import is_published, name_of
from a3net.nn.devices import available_device, is_cpu
from a3net.text.segmentation import Segmentation

if TYPE_CHECKING:
    from a3net.models.base import Model

FORMAT = 2

Read = Callable[[str], bytes]  # the content of a model's file, by its name
_Loaded = TypeVar("_Loaded", bound=ReadingModel)


def model_files(model: "Model") -> dict[str, bytes]:
    """The files of a model folder, in the order in which to write them."""
    import safetensors.torch

    tensors = {name: tensor.cpu().clone() for name, tensor in model.state_dict().items()}
    weights = safetensors.torch.save(tensors)
    cut, config = model.inputs.segmentation, without_paths(model.config.model_dump(mode="json"))
    if not config.get("word_vectors"):
        config.pop("word_vectors", None)
    # Format 1 where it is enough: the ids of the runs that start from a model hash this file.
    is_plain = cut == "jieba" and not model.calibration and "word_vectors" not in config
    description = {
        **({"format": 1} if is_plain else {"format": FORMAT, "text_segmentation": cut}),
        "config": config,
        "threshold": model.threshold,
        **({"calibration": model.calibration} if model.calibration else {}),
        "weights_sha256": hashlib.sha256(weights).hexdigest(),
        **model.inputs.save(),
    }
    return {WEIGHTS: weights, DESCRIPTION: json.dumps(description, ensure_ascii=False).encode()}


def load_for_reading(folder: Path, device: str = "cpu") -> ReadingModel:
    """An A3Net on the CPU reads with NumPy, and all else with torch."""
    if not is_cpu(device):
        require_torch(f"The device '{device}'")
        return load_model(folder).to(available_device(device))
    if is_published(folder):
        return load_model(folder)
    return reading_model_from_files(lambda name: (folder / name).read_bytes(), str(folder))


def reading_model_from_files(read: Read, where: str) -> ReadingModel:
    return _from_files(read, where, _build_for_reading)


def load_model(folder: Path) -> "Model":
    if is_published(folder):
        require_torch(f"The transformer '{name_of(folder)}'")
        from a3net.models.published import load_published

        return load_published(folder)
    return model_from_files(lambda name: (folder / name).read_bytes(), str(folder))


def model_from_files(read: Read, where: str) -> "Model":
    """The torch model whose files `read` returns. `where` names its folder in errors."""
    return _from_files(read, where, _build_with_torch)


def _from_files(
    read: Read, where: str, build: Callable[[ModelConfig, dict[str, Any], bytes], _Loaded]
) -> _Loaded:
    try:
        described, weights = read(DESCRIPTION), read(WEIGHTS)
    except OSError as error:
        raise InputError(
            f"{where} is not a model folder, which holds {DESCRIPTION} and {WEIGHTS} "
            f"({error.strerror or error}). `train --export FOLDER` writes one."
        ) from error
    try:
        description = json.loads(described)
        check_format(description.get("format"), FORMAT, f"{where}/{DESCRIPTION}")
        if hashlib.sha256(weights).hexdigest() != description["weights_sha256"]:
            raise InputError(f"{where}/{WEIGHTS} is damaged. Copy or export the model again.")
        model = build(parse_model_config(description["config"]), description, weights)
        model.threshold = float(description["threshold"])
        if "calibration" in description:
            model.calibration = Calibration(*map(float, description["calibration"]))
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, RuntimeError) as error:
        raise InputError(
            f"{where}/{DESCRIPTION} is damaged ({type(error).__name__}: {error}). "
            "Copy or export the model again."
        ) from error
    return model


def _build_for_reading(
    config: ModelConfig, description: dict[str, Any], weights: bytes
) -> ReadingModel:
    if config.kind != "a3net":
        return _build_with_torch(config, description, weights)
    inputs = FeatureInputs.load(config, description)
    _set_segmentation(inputs, description)
    return NumpyA3Net(inputs, safetensors.numpy.load(weights))


def _build_with_torch(config: ModelConfig, description: dict[str, Any], weights: bytes) -> "Model":
    require_torch(f"A model of the kind '{config.kind}'")
    import safetensors.torch
    import torch

    inputs = load_inputs(config, description)
    _set_segmentation(inputs, description)
    with torch.random.fork_rng(devices=[]):  # loading must not move the caller's generator
        model = build_model(inputs)
    model.load_state_dict(safetensors.torch.load(weights))
    return model.eval()


def _set_segmentation(inputs: Inputs, description: dict[str, Any]) -> None:
    if description["format"] > 1:
        cut = description["text_segmentation"]
        inputs.segmentation = TypeAdapter(Segmentation).validate_python(cut)
