"""Optuna proposes a search's settings and ASHA stops its poor trials. Import within `ray_session`.

Tune would resume both from pickles in its own storage. Here they are rebuilt from the search's
record, so a search outlives its cluster as a grid does.
"""

import uuid
from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import optuna
from optuna import distributions
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import Searcher
from ray.tune.search.optuna import OptunaSearch

from a3net.errors import InputError
from pipeline.experiment import reruns, spaces
from pipeline.experiment.curves import SCORE, best_scores, read_curve
from pipeline.experiment.reuse import trained_by
from pipeline.experiment.search_records import SearchRecord, SearchTrial
from pipeline.experiment.settings import Recipe, Settings
from pipeline.experiment.task import Task

_KEPT_AT_EACH_RUNG = 3  # one in this many
_MOST_PROPOSALS = 200  # for one trial, before the space counts as exhausted


class RecordedSearch(Searcher):
    """Tune's Optuna searcher, without repeated or impossible settings, and with a record."""

    def __init__(
        self, record: SearchRecord, template: Task, recipe: Recipe, space: spaces.Space, rerun: bool
    ) -> None:
        super().__init__(SCORE, "max")
        self._record, self._template, self._recipe = record, template, recipe
        self._space, self._rerun = space, rerun
        self._running: dict[str, tuple[SearchTrial, Task, str | None]] = {}
        self._to_resume = [t for t in record.trials if t.state in ("started", "failed")]
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        # A resumed search takes another seed, or it would first propose the same settings again.
        sampler = optuna.samplers.TPESampler(seed=len(record.trials))
        self._optuna = OptunaSearch(
            {key: _distribution(values) for key, values in space.items()},
            metric=SCORE,
            mode="max",
            sampler=sampler,
        )
        for trial in record.trials:
            if trial not in self._to_resume:
                self._optuna.add_evaluated_point(self._point(trial.settings), trial.scores[-1])

    def scheduler(self) -> ASHAScheduler | None:
        """The first rung is at an eighth of the epochs, and none is at the last epoch."""
        epochs = spaces.most_epochs(self._recipe, self._space)
        if epochs == 1:
            return None
        asha = ASHAScheduler(
            time_attr="epoch",
            metric=SCORE,
            mode="max",
            max_t=epochs - 1,
            grace_period=max(1, epochs // 8),
            reduction_factor=_KEPT_AT_EACH_RUNG,
            stop_last_trials=False,
        )
        for trial in self._record.trials:
            if trial not in self._to_resume:
                earlier: Any = SimpleNamespace(trial_id=trial.run)
                asha.on_trial_add(None, earlier)  # type: ignore[arg-type]
                for epoch, score in enumerate(trial.scores, 1):
                    asha.on_trial_result(None, earlier, {"epoch": epoch, SCORE: score})  # type: ignore[arg-type]
        return asha

    def suggest(self, trial_id: str) -> Any:
        trial, proposal = (self._to_resume.pop(0), None) if self._to_resume else self._propose()
        if trial is None:
            return Searcher.FINISHED
        number = self._record.trials.index(trial) + 1
        task = replace(self._task(trial.settings), name=f"search {self._record.id} trial {number}")
        if self._rerun:
            reruns.outstanding([task], rerun=True)
        self._running[trial_id] = trial, task, proposal
        self._record.save(task.workspace)
        return task.trial_config()

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        trial, task, proposal = self._running.pop(trial_id)
        run = reruns.redirected(task, self._rerun).run
        trial.scores = best_scores(read_curve(run), task.metric)
        trial.state = "failed" if error else "finished" if run.done else "stopped"
        if trial.state == "stopped":
            run.write("stopped", {"epochs": len(trial.scores), "code": trained_by(run)})
        self._record.save(task.workspace)
        if proposal:  # without a result, Optuna ranks it last
            self._optuna.on_trial_complete(proposal, None if error else {SCORE: trial.scores[-1]})
        elif not error:
            self._optuna.add_evaluated_point(self._point(trial.settings), trial.scores[-1])

    def _propose(self) -> tuple[SearchTrial | None, str | None]:
        """A new trial, and the id by which Optuna knows it."""
        tried = {trial.run for trial in self._record.trials}
        for _ in range(_MOST_PROPOSALS):
            proposal = uuid.uuid4().hex
            settings = self._settings(self._optuna.suggest(proposal) or {})
            with suppress(InputError):
                if (id := self._task(settings).id) not in tried:
                    self._record.trials.append(SearchTrial(run=id, settings=settings))
                    return self._record.trials[-1], proposal
            self._optuna.on_trial_complete(proposal)
        return None, None

    def _task(self, settings: Settings) -> Task:
        return replace(self._template, config=self._recipe.changed(settings).resolve())

    # Optuna's choices must be scalars, so it chooses among the places in each list.
    def _settings(self, point: dict[str, Any]) -> Settings:
        return {
            key: values[point[key]] if isinstance(values, list) else values.rounded(point[key])
            for key, values in self._space.items()
        }

    def _point(self, settings: Settings) -> dict[str, Any]:
        return {
            key: values.index(settings[key]) if isinstance(values, list) else settings[key]
            for key, values in self._space.items()
        }


def _distribution(values: spaces.Range | list[Any]) -> distributions.BaseDistribution:
    if isinstance(values, list):
        return distributions.CategoricalDistribution(range(len(values)))
    if values.whole:
        return distributions.IntDistribution(int(values.low), int(values.high), log=values.log)
    return distributions.FloatDistribution(values.low, values.high, log=values.log)
