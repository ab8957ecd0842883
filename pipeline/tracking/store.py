"""Writes run folders to MLflow, exactly one record each, and reads the records back."""

import re
import shlex
import shutil
import sqlite3
import tempfile
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from a3net.errors import InputError
from pipeline.console import warn
from pipeline.experiment.runs import RunFolder, all_runs
from pipeline.experiment.studies import StudyRecord
from pipeline.storage import Location
from pipeline.tracking import database, model_backup
from pipeline.tracking.parents import PARENT, Parents, log_data
from pipeline.tracking.record import STATUSES, TrackedRun
from pipeline.tracking.snapshot import Snapshot, snapshot_or_warn

EXPERIMENT = "a3net-pipeline"

_PAGE = 1000
# Without this tag, MLflow opens an experiment on its pages for GenAI.
_KIND, _TRAINING = "mlflow.experimentKind", "custom_model_development"


class Store:
    """One workspace's runs in the store at `uri`, by default the workspace's own.

    Where that is read-only, a temporary copy stands in for it. With `scratch`, an empty one does.
    """

    def __init__(self, workspace: Location, uri: str | None = None, scratch: bool = False) -> None:
        database.configure_mlflow()
        from mlflow import MlflowClient

        self.workspace = workspace
        self._path = home = database.database_path(workspace)
        self.artifacts = database.artifact_folder(home)
        self.is_own = uri in (None, "", database.database_uri(home))
        if scratch or not database.is_writable(home):
            self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
            self._path = Path(self._folder.name, home.name)
            if self.is_own and home.exists() and not scratch:
                shutil.copyfile(home, self._path)
        self.is_temporary = self.is_own and self._path != home
        self.takes_artifacts = not self.is_temporary
        self.uri = uri if uri and not self.is_own else database.database_uri(self._path)
        if self.is_own:
            database.create_database(self._path, self.artifacts)
            with suppress(sqlite3.Error):  # first, as a newer MLflow may refuse to open the file
                self.back_up_models()
        with Location(self._path).lock():
            self.client = MlflowClient(self.uri, registry_uri=self.uri if self.is_own else None)
            self.experiment = self._open_experiment()

    def records(self) -> dict[str, TrackedRun]:
        """Every run by its id, oldest first."""
        return {r.id: r for r in sorted(self._search(), key=lambda record: record.created)}

    def curve(self, record: TrackedRun, name: str) -> dict[int, float]:
        """A curve's values by epoch."""
        history = self.client.get_metric_history(record.key, f"curve/{name}")
        return dict(sorted((point.step, point.value) for point in history))

    def parent(self, study: StudyRecord) -> TrackedRun:
        with Location(self._path).lock():
            return self._parents().of(study)

    def write(self, run: RunFolder) -> None:
        with Location(self._path).lock():  # before reading, or older news could replace newer
            if snapshot := snapshot_or_warn(run):
                record = self._write(snapshot, list(self._search(f"tags.run = '{run.id}'")))
                parent = record.tags.get(PARENT) or self._parents().nest(record)
                if parent and snapshot.outcome == "running":
                    self._parents().reopen(parent)

    def end_records(self) -> None:
        """End the records whose runs have ended, also under other commands, and their parents."""
        for record in list(self._search("attributes.status = 'RUNNING'")):
            self.write(RunFolder.at(self.workspace, record.id))
        with Location(self._path).lock():
            self._parents().update_status(self.records())

    def catch_up(self) -> None:
        """Add what the run folders hold and the store lacks."""
        with Location(self._path).lock():
            known, parents = defaultdict(list), self._parents()
            for record in self._search():
                known[record.id].append(record)
            snapshots = filter(None, map(snapshot_or_warn, all_runs(self.workspace)))
            records = {s.run.id: self._write(s, known[s.run.id]) for s in snapshots}
            for record in sorted(records.values(), key=lambda record: record.start):
                parents.nest(record)
            parents.update_status(records)

    def forget(self, runs: Collection[str], studies: Collection[str]) -> None:
        """Delete the records of runs, studies and searches. The next sync nests what remains."""
        with Location(self._path).lock():
            records, parents = list(self._search()), self._parents().keys_of(studies)
            for record in records:
                if record.id not in runs and record.tags.get(PARENT) in parents:
                    self.client.delete_tag(record.key, PARENT)
            for record in self._search(deleted=True):  # of earlier trainings
                if record.id in runs:
                    self._delete_artifacts(record.key)
            for key in (*(record.key for record in records if record.id in runs), *parents):
                self._delete_artifacts(key)  # first: a deleted record would not be found again
                self.client.delete_run(key)

    def _delete_artifacts(self, key: str) -> None:
        """They quote the data, and `delete_run` only marks a record."""
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        if self.is_own:
            Location(self.artifacts / key).remove()
            return
        files = get_artifact_repository(self.client.get_run(key).info.artifact_uri, self.uri)
        for entry in files.list_artifacts():
            files.delete_artifacts(entry.path)

    def log_files(self, key: str, files: Mapping[str, bytes]) -> bool:
        """Add artifacts to a record. A store that cannot take them is still good for scores."""
        if self.takes_artifacts:
            try:
                self._log_files(key, files)
            except Exception as error:  # each kind of artifact store has its own
                self.takes_artifacts = False
                warn(f"Files were not copied to MLflow: {cause_of(error)}. The next sync retries.")
        return self.takes_artifacts

    def back_up_models(self) -> None:
        if self.is_own and not self.is_temporary:
            with Location(self._path).lock(), database.transaction(self._path) as connection:
                model_backup.save(connection, self.artifacts)

    def _log_files(self, key: str, files: Mapping[str, bytes]) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            # Straight to their place if it is ours: MLflow remembers a run's, even after a move.
            folder = self.artifacts / key / "artifacts" if self.is_own else Path(scratch)
            for name, content in files.items():
                Location(folder / name).write_bytes(content)
            if not self.is_own:
                self.client.log_artifacts(key, scratch)

    def _parents(self) -> Parents:
        return Parents(self.client, self.experiment, self.workspace)

    def _write(self, snapshot: Snapshot, known: list[TrackedRun]) -> TrackedRun:
        record = self._only_record(snapshot, known)
        changed = record.tags.get("state") != snapshot.state
        if changed:
            self._log(snapshot, record)
        if snapshot.result:
            # MLflow shows the end less the start, which must leave out waits and interruptions.
            end = record.start + round(snapshot.result["seconds"] * 1000)
            if not record.done or record.end != end:
                self.client.set_terminated(record.key, "FINISHED", end)
                changed = True
            stale = self.takes_artifacts and record.tags.get("artifacts") != snapshot.state
            if stale and self.log_files(record.key, snapshot.artifacts()):
                self.client.set_tag(record.key, "artifacts", snapshot.state)
        elif record.status != (status := STATUSES[snapshot.outcome]):
            if status == "RUNNING":
                self.client.update_run(record.key, status)
            else:
                self.client.set_terminated(record.key, status)
            changed = True
        return TrackedRun.of(self.client.get_run(record.key)) if changed else record

    def _log(self, snapshot: Snapshot, record: TrackedRun) -> None:
        from mlflow.entities import Metric, Param, RunTag

        now, is_new = round(time.time() * 1000), "state" not in record.tags
        final = snapshot.final_metrics().items()
        metrics = [(key, value, 0) for key, value in final if record.metrics.get(key) != value]
        metrics += snapshot.curves(record.epochs)
        self.client.log_batch(
            record.key,
            [Metric(key, value, now, step) for key, value, step in metrics],
            [Param(*parameter) for parameter in snapshot.parameters().items() if is_new],
        )
        if is_new or snapshot.result:
            log_data(self.client, record.key, record.tags["data.id"], record.tags["data.name"])
        # These vouch for the rest, so they go last.
        self.client.log_batch(record.key, tags=[RunTag(*tag) for tag in snapshot.tags().items()])

    def _only_record(self, snapshot: Snapshot, known: list[TrackedRun]) -> TrackedRun:
        """Deletes records of earlier trainings, and doubles made by two machines at once."""
        created, result = snapshot.config["created"], snapshot.result
        current = [r for r in known if r.created == created and (result or not r.done)]
        kept = min(current, key=lambda record: record.key, default=None)
        for record in known:
            if record is not kept:
                self.client.delete_run(record.key)
        if kept:
            return kept
        start = round(1000 * (result["finished"] - result["seconds"] if result else time.time()))
        tags = snapshot.identity()
        return TrackedRun.of(self.client.create_run(self.experiment, start, tags, snapshot.title))

    def _search(self, condition: str = "", deleted: bool = False) -> Iterator[TrackedRun]:
        from mlflow.entities import ViewType

        token, view = None, ViewType.DELETED_ONLY if deleted else ViewType.ACTIVE_ONLY
        while True:
            page = self.client.search_runs(
                [self.experiment], condition, view, max_results=_PAGE, page_token=token
            )
            yield from (
                TrackedRun.of(run) for run in page if {"run", "format"} <= run.data.tags.keys()
            )
            if not (token := page.token):
                return

    def _open_experiment(self) -> str:
        # A store that others may use keeps workspaces apart, as their runs can have equal ids.
        name = EXPERIMENT if self.is_own else f"{EXPERIMENT} {self.workspace}"
        root = self.artifacts.as_uri()
        experiment = self.client.get_experiment_by_name(name) or self.client.get_experiment(
            self.client.create_experiment(name, root if self.is_own else None)
        )
        id = experiment.experiment_id
        if experiment.lifecycle_stage == "deleted":
            self.client.restore_experiment(id)
        if experiment.tags.get(_KIND) != _TRAINING:
            self.client.set_experiment_tag(id, _KIND, _TRAINING)
        if self.is_own:
            with database.transaction(self._path) as connection:
                if experiment.artifact_location != root:
                    database.move_artifacts(connection, experiment.artifact_location, root)
                model_backup.restore(connection, self.artifacts, self.workspace, id)
        return id


