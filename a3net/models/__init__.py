"""The models, one file each. `a3net.config.KINDS` lists them. Importing this loads no torch."""

import pkgutil
from typing import TYPE_CHECKING, Any

from a3net.config import KINDS, ModelConfig
from a3net.models.inputs import Inputs

if TYPE_CHECKING:
    from a3net.models.base import Model


def model_class(config: ModelConfig) -> "type[Model]":
    model: Any = KINDS[config.kind].model
    return pkgutil.resolve_name(model) if isinstance(model, str) else model


def build_model(inputs: Inputs) -> "Model":
    from a3net.nn.layers import name_dropouts

    model = model_class(inputs.config)(inputs)
    name_dropouts(model)
    return model


def load_inputs(config: ModelConfig, saved: dict[str, Any]) -> Inputs:
    return model_class(config).inputs_class.load(config, saved)
