"""Small runs on the sample, for tests."""

import torch

from pipeline.experiment.presets import load_recipe
from pipeline.experiment.task import Task
from pipeline.storage import Location
from pipeline.training.trainer import Trainer

SMALL = ["model.hidden=6", "model.embedding=8", "train.epochs=2", "train.batch_size=50"]


def small_task(folder, dataset, *assignments, preset="sample", seed=0, **options):
    config = load_recipe(preset, [*SMALL, *assignments]).resolve()
    return Task(Location(folder), dataset, config, seed, "small", **options)


def fit(task, **options):
    trainer = Trainer(task, torch.device("cpu"), **options)
    trainer.fit()
    return trainer


def outcome(run):
    """All that a run leaves, but for its clock times."""
    files = [run.model / "model.safetensors", run.predictions("test"), run.folder / "curves.json"]
    return [file.read_bytes() for file in files]


class Stop(Exception):
    pass


def stop_at(step):
    def on_progress(progress, total):
        if progress.step >= step:
            raise Stop

    return on_progress
