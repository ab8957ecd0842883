"""What a report is made from: scores and curves from MLflow, answers from the predictions files."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from a3net.errors import InputError, suggest
from pipeline.data.dataset import Dataset, open_dataset
from pipeline.experiment.runs import Run
from pipeline.experiment.studies import Study, StudyRow, all_studies
from pipeline.report.gold import KINDS, Gold
from pipeline.report.intervals import Counts, Interval, Mean, paired_interval
from pipeline.storage import Location
from pipeline.tracking import Record, Store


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
        self.splits = list(dict.fromkeys(["validation", self.split_name]))
        self.gold = {name: Gold.of_split(dataset, name) for name in self.splits}
        self.unusable: dict[str, str] = {}  # why a run's predictions could not be used, by run
        self._counts: dict[tuple[str, str], dict[str, Counts] | None] = {}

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

    def paired(
        self, row: StudyRow, reference: StudyRow, split: str = ""
    ) -> dict[int, tuple[Record, Record]]:
        """By seed, where both runs have finished and their predictions are at hand."""
        ours, theirs = self.finished(row.runs), self.finished(reference.runs)
        both = {seed: (ours[seed], theirs[seed]) for seed in ours if seed in theirs}
        return {s: pair for s, pair in both.items() if all(self.counts(r, split) for r in pair)}

    def interval(
        self,
        row: StudyRow,
        reference: StudyRow,
        kind: str,
        split: str = "",
        one_seed_suffices: bool = False,
    ) -> Interval | None:
        pairs = self.paired(row, reference, split).values()
        ours, theirs = (
            [counts[kind] for pair in pairs if (counts := self.counts(pair[side], split))]
            for side in (0, 1)
        )
        return paired_interval(ours, theirs, one_seed_suffices) if pairs else None

    def predictions(self, record: Record, split: str = "") -> list[dict[str, Any]]:
        file = Run.at(self.store.workspace, record.id).predictions(split or self.split_name)
        return [json.loads(line) for line in file.read_bytes().splitlines()]

    def counts(self, record: Record, split: str = "") -> dict[str, Counts] | None:
        key = record.id, split or self.split_name
        if key not in self._counts:
            self._counts[key] = None
            try:
                self._counts[key] = self._count(record, key[1])
            except FileNotFoundError:
                self.unusable[record.id] = "are missing"
            except (ValueError, KeyError, TypeError):
                self.unusable[record.id] = "are damaged, or don't give the recorded scores"
        return self._counts[key]

    def _count(self, record: Record, split: str) -> dict[str, Counts]:
        lines, gold = self.predictions(record, split), self.gold[split]
        if [line["id"] for line in lines] != gold.ids:
            raise ValueError("other pairs")
        counts = gold.counts([line["answers"] for line in lines])
        for kind in KINDS:
            if abs(counts[kind].f1 - record.metrics[f"{split}/{kind}/f1"]) > 1e-4:
                raise ValueError("other scores")
        return counts
