"""The names of a workspace's data sets, and where each came from.

A data set's folder depends on its content alone. All that does not, such as its name, its source
files and their bad records, is kept here. Entries are in order of use, the latest last.
"""

from typing import Any

from a3net.errors import InputError, suggest
from pipeline.storage import Location

FORMAT = 1
_FILE = "data/names.json"
_SHORTEST_ID = 6


def entries(workspace: Location) -> list[dict[str, Any]]:
    file = workspace / _FILE
    if not file.exists():
        return []
    found = file.read_json(FORMAT).get("data_sets")
    keys = {"name", "id", "sources"}
    if not isinstance(found, list) or not all(
        isinstance(e, dict) and keys <= set(e) for e in found
    ):
        raise InputError(f"{file} is damaged. Restore it, or delete it and run `preprocess` again.")
    return found


def register(workspace: Location, entry: dict[str, Any]) -> str | None:
    """Make `entry` the latest. Returns the id of the other data set that had its name, if any."""
    file = workspace / _FILE
    with file.lock():
        earlier = entries(workspace)
        if earlier[-1:] != [entry]:
            kept = [e for e in earlier if (e["name"], e["id"]) != (entry["name"], entry["id"])]
            file.write_json({"format": FORMAT, "data_sets": [*kept, entry]})
    named = [e["id"] for e in earlier if e["name"] == entry["name"]]
    return named[-1] if named and named[-1] != entry["id"] else None


def look_up(workspace: Location, name_or_id: str | None) -> dict[str, Any]:
    """The latest entry of that name, else of that id or start of an id. None: the latest of all."""
    known = entries(workspace)
    if not known:
        raise InputError(
            f"The workspace {workspace} holds no data set. Run `a3net-pipeline preprocess SOURCE` "
            "or `a3net-pipeline preprocess --sample` first, or choose another --workspace."
        )
    if name_or_id is None:
        return known[-1]
    matches = [entry for entry in known if entry["name"] == name_or_id]
    if not matches and len(name_or_id) >= _SHORTEST_ID:
        matches = [entry for entry in known if entry["id"].startswith(name_or_id)]
        if len({entry["id"] for entry in matches}) > 1:
            raise InputError(f"Several data sets' ids start with '{name_or_id}'. Give more of it.")
    if not matches:
        names = dict.fromkeys(entry["name"] for entry in known)
        raise InputError(
            f"{workspace} has no data set '{name_or_id}'. {suggest(name_or_id, names)}"
        )
    return matches[-1]
