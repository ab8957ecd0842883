"""What a report is made from: scores and curves from MLflow, answers from the predictions files."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from a3net.scoring.metrics import METRICS, Metric
from pipeline.data.dataset import Dataset
from pipeline.evaluation.file_tests import FileTest, file_tests
from pipeline.evaluation.intervals import Mean
from pipeline.evaluation.tests import CONDITIONS, Test, final_split
from pipeline.evaluation.verdicts import Verdict
from pipeline.experiment.config import TrainConfig
from pipeline.experiment.runs import RunFolder
from pipeline.experiment.studies import StudyGrid, StudyRecord, StudyRow
from pipeline.report import paper
from pipeline.tracking import Store, TrackedRun


def base_of(grid: StudyGrid) -> StudyRow:
    return next(row for row in grid.rows if row.name == grid.base)


class Results:
    def __init__(self, store: Store, dataset: Dataset, study: StudyRecord | None) -> None:
        self.store, self.dataset, self.study = store, dataset, study
        self.records = store.records()
        # Table 4's grid comes first, then the user's own, then the paper's others.
        order = {name: place for place, name in enumerate(paper.GRIDS)}
        grids = study.grids.values() if study else ()
        self.grids = sorted(grids, key=lambda grid: order.get(grid.name, 0.5))
        # A study's tables have one metric, even where a row chose its epochs by another.
        train = base_of(self.grids[0]).settings.train if self.grids else TrainConfig()
        self.metric = train.metric_on(dataset)
        self.metrics = sorted(self.metric.family, key=lambda metric: metric is not self.metric)
        names = dict.fromkeys(["validation", final_split(dataset)])
        self.splits = [Test.of_split(dataset, name) for name in names]
        self.validation, self.test = self.splits[0], self.splits[-1]
        self.unusable: dict[str, str] = {}  # why a run's predictions could not be used, by run
        # By what was compared. A later table repeats the first one's verdict, so that they agree.
        self.verdicts: dict[tuple[object, ...], Verdict] = {}
        self._values: dict[tuple[str, Test], dict[Metric, np.ndarray]] = {}

    @cached_property
    def is_webqa(self) -> bool:
        """Whether the paper's figures may stand beside these."""
        ids = [question.id for question in self.test.gold.questions]
        return self.metric.is_webqa and paper.is_webqa(self.dataset, ids)

    @cached_property
    def files(self) -> list[FileTest]:
        workspace, lexicon = self.store.workspace, self.test.gold.lexicon
        return file_tests(workspace, self.study.id, lexicon) if self.study else []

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

    def run(self, record: TrackedRun) -> RunFolder:
        return RunFolder.at(self.store.workspace, record.id)

    def finished(self, row: StudyRow, test: Test | None = None) -> dict[int, TrackedRun]:
        """By seed, the runs that have finished and been scored on the test."""
        key = (test or self.validation).key(METRICS["fuzzy"])  # which every test records
        found = {seed: self.records.get(id) for seed, id in sorted(row.runs.items())}
        return {seed: r for seed, r in found.items() if r and r.done and key in r.metrics}

    def recorded(self, row: StudyRow, key: str) -> Mean:
        return Mean.of([record.metrics[key] for record in self.finished(row).values()])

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
                if test not in self.stress:  # an earlier release kept none for those
                    self.unusable[record.id] = "are missing"
            except (ValueError, KeyError, TypeError):
                self.unusable[record.id] = "are damaged, or don't give the recorded scores"
        return self._values[record.id, test]
