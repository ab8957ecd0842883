"""What a report is made from: scores and curves from MLflow, answers from the predictions files."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from a3net.errors import InputError
from a3net.scoring.metrics import METRICS, Metric
from pipeline.console import warn
from pipeline.data.dataset import Dataset
from pipeline.evaluation.file_tests import FileTest, file_tests
from pipeline.evaluation.intervals import Mean
from pipeline.evaluation.lookup import base_of, find_row, in_order, study_metric
from pipeline.evaluation.tests import CONDITIONS, Test, final_split
from pipeline.evaluation.verdicts import Verdict
from pipeline.experiment.dose import LOSS_RISE, Points, mean_rise
from pipeline.experiment.history import Command, commands_of
from pipeline.experiment.runs import RunFolder
from pipeline.experiment.studies import StudyGrid, StudyRecord, StudyRow
from pipeline.report import paper
from pipeline.tracking import Store, TrackedRun


class Results:
    def __init__(
        self,
        store: Store,
        dataset: Dataset,
        study: StudyRecord | None,
        reference: str | None = None,
    ) -> None:
        """Differences are from the row `reference`, or from each grid's base."""
        if reference is not None and not study:
            raise InputError("--reference names a row of a study, and this data has none yet.")
        self.reference = find_row(study, reference) if study and reference is not None else None
        self.store, self.dataset, self.study = store, dataset, study
        self.records = store.records()
        self.grids, self.metric = in_order(study) if study else [], study_metric(study, dataset)
        self.metrics = sorted(self.metric.family, key=lambda metric: metric is not self.metric)
        names = dict.fromkeys(["validation", final_split(dataset)])
        self.splits = [Test.of_split(dataset, name) for name in names]
        self.validation, self.test = self.splits[0], self.splits[-1]
        self.unusable: dict[str, str] = {}  # why a run's predictions could not be used, by run
        # By what was compared. A later table repeats the first one's verdict, so that they agree.
        self.verdicts: dict[tuple[object, ...], Verdict] = {}
        # By grid and test, and then by the names of the two rows.
        self.tabled: dict[tuple[str, Test], dict[tuple[str, str], dict[Metric, Verdict]]] = {}
        self._rises: dict[str, Points] = {}
        self._values: dict[tuple[str, Test], dict[Metric, np.ndarray]] = {}

    @cached_property
    def is_webqa(self) -> bool:
        """Whether the paper's figures may stand beside these."""
        ids = [question.id for question in self.test.gold.questions]
        return self.metric.uses_lexicon and paper.is_webqa(self.dataset, ids)

    @cached_property
    def files(self) -> list[FileTest]:
        workspace, lexicon = self.store.workspace, self.test.gold.lexicon
        return file_tests(workspace, self.study.id, lexicon) if self.study else []

    @cached_property
    def commands(self) -> list[Command]:
        """Behind the study's runs, oldest first. A damaged record costs no report."""
        try:
            return commands_of(self.store.workspace, self.study) if self.study else []
        except InputError as error:
            warn(str(error))
            return []

    @cached_property
    def stress(self) -> list[Test]:
        """The conditions that any of the runs was scored under."""
        found = {c for record in self.finished_runs for c in record.stress_conditions}
        order = sorted(found, key=lambda c: ([*CONDITIONS, c[0]].index(c[0]), c[1] or 0))
        positives = self.test.gold.positives()
        return [Test.of_stress(positives, condition) for condition in order]

    @cached_property
    def finished_runs(self) -> list[TrackedRun]:
        rows = [row for grid in self.grids for row in grid.rows]
        return list({r.id: r for row in rows for r in self.finished(row).values()}.values())

    def reference_of(self, grid: StudyGrid) -> StudyRow:
        """A grid that lacks the chosen row borrows it."""
        if not (chosen := self.reference):
            return base_of(grid)
        same = [row for row in grid.rows if row.settings == chosen.settings]
        return min(same, key=lambda row: row.name != chosen.name, default=chosen)

    def reference_name(self, grid: StudyGrid) -> str:
        reference = self.reference_of(grid)
        return "the base" if reference is base_of(grid) else reference.label

    def rises(self, row: StudyRow) -> Points:
        """The loss and its rise in each epoch of the row's runs that measured it."""
        records = [r for r in self.finished(row).values() if f"curve/{LOSS_RISE}" in r.metrics]
        for record in (record for record in records if record.id not in self._rises):
            rises, losses = (self.store.curve(record, name) for name in (LOSS_RISE, "loss"))
            self._rises[record.id] = [{LOSS_RISE: x, "loss": losses[n]} for n, x in rises.items()]
        return [point for record in records for point in self._rises[record.id]]

    def loss_rise(self, row: StudyRow) -> float | None:
        return mean_rise(self.rises(row))

    def run(self, record: TrackedRun) -> RunFolder:
        return RunFolder.at(self.store.workspace, record.id)

    def finished(self, row: StudyRow, test: Test | None = None) -> dict[int, TrackedRun]:
        """By seed, the runs that have finished and been scored on the test."""
        key = (test or self.validation).key(METRICS["fuzzy"])  # which every test records
        found = {seed: self.records.get(id) for seed, id in sorted(row.runs.items())}
        return {seed: r for seed, r in found.items() if r and r.done and key in r.metrics}

    def recorded(self, row: StudyRow, key: str, seeds: Sequence[int] = ()) -> Mean:
        records = self.finished(row)
        return Mean.of([records[seed].metrics[key] for seed in seeds or records if seed in records])

    def shared_seeds(self, rows: Sequence[StudyRow], test: Test) -> list[int]:
        """Those that all the scored rows have. Empty if they have the same, or none in common."""
        each = [own for row in rows if (own := set(self.finished(row, test)))]
        shared = set.intersection(*each) if each else set()
        return sorted(shared) if any(own != shared for own in each) else []

    def mean(
        self, row: StudyRow, test: Test, metric: Metric | None = None, seeds: Sequence[int] = ()
    ) -> Mean:
        """Over these seeds, or over all."""
        metric, scores = metric or self.metric, []
        for seed, record in self.finished(row, test).items():
            if seeds and seed not in seeds:
                continue
            if test.key(metric) in record.metrics:
                scores.append(record.metrics[test.key(metric)])
            elif values := self.values(record, test):  # the run's own metric is another
                scores.append(float(values[metric].mean()))
        return Mean.of(scores)

    def paired(
        self, row: StudyRow, other: StudyRow, test: Test
    ) -> dict[int, tuple[TrackedRun, TrackedRun]]:
        """By seed, where both runs' predictions are at hand."""
        ours, theirs = self.finished(row, test), self.finished(other, test)
        both = {seed: (ours[seed], theirs[seed]) for seed in ours if seed in theirs}
        return {s: pair for s, pair in both.items() if all(self.values(r, test) for r in pair)}

    def values(self, record: TrackedRun, test: Test) -> dict[Metric, np.ndarray]:
        """A value for each question, by metric. Empty if the run's predictions cannot be used."""
        if (record.id, test) not in self._values:
            self._values[record.id, test] = {}
            try:
                answers = [line["answers"] for line in test.predictions(self.run(record))]
                values = {metric: test.values(metric, answers) for metric in self.metric.family}
                for metric, own in values.items():
                    if abs(own.mean() - record.metrics.get(test.key(metric), own.mean())) > 1e-4:
                        raise ValueError("other scores")
                self._values[record.id, test] = values
            except FileNotFoundError:
                if test not in self.stress:  # 0.1.0 kept none for those
                    self.unusable[record.id] = "are missing"
            except (ValueError, KeyError, TypeError):
                self.unusable[record.id] = "are damaged, or don't give the recorded scores"
        return self._values[record.id, test]
