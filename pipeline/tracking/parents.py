"""Each study and each search is a parent run in MLflow, and its runs are nested under it."""

import functools
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from a3net.errors import InputError
from pipeline.console import warn
from pipeline.experiment.studies import StudyRecord, all_studies
from pipeline.storage import Location
from pipeline.tracking.record import FORMAT, TrackedRun
from pipeline.tracking.snapshot import LONGEST_NAME

if TYPE_CHECKING:
    from mlflow import MlflowClient

PARENT = "mlflow.parentRunId"

_TRIAL = re.compile(r"search ([0-9a-f]+) trial \d+")  # how a search names its runs


def log_data(client: "MlflowClient", key: str, data_id: str, data_name: str) -> None:
    """Make a data set the input of a record. Doing so again changes nothing."""
    from mlflow.entities import Dataset, DatasetInput, InputTag

    source = json.dumps({"uri": f"data/{data_id}"})  # within the workspace, which may move
    dataset = Dataset(data_name[:LONGEST_NAME], data_id, "local", source)
    client.log_inputs(key, [DatasetInput(dataset, [InputTag("mlflow.data.context", "training")])])


def _status(kind: str, runs: Sequence[TrackedRun | None]) -> str:
    """None stands for a planned run that has not started."""
    statuses = {
        "KILLED" if run is None else run.status for run in runs if not (run and run.stopped)
    }
    if kind == "search" and "FINISHED" in statuses:  # some settings of a wide range will fail
        statuses.discard("FAILED")
    return next((s for s in ("RUNNING", "KILLED", "FAILED") if s in statuses), "FINISHED")


class Parents:
    """The parent runs at one moment. Use it while the store is locked."""

    def __init__(self, client: "MlflowClient", experiment: str, workspace: Location) -> None:
        self._client, self._experiment, self._workspace = client, experiment, workspace
        self._records: dict[tuple[str, str], TrackedRun] = {}

    @functools.cached_property
    def studies(self) -> list[tuple[StudyRecord, set[str]]]:
        """Each with the ids of its runs."""
        try:
            return [(s, set(s.run_ids)) for s in all_studies(self._workspace)]
        except InputError as error:
            warn(f"Runs are not nested under their studies in MLflow. {error}")
            return []

    def of(self, study: StudyRecord, start: int | None = None) -> TrackedRun:
        """The study's record. A new one starts at `start`."""
        overrides = "".join(f", {key}={value}" for key, value in study.overrides.items())
        name = f"Study of {study.preset} on {study.data_name}{overrides}"
        name = study.given_name or name
        return self._record("study", study.id, name, (study.data_id, study.data_name), start)

    def nest(self, record: TrackedRun) -> str | None:
        """Returns the parent's key. A run of several studies stays under the first that had it."""
        parents = [self.of(study, record.start) for study, ids in self.studies if record.id in ids]
        if not parents and (trial := _TRIAL.fullmatch(record.name)):
            data = record.tags["data.id"], record.tags["data.name"]
            name = f"Search {trial[1]} on {data[1]}"
            parents = [self._record("search", trial[1], name, data, record.start)]
        if parents and record.tags.get(PARENT) not in [parent.key for parent in parents]:
            self._client.set_tag(record.key, PARENT, parents[-1].key)
            return parents[-1].key
        return record.tags.get(PARENT)

    def keys_of(self, ids: Iterable[str]) -> list[str]:
        found = (self._find(kind, id) for id in ids for kind in ("study", "search"))
        return [record.key for record in found if record]

    def reopen(self, key: str) -> None:
        info = self._client.get_run(key).info
        if info.status != "RUNNING" and info.lifecycle_stage == "active":
            self._client.update_run(key, "RUNNING")

    def update_status(self, records: Mapping[str, TrackedRun]) -> None:
        """A parent is running for as long as one of its runs is."""
        members = {("study", study.id): ids for study, ids in self.studies}
        for record in records.values():
            if trial := _TRIAL.fullmatch(record.name):
                members.setdefault(("search", trial[1]), set()).add(record.id)
        for (kind, id), ids in members.items():
            if parent := self._find(kind, id):
                runs = [records.get(id) for id in ids]
                status = _status(kind, runs)
                end = max((run.end for run in runs if run and run.end), default=parent.start)
                if status == "RUNNING":
                    self.reopen(parent.key)
                elif (parent.status, parent.end) != (status, end):
                    self._client.set_terminated(parent.key, status, end)

    def _find(self, kind: str, id: str) -> TrackedRun | None:
        if (kind, id) not in self._records:
            found = self._client.search_runs([self._experiment], f"tags.{kind} = '{id}'")
            if run := min(found, key=lambda run: run.info.run_id, default=None):
                self._records[kind, id] = TrackedRun.of(run)
        return self._records.get((kind, id))

    def _record(
        self, kind: str, id: str, name: str, data: tuple[str, str], start: int | None
    ) -> TrackedRun:
        if not self._find(kind, id):
            tags = {"format": str(FORMAT), kind: id}
            run = self._client.create_run(self._experiment, start, tags, name[:LONGEST_NAME])
            log_data(self._client, run.info.run_id, *data)
            self._records[kind, id] = TrackedRun.of(run)
        return self._records[kind, id]