def without_password(text: str) -> str:
    return re.sub(r"://[^/\s]+@", "://", text)


def cause_of(error: BaseException) -> str:
    while inner := error.__cause__ or error.__context__:
        error = inner  # the innermost is the plainest, such as "Connection refused"
    text = without_password((str(error).splitlines() or [type(error).__name__])[0]).rstrip(".")
    return text if len(text) < 300 else text[:300] + "…"


def describe_failure(workspace: Location, uri: str | None, error: BaseException) -> str:
    place = without_password(uri or str(database.database_path(workspace)))
    return f"MLflow's store at {place} cannot be used: {cause_of(error)}."


def synced_store(
    workspace: Location, uri: str | None = None, *, scratch: bool = False, create: bool = False
) -> Store:
    """The store, up to date. The workspace's own stands in for a server that is down."""
    if not (create or workspace.exists()):
        raise InputError(f"There is no workspace at {workspace}. Choose another with --workspace.")
    try:
        store = Store(workspace, uri, scratch)
        store.catch_up()
    except InputError:
        raise
    except Exception as error:  # MLflow passes on those of SQLAlchemy, requests and others
        failure = describe_failure(workspace, uri, error)
        if not uri:
            raise InputError(f"{failure}\n{_remedy(workspace, cause_of(error))}") from error
        warn(f"{failure}\nUsing the workspace's own store instead.")
        return synced_store(workspace, create=create)
    return store


def forget(
    workspace: Location, uri: str | None, runs: Collection[str], studies: Collection[str]
) -> None:
    """In the server at `uri`, and in the workspace's own store if it has one."""
    for each in [uri] * bool(uri) + [None] * database.database_path(workspace).exists():
        try:
            Store(workspace, each).forget(runs, studies)
        except Exception as error:
            failure = describe_failure(workspace, each, error)
            raise InputError(f"{failure}\nOnce it can, the same command finishes.") from error


def _remedy(workspace: Location, cause: str) -> str:
    if re.search("disk is full|No space left|disk I/O error", cause):
        return "Free some space on its disk, and run the command again."
    if "schema" in cause:
        uri = database.database_uri(database.database_path(workspace))
        return f"Run `mlflow db upgrade {shlex.quote(uri)}`, which keeps all that it holds."
    return (
        "Delete that file, and keep mlflow-artifacts/. The runs and the logged and registered "
        "models are then restored from the workspace."
    )
