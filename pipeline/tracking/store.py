"""Writes run folders to MLflow, exactly one record each, and reads the records back."""

import re
import time
from collections import defaultdict
from collections.abc import Iterator

from a3net.errors import InputError
from pipeline.console import warn
from pipeline.experiment.runs import Run, all_runs
from pipeline.storage import Location
from pipeline.tracking import database
from pipeline.tracking.record import Record, Snapshot

EXPERIMENT = "a3net-pipeline"

_PAGE = 1000


class Store:
    """One workspace's runs in the store at `uri`, by default the workspace's own."""

    def __init__(self, workspace: Location, uri: str | None = None) -> None:
        database.configure_mlflow()
        from mlflow import MlflowClient

        self.workspace = workspace
        self._path = database.database_path(workspace)
        own = database.database_uri(self._path)
        self.uri = uri or own
        # A store that others may use keeps workspaces apart, as their runs can have equal ids.
        name, artifacts = f"{EXPERIMENT} {workspace}", None
        if self.uri == own:
            name, artifacts = EXPERIMENT, database.artifact_root(self._path)
            database.create_database(self._path)
        with Location(self._path).lock():
            self.client = MlflowClient(self.uri)
            self.experiment = self._open_experiment(name, artifacts)

    def records(self) -> dict[str, Record]:
        """Every run by its id, oldest first."""
        return {r.id: r for r in sorted(self._search(), key=lambda record: record.created)}

    def curve(self, record: Record, name: str) -> dict[int, float]:
        """A curve's values by epoch."""
        history = self.client.get_metric_history(record.key, f"curve/{name}")
        return dict(sorted((point.step, point.value) for point in history))

    def write(self, run: Run) -> None:
        with Location(self._path).lock():  # before reading, or older news could replace newer
            if snapshot := snapshot_or_warn(run):
                self._write(snapshot, list(self._search(f"tags.run = '{run.id}'")))

    def catch_up(self) -> None:
        """Add what the run folders hold and the store lacks."""
        with Location(self._path).lock():
            known = defaultdict(list)
            for record in self._search():
                known[record.id].append(record)
            for run in all_runs(self.workspace):
                if snapshot := snapshot_or_warn(run):
                    self._write(snapshot, known[run.id])

    def _write(self, snapshot: Snapshot, known: list[Record]) -> None:
        from mlflow.entities import Metric, Param, RunTag

        record = self._only_record(snapshot, known)
        if record.tags.get("state") != snapshot.state:
            now = round(time.time() * 1000)
            self.client.log_batch(
                record.key,
                [Metric(k, value, now, step) for k, value, step in snapshot.metrics(record.epochs)],
                [Param(*p) for p in snapshot.parameters().items() if "state" not in record.tags],
            )
            # These vouch for the rest, so they go last.
            self.client.log_batch(record.key, tags=[RunTag(*t) for t in snapshot.tags().items()])
        if snapshot.result and not record.done:
            end = round(snapshot.result["finished"] * 1000)
            self.client.set_terminated(record.key, "FINISHED", end)

    def _only_record(self, snapshot: Snapshot, known: list[Record]) -> Record:
        """Deletes records of earlier trainings, and doubles made by two machines at once."""
        created = snapshot.config["created"]
        current = [r for r in known if r.created == created and (snapshot.result or not r.done)]
        kept = min(current, key=lambda record: record.key, default=None)
        for record in known:
            if record is not kept:
                self.client.delete_run(record.key)
        if kept:
            return kept
        tags = snapshot.identity()
        run = self.client.create_run(self.experiment, round(created * 1000), tags, snapshot.title)
        return Record(run.info.run_id, False, tags, {})

    def _search(self, condition: str = "") -> Iterator[Record]:
        token = None
        while True:
            page = self.client.search_runs(
                [self.experiment], condition, max_results=_PAGE, page_token=token
            )
            for run in page:
                if {"run", "format"} <= run.data.tags.keys():
                    done = run.info.status == "FINISHED"
                    yield Record(run.info.run_id, done, run.data.tags, run.data.metrics)
            if not (token := page.token):
                return

    def _open_experiment(self, name: str, artifacts: str | None) -> str:
        experiment = self.client.get_experiment_by_name(name)
        if experiment is None:
            return self.client.create_experiment(name, artifacts)
        if experiment.lifecycle_stage == "deleted":
            self.client.restore_experiment(experiment.experiment_id)
        return experiment.experiment_id


def snapshot_or_warn(run: Run) -> Snapshot | None:
    """One damaged folder must not hide the others. Stray files and folders are no runs."""
    if not re.fullmatch(r"[0-9a-f]+", run.id):
        return None
    try:
        return Snapshot.take(run)
    except InputError as error:
        warn(f"Run {run.id} was not copied to MLflow. {error}")
        return None


def without_password(text: str) -> str:
    return re.sub(r"://[^/\s]+@", "://", text)


def describe_failure(workspace: Location, uri: str | None, error: BaseException) -> str:
    place = uri or database.database_path(workspace)
    while inner := error.__cause__ or error.__context__:
        error = inner  # the innermost is the plainest, such as "Connection refused"
    cause = (str(error).splitlines() or [type(error).__name__])[0]
    text = without_password(f"MLflow's store at {place} cannot be used: {cause}")
    return text if len(text) < 400 else text[:400] + "…"


def synced_store(workspace: Location, uri: str | None = None) -> Store:
    """The store, up to date. The workspace's own stands in for a server that is down."""
    if not workspace.exists():
        raise InputError(f"There is no workspace at {workspace}. Choose another with --workspace.")
    try:
        store = Store(workspace, uri)
        store.catch_up()
    except InputError:
        raise
    except Exception as error:  # MLflow passes on those of SQLAlchemy, requests and others
        failure = describe_failure(workspace, uri, error)
        if not uri:
            raise InputError(
                f"{failure}\nDelete that file: it is built again from the run folders."
            ) from error
        warn(f"{failure}\nUsing the workspace's own store instead.")
        return synced_store(workspace)
    return store
