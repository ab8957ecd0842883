"""Keeps logged and registered models when the database is deleted.

Runs are rebuilt from their folders, but the ids, versions and aliases of models exist only in the
database. So those rows are copied to a file beside the models, and put back when they are lost.
MLflow has no call that creates a model under a given id, hence the SQL.
"""

import re
import sqlite3
from pathlib import Path
from typing import Any

from a3net.errors import InputError
from pipeline.console import warn
from pipeline.experiment.runs import RunFolder
from pipeline.storage import Location

FORMAT = 1

_FILE = "models.json"
_OF_MODELS = "run_uuid IN (SELECT source_run_id FROM logged_models)"
# Which rows of each table. A model's run keeps its id, and the next sync fills in its scores.
_ROWS = {
    "runs": _OF_MODELS,
    "tags": f"{_OF_MODELS} AND key NOT IN ('state', 'points', 'artifacts')",
    "inputs": "destination_type = 'MODEL_OUTPUT'",
    "logged_models": "1",
    "logged_model_tags": "1",
    "logged_model_params": "1",
    "registered_models": "1",
    "registered_model_tags": "1",
    "registered_model_aliases": "1",
    "model_versions": "1",
    "model_version_tags": "1",
}
_READY = 2  # a logged model's status

Tables = dict[str, list[dict[str, Any]]]


def lost_models(connection: sqlite3.Connection, artifacts: Path) -> list[Path]:
    """The folders of logged models that the database does not know."""
    known = {row[0] for row in connection.execute("SELECT model_id FROM logged_models")}
    folders = (file.parents[1] for file in artifacts.glob("models/m-*/artifacts/MLmodel"))
    return sorted(folder for folder in folders if folder.name not in known)


def save(connection: sqlite3.Connection, artifacts: Path) -> None:
    if lost_models(connection, artifacts):
        return  # the copy knows more than the database
    tables = {
        table: [dict(row) for row in connection.execute(f"SELECT * FROM {table} WHERE {rows}")]
        for table, rows in _ROWS.items()
    }
    content = {"format": FORMAT, "tables": tables}
    if tables["logged_models"] and content != _read(artifacts):
        Location(artifacts / _FILE).write_json(content)


def restore(
    connection: sqlite3.Connection, artifacts: Path, workspace: Location, experiment: str
) -> None:
    if not (lost := lost_models(connection, artifacts)):
        return
    copy = (_read(artifacts) or {}).get("tables", {})
    tables = {table: copy.get(table, []) for table in _ROWS}
    tables |= _runs_with_folders(tables, workspace)
    # Last, so that these count only for a model that the copy lacks.
    tables["logged_models"] += [_bare_model(folder) for folder in lost]
    for table, rows in tables.items():
        columns = {row["name"] for row in connection.execute(f"PRAGMA table_info({table})")}
        for row in rows:
            values = {
                k: v for k, v in (row | {"experiment_id": experiment}).items() if k in columns
            }
            connection.execute(
                f"INSERT OR IGNORE INTO {table} ({', '.join(values)}) "
                f"VALUES ({', '.join('?' * len(values))})",
                [_at_home(value, artifacts) for value in values.values()],
            )


def _at_home(value: Any, artifacts: Path) -> Any:
    """The workspace may have moved since the copy was made."""
    if not isinstance(value, str):
        return value
    return re.sub(f"^file://.*/{artifacts.name}(?=/)", artifacts.as_uri(), value)


def _runs_with_folders(tables: Tables, workspace: Location) -> Tables:
    ids = {tag["run_uuid"]: tag["value"] for tag in tables["tags"] if tag["key"] == "run"}
    kept = {key for key, id in ids.items() if RunFolder.at(workspace, id).done}
    return {
        "runs": [run | {"status": "RUNNING"} for run in tables["runs"] if run["run_uuid"] in kept],
        "tags": [tag for tag in tables["tags"] if tag["run_uuid"] in kept],
    }


def _bare_model(folder: Path) -> dict[str, Any]:
    created = round(folder.stat().st_mtime * 1000)
    return {
        "model_id": folder.name,
        "name": "reader",
        "artifact_location": (folder / "artifacts").as_uri(),
        "creation_timestamp_ms": created,
        "last_updated_timestamp_ms": created,
        "status": _READY,
        "lifecycle_stage": "active",
    }


def _read(artifacts: Path) -> dict[str, Any] | None:
    try:
        return Location(artifacts / _FILE).read_json(FORMAT)
    except FileNotFoundError:
        return None
    except InputError as error:
        warn(str(error))
        return None
