"""Keeps MLflow up to date while runs train, without ever holding them up."""

import threading
from typing import Self

from pipeline.console import warn
from pipeline.experiment.runs import RunFolder
from pipeline.storage import Location
from pipeline.tracking.database import configure_mlflow
from pipeline.tracking.snapshot import snapshot_or_warn
from pipeline.tracking.store import Store, describe_failure

# In seconds.
_BETWEEN_WRITES = 2.0
_BETWEEN_RETRIES = 30.0
_PATIENCE = 90.0  # for each run still to be written at the end
_PATIENCE_WHEN_INTERRUPTED = 10.0

_NOTHING_LOST = "No result is lost: `report`, `runs` and `ui` add what the store lacks."


class Tracker:
    """A context manager. Leaving it writes what is still to be written."""

    def __init__(self, workspace: Location, uri: str | None = None) -> None:
        self._workspace, self._uri = workspace, uri
        self._store: Store | None = None
        self._pending: dict[RunFolder, None] = {}
        self._written: dict[RunFolder, str] = {}
        self._warned = False
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._work, name="mlflow", daemon=True)

    def __enter__(self) -> Self:
        configure_mlflow()
        self._thread.start()
        return self

    def update(self, run: RunFolder) -> None:
        """Note that the run's folder may have changed. Returns at once, and never raises."""
        self._pending[run] = None

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._closing.set()
        patience = _PATIENCE_WHEN_INTERRUPTED if kind is KeyboardInterrupt else _PATIENCE
        while self._thread.is_alive():
            waiting = len(self._pending)
            self._thread.join(patience)
            if kind is KeyboardInterrupt:
                return
            if self._thread.is_alive() and len(self._pending) == waiting:
                warn(f"MLflow's store does not answer. {_NOTHING_LOST}")
                return

    def _work(self) -> None:
        pause = _BETWEEN_WRITES
        while not self._closing.wait(pause):
            pause = _BETWEEN_WRITES if self._write_pending() else _BETWEEN_RETRIES
        # A run may have been written just before its end was noted.
        self._pending |= dict.fromkeys(self._written)
        if self._write_pending() and self._store:
            try:
                self._store.end_records()
            except Exception as error:
                self._warn(error)

    def _write_pending(self) -> bool:
        for run in self._pending.copy():
            del self._pending[run]  # first, so that an update during the write is not forgotten
            try:
                self._write(run)
            except Exception as error:  # whatever it is, training goes on
                self._pending[run] = None
                self._warn(error)
                return False
        return True

    def _warn(self, error: Exception) -> None:
        if not self._warned:
            warn(f"{describe_failure(self._workspace, self._uri, error)}\n{_NOTHING_LOST}")
        self._warned = True

    def _write(self, run: RunFolder) -> None:
        snapshot = snapshot_or_warn(run)
        if snapshot and self._written.get(run) != snapshot.state:
            self._store = self._store or Store(self._workspace, self._uri)
            self._store.write(run)
            self._written[run] = snapshot.state
