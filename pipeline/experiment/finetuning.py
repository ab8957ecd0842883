"""`train --init`: the settings of a run that starts from a trained model."""

from dataclasses import dataclass, replace

from a3net.errors import InputError
from a3net.model_io import model_files
from a3net.models import build_model
from pipeline.experiment.config import Config
from pipeline.experiment.model_folders import open_model
from pipeline.experiment.runs import digest
from pipeline.experiment.settings import Recipe, flatten
from pipeline.storage import Location
from pipeline.training.initial import adopt_weights


@dataclass(frozen=True)
class Start:
    config: Config
    files: dict[str, bytes]
    hash: str


def start_from(folder: Location, recipe: Recipe) -> Start:
    """The model's own settings replace the preset's, but its longest answer is fitted anew."""
    init = open_model(folder)
    own = flatten({"model": init.config.model_dump(mode="json")}) | {"model.longest_answer": "auto"}
    absent = {
        key: None
        for key in recipe.preset
        if key.startswith("adversarial.epsilon.") and key.split(".")[-1] not in init.config.targets
    }
    config = replace(recipe, overrides=own | absent | recipe.overrides).resolve()
    if config.model.kind != init.config.kind:
        raise InputError(f"--init: {folder} is {init.config.kind}, so model.kind must be too.")
    adopt_weights(build_model(config.model, init.vocabulary), init)  # refuses other shapes now
    files = model_files(init)
    return Start(config, files, digest([content.hex() for content in files.values()]))
