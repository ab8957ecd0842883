"""`train --init`: the settings of a run that starts from a trained model."""

from dataclasses import dataclass, replace

from a3net.config import DESCRIPTION, WEIGHTS
from a3net.errors import InputError
from a3net.models import build_model, load_inputs
from pipeline.experiment.config import Config
from pipeline.experiment.model_folders import open_model
from pipeline.experiment.runs import digest
from pipeline.experiment.settings import Recipe, flatten
from pipeline.storage import Location


@dataclass(frozen=True)
class Start:
    config: Config
    files: dict[str, bytes]
    hash: str


def start_from(folder: Location, recipe: Recipe) -> Start:
    """The model's own settings replace the preset's, but its longest answer may grow."""
    init = open_model(folder)
    own = flatten({"model": init.config.model_dump(mode="json") | init.config.REFITTED})
    absent = {
        key: None
        for key in recipe.preset
        if key.startswith("adversarial.epsilon.") and key.split(".")[-1] not in init.config.targets
    }
    config = replace(recipe, overrides=own | absent | recipe.overrides).resolve()
    if config.model.kind != init.config.kind:
        raise InputError(f"--init: {folder} is {init.config.kind}, so model.kind must be too.")
    build_model(load_inputs(config.model, init.inputs.save())).adopt(init)  # refuses other shapes
    files = {name: (folder / name).read_bytes() for name in (WEIGHTS, DESCRIPTION)}
    return Start(config, files, digest([content.hex() for content in files.values()]))
