"""Shows what the trials report, and passes it on to MLflow."""

import math
from datetime import timedelta
from typing import Any

from ray import tune
from ray.tune.experiment import Trial
from rich import progress

from a3net.scoring.metrics import METRICS
from pipeline.console import messages, printable, say
from pipeline.experiment.curves import SCORE
from pipeline.experiment.task import Task
from pipeline.tracking import Tracker


class Display(tune.Callback):
    """Bars on a terminal, and lines that also make sense in a log."""

    def __init__(self, template: Task, count: int, tracker: Tracker) -> None:
        self._template, self._count, self._tracker = template, count, tracker
        self._rows: dict[Trial, progress.Task] = {}
        self._epochs: dict[Trial, int] = {}
        self._ended: set[Trial] = set()
        self.bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TextColumn("{task.fields[note]}", markup=False),
            console=messages,
            refresh_per_second=1,
            speed_estimate_period=math.inf,
            transient=True,
            disable=not messages.is_terminal,
        )
        self._all = self._add_bar("Training", total=count)

    def __getstate__(self) -> dict:
        return {}  # Tune pickles its callbacks for `Tuner.restore`, which is never called

    def on_trial_result(self, *, trial: Trial, result: dict, **_: Any) -> None:
        scores = _scores(result) if "loss" in result else ""
        if "step" in result:
            self._advance(trial, result["step"] / result["total_steps"], scores)
        if result.get("epoch", -1) > self._epochs.get(trial, -1):
            if self._count == 1 and trial in self._epochs:
                self._say(f"Epoch {result['epoch']}: {scores}")
            self._epochs[trial] = result["epoch"]
            self._tracker.update(self._template.of_trial(trial.config).run)

    def on_trial_complete(self, *, trial: Trial, **_: Any) -> None:
        result = trial.last_result
        end = "is done" if "finished" in result else f"was stopped after epoch {result['epoch']}"
        if SCORE in result:
            end += f": validation {METRICS[result['metric']].label} {result[SCORE]:.1f}"
        self._end(trial, end)

    def on_trial_error(self, *, trial: Trial, **_: Any) -> None:
        self._template.of_trial(trial.config).run.abort("failed")
        self._end(trial, "failed")

    def interrupt(self) -> None:
        """As the command ends, note which trials it leaves under way."""
        for trial in self._rows.keys() - self._ended:
            run = self._template.of_trial(trial.config).run
            run.abort("interrupted")
            self._tracker.update(run)

    def _end(self, trial: Trial, outcome: str) -> None:
        self._ended.add(trial)
        self._advance(trial, 1.0, "")
        self._tracker.update(self._template.of_trial(trial.config).run)
        if self._count > 1:
            self._say(f"[{len(self._ended)}/{self._count}] {title(trial)} {outcome}")

    def _advance(self, trial: Trial, share: float, note: str) -> None:
        if trial not in self._rows:  # what earlier commands did says nothing about the speed
            self._rows[trial] = self._add_bar(f"  {title(trial)}", total=1, completed=share)
            self.bars.update(self._all.id, total=(self._all.total or 0) - share)
        self.bars.advance(self._all.id, share - self._rows[trial].completed)
        self.bars.update(self._rows[trial].id, completed=share, note=note, visible=share < 1)
        left = self._all.time_remaining if len(self._ended) < self._count else None
        self.bars.update(self._all.id, note=f"about {timedelta(seconds=left)} left" if left else "")

    def _add_bar(self, label: str, **amounts: Any) -> progress.Task:
        self.bars.add_task(label, note="", **amounts)
        return self.bars.tasks[-1]

    def _say(self, line: str) -> None:
        say("; ".join(filter(None, [line, self._all.fields["note"]])))


def _scores(result: dict) -> str:
    family = METRICS[result["metric"]].family
    scores = (f"{metric.label} {result[f'validation_{metric.name}']:.1f}" for metric in family)
    return f"loss {result['loss']:.3f}, validation {', '.join(scores)}"


def title(trial: Trial) -> str:
    return f"{printable(trial.config['name'])}, seed {trial.config['seed']}"
