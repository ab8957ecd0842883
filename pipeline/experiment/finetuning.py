"""`--init`: the settings of runs that start from a trained model."""

from collections.abc import Callable
from dataclasses import replace

from a3net.config import DESCRIPTION, WEIGHTS, ModelConfig
from a3net.errors import InputError
from a3net.model_io import model_from_files
from a3net.models import build_model, load_inputs
from pipeline.experiment.config import Config
from pipeline.experiment.model_folders import open_model
from pipeline.experiment.runs import digest
from pipeline.experiment.settings import InitialModel, Recipe, flatten
from pipeline.storage import Location


def start_from(folder: Location, load: Callable[[str], Recipe]) -> Recipe:
    """The model's own settings replace the preset's, but its longest answer may grow.

    `load` is given the name of the preset that suits the model.
    """
    own = open_model(folder).config
    recipe = load("bert" if own.kind == "transformer" else "fine-tune")
    settings = flatten({"model": own.model_dump(mode="json") | own.REFITTED})
    settings |= {
        key: None
        for key in recipe.preset
        if key.startswith("adversarial.epsilon.") and key.split(".")[-1] not in own.targets
    }
    files = {name: (folder / name).read_bytes() for name in (WEIGHTS, DESCRIPTION)}
    fitting: list[ModelConfig] = []

    def check(config: Config) -> None:
        if config.model.kind != own.kind:
            raise InputError(f"--init: {folder} is {own.kind}, so model.kind must be too.")
        if config.model not in fitting:
            init = model_from_files(files.__getitem__, str(folder))
            build_model(load_inputs(config.model, init.inputs.save())).adopt(init)  # or refuses
            fitting.append(config.model)

    hash = digest([content.hex() for content in files.values()])
    return replace(recipe, init=InitialModel(files, hash, settings, check))
