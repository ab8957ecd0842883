"""A data set's manifest. It is written last, and holds the checksum of every other file."""

import hashlib
import json
from pathlib import Path
from typing import Any

from a3net.errors import InputError
from pipeline.data.schema import LATEST_FORMAT, MANIFEST
from pipeline.storage import Location

Manifest = dict[str, Any]


class Damaged(InputError):
    def __init__(self, file: Location, how: str) -> None:
        super().__init__(
            f"{file} {how}. Run `a3net-pipeline preprocess` on the same input again to repair it."
        )


def write_manifest(folder: Location, manifest: Manifest) -> None:
    (folder / MANIFEST).write_json(manifest | {"sha256": _digest(manifest)})


def read_manifest(folder: Location) -> Manifest:
    file = folder / MANIFEST
    if not file.exists():
        raise Damaged(file, "is missing")
    manifest = file.read_json(LATEST_FORMAT)
    if manifest.pop("sha256", None) != _digest(manifest):
        raise Damaged(file, "is damaged: it does not match its checksum")
    return manifest


def verified_file(folder: Location, manifest: Manifest, name: str) -> Path:
    """One of the data set's files as a local path, once its content has been verified."""
    file = folder / name
    try:
        path = file.cached()
        with path.open("rb") as stream:
            found = hashlib.file_digest(stream, "sha256").hexdigest()
    except FileNotFoundError:
        raise Damaged(file, "is missing") from None
    except OSError as error:
        raise Damaged(file, f"cannot be read ({error.strerror})") from error
    if found != manifest["files"][name]["sha256"]:
        if not file.local:
            path.unlink(missing_ok=True)  # the fault may be in this machine's copy alone
        raise Damaged(file, "is damaged: it does not match the manifest's checksum")
    return path


def is_intact(folder: Location) -> bool:
    try:
        manifest = read_manifest(folder)
        for name in manifest["files"]:
            verified_file(folder, manifest, name)
    except InputError:
        return False
    return True


def _digest(manifest: Manifest) -> str:
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()
