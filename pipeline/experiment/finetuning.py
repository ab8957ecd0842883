"""`--init`: the settings of runs that start from a trained model."""

from collections.abc import Callable
from dataclasses import replace

from a3net.config import ModelConfig, TransformerConfig, parse_model_config, without_paths
from a3net.errors import InputError
from a3net.model_io import model_files
from a3net.models import build_model, load_inputs, pretrained_files
from pipeline.experiment.config import Config
from pipeline.experiment.model_folders import open_model, own_files, published
from pipeline.experiment.revisions import origin_file
from pipeline.experiment.runs import digest
from pipeline.experiment.settings import InitialModel, Recipe, flatten
from pipeline.storage import Location


def start_from(folder: Location, load: Callable[[str], Recipe]) -> Recipe:
    """The model's own settings replace the preset's, but its longest answer may grow.

    `load` is given the name of the preset that suits the model.
    """
    init = open_model(folder)
    if path := published(folder):
        # Its own files name it, as what they are converted to varies with `transformers`.
        files, hash = model_files(init), pretrained_files.fingerprint(path)
        own = parse_model_config(without_paths(init.config.model_dump()))
    else:
        files, own = own_files(folder), init.config
        hash = digest([content.hex() for content in files.values()])
    files |= origin_file(folder.local)
    recipe = load("bert" if isinstance(own, TransformerConfig) else "fine-tune")
    settings = flatten({"model": own.model_dump(mode="json") | own.REFITTED})
    settings |= {
        key: None
        for key in recipe.preset
        if key.startswith("adversarial.epsilon.") and key.split(".")[-1] not in own.targets
    }
    fitting: list[ModelConfig] = []

    def check(config: Config) -> None:
        if config.model.kind != own.kind:
            raise InputError(f"--init: the model is {own.kind}, so model.kind must be too.")
        if config.model not in fitting:
            build_model(load_inputs(config.model, init.inputs.save())).adopt(init)  # or refuses
            fitting.append(config.model)

    return replace(recipe, init=InitialModel(files, hash, settings, check))
