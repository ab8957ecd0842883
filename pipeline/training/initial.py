"""The model that a run starts from, with its `auto` settings fitted to the data."""

import numpy as np
import torch

from a3net.config import ModelConfig
from a3net.errors import InputError
from a3net.models import build_model
from a3net.models.base import Model
from a3net.text.vocabulary import Vocabulary
from pipeline.data.dataset import Dataset, Split

_ANSWERS_COVERED = 99.5  # percent


def initial_model(config: ModelConfig, dataset: Dataset, seed: int, init: Model | None) -> Model:
    """A new model, or `init` with embeddings added for the symbols that it lacks."""
    vectors = dataset.word_vectors() if config.is_tagger and config.frozen_words else None
    if init:
        frozen = init.config.frozen_words is True
    else:
        frozen = vectors is not None
        if config.is_tagger and config.frozen_words is True and not frozen:
            raise InputError(f"model.frozen_words: '{dataset.name}' came without word vectors.")
    fitted: dict[str, object] = {"frozen_words": frozen}
    fitted["other_passages"] = _uses_other_passages(config, dataset)
    if config.longest_answer == "auto":
        fitted["longest_answer"] = _longest_answer(dataset.split("train"), config)

    if init and frozen:
        vocabulary = init.vocabulary
    elif vectors and frozen:
        vocabulary = Vocabulary(vectors[0][1:])
        fitted["embedding"] = vectors[1].shape[1]
    else:
        counts = dataset.words() if config.is_tagger else dataset.characters()
        vocabulary = Vocabulary.from_counts(counts, init.vocabulary.symbols if init else ())

    torch.manual_seed(seed)
    model = build_model(config.model_copy(update=fitted), vocabulary)
    if init:
        adopt_weights(model, init)
    elif vectors:
        model.embedding.weight.data.copy_(torch.tensor(vectors[1]))
    return model


def adopt_weights(model: Model, init: Model) -> None:
    weights = init.state_dict()
    known = weights["embedding.weight"]
    try:
        weights["embedding.weight"] = torch.cat([known, model.embedding.weight.data[len(known) :]])
        model.load_state_dict(weights)
    except RuntimeError as error:
        raise InputError(
            "--init: these settings give the model other shapes than its weights have. "
            "Leave the model's sizes and parts as they are."
        ) from error
    model.threshold = init.threshold


def _uses_other_passages(config: ModelConfig, dataset: Dataset) -> bool:
    """A feature that evaluation lacks must not be trained on."""
    if config.other_passages != "auto":
        return config.other_passages
    scored = [name for name in ("train", "validation", "test") if name in dataset.splits]
    return config.is_tagger and all(dataset.split(name).has_other_passages for name in scored)


def _longest_answer(train: Split, config: ModelConfig) -> int:
    """In tokens, from an even sample of the answers; never under the paper's limit."""
    rows = np.flatnonzero(train.has_answer)
    lengths = [1]
    for pair in train.pairs(rows[:: 1 + len(rows) // 5000]):
        (start, end), words = pair.answers[0], pair.passage
        in_words = np.count_nonzero((words.ends > start) & (words.starts < end))
        lengths.append(int(in_words if config.unit == "word" else end - start))
    covering = int(np.percentile(lengths, _ANSWERS_COVERED, method="higher"))
    return max(covering, int(ModelConfig().longest_answer))
