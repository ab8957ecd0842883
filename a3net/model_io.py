"""A model on disk: safetensors for the weights, JSON for the rest. Nothing is pickled."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path

import safetensors.torch
import torch
from pydantic import TypeAdapter

from a3net.config import DESCRIPTION, WEIGHTS, parse_model_config, without_paths
from a3net.errors import InputError, check_format
from a3net.models import build_model, load_inputs
from a3net.models.base import Calibration, Model
from a3net.models.hub import is_published
from a3net.text.segmentation import Segmentation

FORMAT = 2


def model_files(model: Model) -> dict[str, bytes]:
    """The files of a model folder, in the order in which to write them."""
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


def load_model(folder: Path) -> Model:
    if is_published(folder):
        from a3net.models.published import load_published

        return load_published(folder)
    return model_from_files(lambda name: (folder / name).read_bytes(), str(folder))


def model_from_files(read: Callable[[str], bytes], where: str) -> Model:
    """The model whose files `read` returns. `where` names its folder in errors."""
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
        inputs = load_inputs(parse_model_config(description["config"]), description)
        if description["format"] > 1:
            cut = description["text_segmentation"]
            inputs.segmentation = TypeAdapter(Segmentation).validate_python(cut)
        with torch.random.fork_rng(devices=[]):  # loading must not move the caller's generator
            model = build_model(inputs)
        model.load_state_dict(safetensors.torch.load(weights))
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
    return model.eval()
