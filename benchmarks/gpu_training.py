"""Training on real data through `Trainer`, without Ray or MLflow: the parts of `benchmarks.gpu`."""

import json
import math
import multiprocessing
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

from pipeline.data.dataset import Dataset
from pipeline.data.preprocess.stage import preprocess
from pipeline.experiment.config import Config
from pipeline.experiment.presets import load_grids, load_recipe
from pipeline.experiment.studies import plan_study
from pipeline.experiment.task import Task
from pipeline.ingest import ReadLog, find_source, read_questions
from pipeline.storage import Location
from pipeline.training.device import prepare_device
from pipeline.training.trainer import Trainer

PRESETS = "plus", "paper"
# So that full WebQA takes no longer than webqa-mini, all of which fits.
_MOST_PASSAGES = {"train": 10_000, "validation": 1_000}
# Rounding alone separates two devices, and training amplifies it.
_TOLERANCE = {"first_steps": 1e-3, "epoch": 2e-2}
# The full study. The epochs are an assumption: early stopping decides, and the most is 40.
WEBQA = {"positives": 139_199, "evaluated_pairs": 3_018 + 3_024, "seeds": 3, "epochs": 20}


@dataclass(frozen=True)
class Setup:
    dataset: Dataset
    device: str
    settings: Sequence[str] = ()  # as `--set` takes them

    def config(self, preset: str, *more: str) -> Config:
        return load_recipe(preset, [*self.settings, *more]).resolve()


def prepare_data(source: Path, folder: Path) -> Dataset:
    """The start of the training and validation files, as a data set in `folder`."""
    files = {}
    for name, file in find_source(source).splits.items():
        if name not in _MOST_PASSAGES:
            continue
        records, passages = {}, 0
        for question in read_questions(file, ReadLog()):
            evidences = {p.id: {"evidence": p.text, "answer": p.answers} for p in question.passages}
            records[question.id] = {"question": question.text, "evidences": evidences}
            if (passages := passages + len(evidences)) >= _MOST_PASSAGES[name]:
                break
        files[name] = folder / f"{name}.json"
        files[name].write_text(json.dumps(records))
    if "train" not in files:
        raise FileNotFoundError(f"{source} holds no training file.")
    with patch("pipeline.data.preprocess.stage.RAY_MIN_CHARACTERS", math.inf):
        return preprocess(Location(folder), **files)


def compare_losses(setup: Setup, pool: Executor) -> dict[str, Any]:
    """One epoch of each preset on the device and on the CPU, which draw the same dropout masks."""
    started = {
        preset: [
            pool.submit(_losses, setup.dataset, setup.config(preset, "train.epochs=1"), device)
            for device in ("cpu", setup.device)
        ]
        for preset in PRESETS
    }
    return {
        preset: compared(cpu.result(), card.result()) for preset, (cpu, card) in started.items()
    }


def compared(cpu: dict[str, float], card: dict[str, float]) -> dict[str, Any]:
    agree = all(math.isclose(cpu[k], card[k], rel_tol=limit) for k, limit in _TOLERANCE.items())
    return {"cpu": cpu, "card": card, "agree": agree}


def share_the_card(setup: Setup, pool: Executor, sharing: Sequence[int]) -> dict[int, float]:
    """The steps a second of so many `paper` trials together, each a process with one thread."""
    rates = {}
    with multiprocessing.get_context("spawn").Manager() as manager:
        for trials in sharing:
            barrier = manager.Barrier(trials)
            arguments = setup.dataset, setup.config("paper"), setup.device, barrier
            started = [pool.submit(_time_epoch, *arguments) for _ in range(trials)]
            # As they end, so that one that fails does not leave us waiting with the others.
            times = [trial.result() for trial in as_completed(started)]
            rates[trials] = sum(t["steps"] for t in times) / max(t["training"] for t in times)
    return rates


def time_the_study(setup: Setup, pool: Executor) -> list[dict[str, Any]]:
    """An epoch of each kind of run in the paper's grids, scaled to WebQA's size."""
    recipe, kinds = load_recipe("paper", setup.settings), defaultdict(dict)
    plan = plan_study(recipe, load_grids("all"), WEBQA["seeds"])
    for row in plan.on(setup.dataset.id, setup.dataset.name).rows:
        kind = row.settings.model.kind, bool(row.settings.adversarial.epsilon)
        kinds[kind] |= dict.fromkeys(row.runs.values(), row.settings)
    scale = WEBQA["positives"] / int(setup.dataset.split("train").has_answer.sum())
    rows = []
    for (model, two_passes), runs in kinds.items():
        config = setup.config("paper") if two_passes else next(iter(runs.values()))
        times = pool.submit(_time_epoch, setup.dataset, config, setup.device).result()
        seconds = times["training"] * scale + times["reading"] * WEBQA["evaluated_pairs"]
        rows.append(
            {"model": model, "two_passes": two_passes, "runs": len(runs), "epoch_seconds": seconds}
        )
    return rows


def projected_hours(study: list[dict[str, Any]], rates: dict[int, float]) -> dict[int, float]:
    """On one card, by the trials that share it. Every kind is taken to gain as `paper` does."""
    alone = WEBQA["epochs"] * sum(row["runs"] * row["epoch_seconds"] for row in study) / 3600
    return {trials: alone * rates[1] / rate for trials, rate in rates.items()}


@contextmanager
def _trainer(dataset: Dataset, config: Config, device: str, threads: int) -> Iterator[Trainer]:
    with tempfile.TemporaryDirectory() as scratch:
        task = Task(Location(scratch), dataset, config, 0, "gpu")
        yield Trainer(task, prepare_device(device, threads))


def _losses(dataset: Dataset, config: Config, device: str) -> dict[str, float]:
    threads = min(4, max(1, multiprocessing.cpu_count() // 2)) if device == "cpu" else 1
    with _trainer(dataset, config, device, threads) as trainer:
        sums = []
        trainer.on_progress = lambda progress, _: sums.append((progress.epoch_loss, progress.step))
        trainer.fit()
        (total, steps), (point,) = sums[0], trainer.progress.curve
        examples = min(steps * config.train.batch_size, trainer.sampler.per_epoch)
        return {
            "first_steps": total / examples,
            "epoch": point["loss"],
            "validation_fuzzy": point["validation_fuzzy"],
        }


def _time_epoch(
    dataset: Dataset, config: Config, device: str, barrier: Any = None
) -> dict[str, float]:
    """Seconds for the second epoch, and for reading one validation pair."""
    with _trainer(dataset, config, device, threads=1) as trainer:
        evaluator, model = trainer.evaluators["validation"], trainer.train_step.evaluated
        trainer.train_epoch()
        evaluator.read(model)
        if barrier:
            barrier.wait()
        began = time.perf_counter()
        trainer.train_epoch()  # ends by reading the losses, and so waits for the card
        trained = time.perf_counter()
        pairs = len(evaluator.read(model))
        return {
            "steps": trainer.sampler.steps_per_epoch,
            "training": trained - began,
            "reading": (time.perf_counter() - trained) / pairs,
        }
