"""The model that a run starts from, with its inputs and `auto` settings fitted to the data."""

from dataclasses import dataclass

import numpy as np
import torch
from rich.progress import Progress

from a3net.models import build_model, model_class
from a3net.models.base import Model
from a3net.models.inputs import fit_segmentation
from a3net.models.word_vectors import vector_table
from a3net.nn.devices import find_device
from a3net.text.pairs import Pair
from pipeline.console import messages, say
from pipeline.data.dataset import Dataset
from pipeline.data.split import Split
from pipeline.data.words import vocabulary_of
from pipeline.experiment.revisions import recording
from pipeline.experiment.task import Task

_SAMPLE = 5000


@dataclass(frozen=True)
class _Corpus(Dataset):
    own: Split  # the run's share of the training split
    train: Split  # the same, with any replayed rows
    is_whole: bool

    def characters(self) -> dict[str, int]:
        return super().characters() if self.is_whole else self._count("characters")

    def words(self) -> dict[str, int]:
        return super().words() if self.is_whole else self._count("words")

    def positives(self) -> list[Pair]:
        rows = np.flatnonzero(self.train.has_answer)
        return self.train.pairs(rows[:: 1 + len(rows) // _SAMPLE])

    def has_other_passages(self) -> bool:
        scored = [self.split(name) for name in ("validation", "test") if name in self.splits]
        return all(split.has_other_passages for split in (self.own, *scored))

    def _count(self, unit: str) -> dict[str, int]:
        return vocabulary_of(self.own.word_counts())[unit]


def cache_word_vectors(encoder: str, dataset: Dataset, device: str) -> None:
    """With a progress display, which a worker cannot show."""
    with Progress(console=messages, transient=True, disable=not messages.is_terminal) as bars:

        def show(done: int, total: int) -> None:
            if not bars.tasks:
                say(f"Computing the vectors of {total:,} words. They are kept for later runs.")
                bars.add_task("Word vectors", total=total)
            bars.update(bars.task_ids[0], completed=done)

        train = dataset.split("train")
        corpus = _Corpus(**vars(dataset), own=train, train=train, is_whole=True)
        vector_table(encoder, corpus, show, find_device(device))
    torch.cuda.empty_cache()  # the workers need the card's memory


def initial_model(
    task: Task, own: Split, train: Split, init: Model | None, device: torch.device
) -> Model:
    """A new model, or `init` with embeddings added for the symbols that it lacks."""
    with recording(task.run, task.config.model, is_fine_tuned=init is not None):
        return _fitted_model(task, own, train, init, device).to(device)


def _fitted_model(
    task: Task, own: Split, train: Split, init: Model | None, device: torch.device
) -> Model:
    config, is_whole = task.config.model, task.config.train.fraction == 1
    corpus = _Corpus(**vars(task.dataset), own=own, train=train, is_whole=is_whole)
    inputs = model_class(config).inputs_class.fit(config, corpus, init.inputs if init else None)
    inputs.segmentation = fit_segmentation(corpus, init.inputs if init else None)
    if init and getattr(config, "longest_answer", None) == "auto":
        # Data with short answers must not take the long ones away.
        longest = max(each.model_dump()["longest_answer"] for each in (inputs.config, init.config))
        inputs.config = inputs.config.model_copy(update={"longest_answer": longest})
    torch.manual_seed(task.seed)
    model = build_model(inputs)
    if init:
        model.adopt(init)
        return model
    if encoder := getattr(config, "word_vectors", ""):
        vector_table(encoder, corpus, device=device)  # the model then finds them in the cache
    model.load_pretrained(corpus)
    return model
