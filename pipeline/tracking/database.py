"""The default store, a SQLite file, and the settings that keep MLflow quiet and offline."""

import os
import re
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import quote

from pipeline.experiment.runs import digest
from pipeline.storage import Location, cache_folder

_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_LOGGING_LEVEL": "CRITICAL",  # failures are reported by whoever catches them
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # MLflow's own retries cost minutes, and repeating a request can create a run twice.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
}
# The columns in which MLflow keeps the absolute place of artifacts.
_LOCATIONS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def configure_mlflow() -> None:
    """Call before MLflow is imported. What the user has set is kept."""
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)


def database_path(workspace: Location) -> Path:
    """SQLite needs a disk, so a workspace on S3 has its store in each machine's cache."""
    if workspace.local:
        return workspace.local / "mlflow.db"
    key = digest([str(workspace), os.environ.get("AWS_ENDPOINT_URL")])
    return cache_folder() / key / "mlflow.db"


def artifact_folder(database: Path) -> Path:
    return database.with_name("mlflow-artifacts")


def is_writable(database: Path) -> bool:
    folder = next(parent for parent in database.parents if parent.exists())
    return all(os.access(path, os.W_OK) for path in (folder, database) if path.exists())


def database_uri(path: Path) -> str:
    # Only what SQLAlchemy would misread is escaped, as MLflow reads the same text unescaped.
    return "sqlite:///" + re.sub(r"\?|%(?=[0-9a-fA-F]{2})", lambda m: quote(m[0]), str(path))


def create_database(path: Path, artifacts: Path) -> None:
    """Processes that create the tables at once corrupt them, and so does a kill half way."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    with Location(path).lock():
        if path.exists():
            return
        # After Ctrl-C, Python removes the folder while the tracker's thread still writes in it.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            draft = Path(folder) / path.name
            SqlAlchemyStore(database_uri(draft), artifacts.as_uri()).engine.dispose()
            Location(path).write_bytes(draft.read_bytes())


@contextmanager
def transaction(path: Path) -> Iterator[sqlite3.Connection]:
    """For the few changes that MLflow has no call for."""
    with closing(sqlite3.connect(path, timeout=60)) as connection, connection:
        connection.row_factory = sqlite3.Row
        yield connection


def move_artifacts(connection: sqlite3.Connection, old: str, new: str) -> None:
    """Point all that lay under the URI `old` at `new`, after a workspace was moved or copied."""
    for table, column in _LOCATIONS:
        connection.execute(
            f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
            f"WHERE instr({column} || '/', :old || '/') = 1",
            {"old": old, "new": new},
        )
