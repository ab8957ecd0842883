"""Trains one run, from its start or from its checkpoint, to its result."""

import math
import time
from collections.abc import Callable

import torch

from a3net.errors import InputError
from a3net.inference.reading import Reading
from a3net.model_io import model_files, model_from_files
from pipeline.data.dataset import open_dataset
from pipeline.data.split import Split
from pipeline.experiment.config import Config
from pipeline.experiment.runs import code_fingerprint
from pipeline.experiment.task import Task
from pipeline.training import checkpoint
from pipeline.training.calibration import calibrate
from pipeline.training.device import describe_device, describe_kernels
from pipeline.training.distributed import ProcessGroup
from pipeline.training.initial import initial_model
from pipeline.training.method_log import MethodLog
from pipeline.training.sampler import Sampler
from pipeline.training.selection import training_share
from pipeline.training.step import TrainStep
from pipeline.training.validation import Evaluator

# Reading the loss waits for a GPU, so it is done only this often.
_STEPS_BETWEEN_LOOKS = 10
# With fewer held-out questions, a fine-tuned model keeps the threshold that it came with.
_FEWEST_TO_RETUNE = 30


class Diverged(InputError):
    """The loss or the weights stopped being finite. Trying again would change nothing."""


class Trainer:
    """Rank 0 calls `on_progress` every few steps, with the total number of steps. Every rank calls
    `on_epoch` with each new point of the curves, once its checkpoint is written."""

    def __init__(
        self,
        task: Task,
        device: torch.device,
        group: ProcessGroup | None = None,
        on_progress: Callable[[checkpoint.Progress, int], None] = lambda progress, total: None,
        on_epoch: Callable[[dict[str, float]], None] = lambda point: None,
    ) -> None:
        self.task, self.group = task, group or ProcessGroup()
        self.on_progress, self.on_epoch = on_progress, on_epoch
        config, dataset, run = task.config, task.dataset, task.run
        self.metric, self.lexicon = task.metric, dataset.lexicon()
        own = training_share(dataset.split("train"), config.train.fraction, task.seed)
        self.sampler = Sampler(own, config, task.seed, _replayed_split(task))
        self.evaluators: dict[str, Evaluator] = {
            name: Evaluator(dataset.split(name), self.metric, self.lexicon, self.group)
            for name in ("validation", "test")
            if name in dataset.splits
        }
        init, folder = None, run.initial_model
        if task.init:
            init = model_from_files(lambda name: (folder / name).read_bytes(), str(folder))
        model = initial_model(task, own, self.sampler.split, init, device)
        total_steps = config.train.epochs * self.sampler.steps_per_epoch
        gentle = _gentler(config, self.sampler.per_epoch)
        self.train_step = TrainStep(model, gentle, total_steps, self.group, task.seed)
        # A model that is fine-tuned competes as epoch 0, with these validation scores.
        self.before, start = None, {}
        if init:
            validation = self.evaluators["validation"]
            self.before = validation.score(model, validation.read(model))
            start = checkpoint.copy_weights(model)
        self.progress, best = self._resume()
        self.best = best or start
        steps, objective = self.sampler.steps_per_epoch, self.train_step.objective
        self._method_log = MethodLog(objective, steps, self.group, self.progress.method)
        self._best_readings: dict[str, list[Reading]] = {}  # in no checkpoint: they can be remade
        self._saved_at = self._timed_at = time.monotonic()
        self._first_step = self.progress.step

    def fit(self) -> None:
        train = self.task.config.train
        while (epochs := len(self.progress.curve)) < train.epochs:
            if epochs - self.progress.best_epoch >= train.patience:
                break
            self.train_epoch()
            self._evaluate()
            self._save()
            self.on_epoch(self.progress.curve[-1])
        self._method_log.check_perturbed()
        self._finish()

    def train_epoch(self) -> None:
        progress, train_step, log = self.progress, self.train_step, self._method_log
        losses: list[torch.Tensor] = []
        for batch, size in self.sampler.batches(progress.step, train_step.model, self.group):
            loss = train_step(batch, size, progress.step, log.is_measured(progress.step))
            losses.append(loss * size)
            log.note_step()
            if progress.step == self._first_step:  # it may compile kernels, so it is not timed
                self._timed_at = time.monotonic()
            progress.step += 1
            ends_epoch = progress.step % self.sampler.steps_per_epoch == 0
            if ends_epoch or len(losses) == _STEPS_BETWEEN_LOOKS:
                self._account_for(torch.stack(losses).tolist())
                losses.clear()
                overdue = time.monotonic() - self._saved_at >= self.task.checkpoint_seconds
                if overdue and not ends_epoch:
                    self._save()

    def _account_for(self, losses: list[float]) -> None:
        for loss in losses:  # one by one, so that the sum is the same wherever a run was resumed
            self.progress.epoch_loss += loss
        self._method_log.gather()
        norm = torch.nn.utils.get_total_norm(self.train_step.parameters, foreach=True).item()
        if not math.isfinite(self.progress.epoch_loss + norm):
            raise Diverged(
                f"The loss of run {self.task.run.id} stopped being finite by step "
                f"{self.progress.step}. Its last good checkpoint, if it had one, is kept. "
                "Lower train.learning_rate or adversarial.epsilon."
            )
        if self.group.is_rank_zero:
            self.on_progress(self.progress, self.train_step.total_steps)

    def _evaluate(self) -> None:
        """Add a point to the curves. The test scores are for Figure 4, and choose nothing."""
        progress, model = self.progress, self.train_step.evaluated
        point = {
            "epoch": len(progress.curve) + 1,
            "step": progress.step,
            "loss": progress.epoch_loss / self.sampler.per_epoch,
            **self._method_log.end_epoch(),
        }
        readings = self._read()
        for name, evaluation in self.evaluators.items():
            scores = evaluation.score(model, readings[name])
            point |= {f"{name}_{metric.name}": metric.of(scores) for metric in self.metric.recorded}
        # A tie goes to the later epoch: a tagger scores 0 until it starts to mark anything.
        key = f"validation_{self.metric.name}"
        rivals = [earlier[key] for earlier in progress.curve]
        rivals += [self.metric.of(self.before)] if self.before else []
        if self.task.config.train.keep == "last" or all(point[key] >= rival for rival in rivals):
            progress.best_epoch = len(progress.curve) + 1
            self.best, self._best_readings = checkpoint.copy_weights(model), readings
        progress.curve.append(point)
        progress.epoch_loss = 0.0

    def _read(self) -> dict[str, list[Reading]]:
        model = self.train_step.evaluated
        return {name: evaluation.read(model) for name, evaluation in self.evaluators.items()}

    def _save(self) -> None:
        now = time.monotonic()
        self.progress.seconds += now - self._timed_at
        self._timed_at = now
        if self.group.is_rank_zero:
            run = self.task.run
            run.checkpoint.write_bytes(checkpoint.pack(self.progress, self.train_step, self.best))
            run.write("curves", {"points": self.progress.curve})
            self.on_progress(self.progress, self.train_step.total_steps)
        self._saved_at = time.monotonic()

    def _resume(self) -> tuple[checkpoint.Progress, checkpoint.Weights]:
        file = self.task.run.checkpoint
        own = file.read_bytes() if self.group.is_rank_zero and file.exists() else None
        content = self.group.all_gather(own)[0]
        if content is None:
            return checkpoint.Progress(code_fingerprint()), {}
        return checkpoint.restore(content, self.train_step, file)

    def _calibrate(self) -> None:
        sampler, least_kept = self.sampler, self.task.config.train.least_kept
        questions = len(set(sampler.split.question_numbers[sampler.held_out]))
        if not self.before or (questions >= _FEWEST_TO_RETUNE and self.progress.best_epoch):
            calibrate(self.train_step.evaluated, sampler, self.metric, self.lexicon, least_kept)

    def _finish(self) -> None:
        run, progress, model = self.task.run, self.progress, self.train_step.evaluated
        model.load_state_dict(self.best)
        readings = self._best_readings or self._read()
        kernels = describe_kernels(model.device, self.group)
        if not self.group.is_rank_zero:
            return

        self._calibrate()
        scores = {"validation_before": self.before} if self.before else {}
        answerable = {}
        for name, evaluation in self.evaluators.items():
            run.predictions(name).write_bytes(evaluation.predictions(model, readings[name]))
            scores[name] = evaluation.score(model, readings[name])
            if own := evaluation.score_answerable(model, readings[name]):
                answerable[name] = own
        scores |= {"answerable": answerable} if answerable else {}
        for name, content in model_files(model).items():
            (run.model / name).write_bytes(content)
        run.write("curves", {"points": progress.curve})
        summary = {
            "run": run.id,
            "code": progress.code,
            "epochs": len(progress.curve),
            "best_epoch": progress.best_epoch,
            "steps": progress.step,
            "seconds": progress.seconds,
            "finished": time.time(),
            "parameters": sum(parameter.numel() for parameter in model.parameters()),
            "hardware": describe_device(model.device),
            "workers": self.group.size,
        }
        run.write("result", {**summary, **kernels, "test": None, **scores})


def _gentler(config: Config, examples: int) -> Config:
    """Adaptive optimisers take steps of full size on however little data, and overfit it."""
    train = config.train
    if examples >= train.gentle_below:
        return config
    rate = train.learning_rate * examples / train.gentle_below
    return config.model_copy(update={"train": train.model_copy(update={"learning_rate": rate})})


def _replayed_split(task: Task) -> Split | None:
    if not (wanted := task.config.train.replay_data):
        return None
    dataset = open_dataset(task.workspace, wanted)
    if dataset.id != wanted:  # a name can pass to other data, and the run's id would not tell
        raise InputError(f"train.replay_data takes a data set's whole id: '{dataset.id}'.")
    return dataset.split("train")
