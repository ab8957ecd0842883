"""What a report is made from: scores and curves from MLflow, answers from the predictions files."""

import functools
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from a3net.errors import InputError, suggest
from a3net.scoring import judge
from pipeline.data.dataset import Dataset, open_dataset
from pipeline.experiment.runs import Run
from pipeline.experiment.studies import Study, StudyRow, all_studies
from pipeline.report.intervals import Counts, Interval, Mean, paired_interval
from pipeline.storage import Location
from pipeline.tracking import Record, Store

KINDS = ("strict", "fuzzy")


def choose(
    workspace: Location, data: str | None, study: str | None
) -> tuple[Dataset, Study | None]:
    """By default the latest data set, and the study of it that was tuned last."""
    studies = all_studies(workspace)
    if study is None:
        dataset = open_dataset(workspace, data)
        return dataset, next((s for s in studies if s.data_id == dataset.id), None)
    matches = [s for s in studies if s.id.startswith(study)]
    if len(matches) != 1:
        advice = suggest(study, [s.id for s in studies]) if studies else "`tune` starts one."
        raise InputError(f"'{study}' names {len(matches)} of the studies in {workspace}. {advice}")
    dataset = open_dataset(workspace, data or matches[0].data_id)
    if dataset.id != matches[0].data_id:
        raise InputError(f"Study {study} used other data than '{data}'. Leave out --data.")
    return dataset, matches[0]


def mean_of(records: Sequence[Record], metric: str) -> Mean:
    return Mean.of([record.metrics[metric] for record in records if metric in record.metrics])


class Results:
    def __init__(self, store: Store, dataset: Dataset, study: Study | None) -> None:
        self.store, self.dataset, self.study = store, dataset, study
        self.records = store.records()
        self.split_name = "test" if "test" in dataset.splits else "validation"
        self.split = dataset.split(self.split_name)
        self.golds = [tuple(golds) for golds in self.split.table["answers"].to_pylist()]
        self.unusable: dict[str, str] = {}  # why a run's predictions could not be used, by run
        self._passage_ids = self.split.table["passage_id"].to_pylist()
        # Runs mostly give the same answers, and Fuzzy matching is slow.
        self.judge = functools.cache(functools.partial(judge, lexicon=dataset.lexicon()))
        self._counts: dict[str, dict[str, Counts] | None] = {}

    @property
    def source(self) -> str:
        return f"{self.dataset.name}{' (synthetic data)' if self.dataset.synthetic else ''}"

    def finished(self, runs: Mapping[int, str]) -> dict[int, Record]:
        """By seed."""
        found = {seed: self.records.get(id) for seed, id in sorted(runs.items())}
        return {seed: record for seed, record in found.items() if record and record.done}

    def mean(self, row: StudyRow, metric: str) -> Mean:
        return mean_of(list(self.finished(row.runs).values()), metric)

    def main_rows(self, *names: str) -> dict[str, StudyRow]:
        """Those of these rows that the study's main grid has."""
        grid = self.study.grids.get("main") if self.study else None
        rows = {row.name: row for row in grid.rows} if grid else {}
        return {name: rows[name] for name in names if name in rows}

    def paired(self, row: StudyRow, reference: StudyRow) -> dict[int, tuple[Record, Record]]:
        """By seed, where both runs have finished and their predictions are at hand."""
        ours, theirs = self.finished(row.runs), self.finished(reference.runs)
        both = {seed: (ours[seed], theirs[seed]) for seed in ours if seed in theirs}
        return {seed: pair for seed, pair in both.items() if all(map(self.counts, pair))}

    def interval(self, row: StudyRow, reference: StudyRow, kind: str) -> Interval | None:
        sides = zip(*self.paired(row, reference).values(), strict=True)
        counts = [[c[kind] for c in map(self.counts, side) if c] for side in sides]
        return paired_interval(*counts) if counts else None

    def predictions(self, record: Record) -> list[dict[str, Any]]:
        file = Run.at(self.store.workspace, record.id).predictions(self.split_name)
        return [json.loads(line) for line in file.read_bytes().splitlines()]

    def verdicts(self, lines: Sequence[dict[str, Any]]) -> np.ndarray:
        """For each pair, whether it is right by Strict and by Fuzzy."""
        pairs = zip(self.golds, lines, strict=True)
        return np.array([self.judge(golds, tuple(line["answers"])) for golds, line in pairs])

    def counts(self, record: Record) -> dict[str, Counts] | None:
        if record.id not in self._counts:
            self._counts[record.id] = None
            try:
                self._counts[record.id] = self._count(record)
            except FileNotFoundError:
                self.unusable[record.id] = "are missing"
            except (ValueError, KeyError, TypeError):
                self.unusable[record.id] = "are damaged, or don't give the recorded scores"
        return self._counts[record.id]

    def _count(self, record: Record) -> dict[str, Counts]:
        lines = self.predictions(record)
        if [line["id"] for line in lines] != self._passage_ids:
            raise ValueError("other pairs")
        by_question = functools.partial(np.bincount, self.split.question_numbers)
        produced, pairs = by_question([len(line["answers"]) for line in lines]), by_question()
        counts = {
            kind: Counts(by_question(correct), produced, pairs)
            for kind, correct in zip(KINDS, self.verdicts(lines).T, strict=True)
        }
        for kind in KINDS:
            if abs(counts[kind].f1 - record.metrics[f"{self.split_name}/{kind}/f1"]) > 1e-4:
                raise ValueError("other scores")
        return counts
