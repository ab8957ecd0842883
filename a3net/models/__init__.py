"""The models. A new one is a subclass of `Model`, an entry here, and a `kind` in the config."""

from a3net.config import ModelConfig
from a3net.models.a3net import A3Net
from a3net.models.base import Model
from a3net.models.bidaf import BiDAF
from a3net.models.tagger import Tagger
from a3net.nn.layers import name_dropouts
from a3net.text.vocabulary import Vocabulary

MODELS: dict[str, type[Model]] = {
    "a3net": A3Net,
    "bidaf": BiDAF,
    "lstm_softmax": Tagger,
    "lstm_crf": Tagger,
}


def build_model(config: ModelConfig, vocabulary: Vocabulary) -> Model:
    model = MODELS[config.kind](config, vocabulary)
    name_dropouts(model)
    return model
