"""The model that a run starts from, with its inputs and `auto` settings fitted to the data."""

from dataclasses import dataclass

import numpy as np
import torch

from a3net.config import ModelConfig
from a3net.models import build_model, model_class
from a3net.models.base import Model
from a3net.text.pairs import Pair
from pipeline.data.dataset import Dataset, Split

_SAMPLE = 5000


@dataclass(frozen=True)
class _Corpus(Dataset):
    train: Split  # with any replayed rows

    def positives(self) -> list[Pair]:
        rows = np.flatnonzero(self.train.has_answer)
        return self.train.pairs(rows[:: 1 + len(rows) // _SAMPLE])

    def has_other_passages(self) -> bool:
        scored = [name for name in ("train", "validation", "test") if name in self.splits]
        return all(self.split(name).has_other_passages for name in scored)


def initial_model(
    config: ModelConfig, dataset: Dataset, train: Split, seed: int, init: Model | None
) -> Model:
    """A new model, or `init` with embeddings added for the symbols that it lacks."""
    corpus = _Corpus(**vars(dataset), train=train)
    inputs = model_class(config).inputs_class.fit(config, corpus, init.inputs if init else None)
    torch.manual_seed(seed)
    model = build_model(inputs)
    if init:
        model.adopt(init)
    else:
        model.load_pretrained(corpus)
    return model
