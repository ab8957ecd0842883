"""The default store, a SQLite file, and the settings that keep MLflow quiet and offline."""

import os
import re
import tempfile
from pathlib import Path
from urllib.parse import quote

from pipeline.experiment.runs import digest
from pipeline.storage import Location, cache_folder

_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_LOGGING_LEVEL": "CRITICAL",  # failures are reported by whoever catches them
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # MLflow's own retries cost minutes, and repeating a request can create a run twice.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
}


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


def artifact_root(database: Path) -> str:
    return database.with_name("mlflow-artifacts").as_uri()


def database_uri(path: Path) -> str:
    # Only what SQLAlchemy would misread is escaped, as MLflow reads the same text unescaped.
    return "sqlite:///" + re.sub(r"\?|%(?=[0-9a-fA-F]{2})", lambda m: quote(m[0]), str(path))


def create_database(path: Path) -> None:
    """Processes that create the tables at once corrupt them, and so does a kill half way."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    with Location(path).lock():
        if path.exists():
            return
        # After Ctrl-C, Python removes the folder while the tracker's thread still writes in it.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            draft = Path(folder) / path.name
            SqlAlchemyStore(database_uri(draft), artifact_root(path)).engine.dispose()
            Location(path).write_bytes(draft.read_bytes())
