"""The `clean` stage: removes from a workspace what no result and no running command needs."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from pipeline.data import catalogue
from pipeline.data.schema import MANIFEST
from pipeline.experiment.runs import RunFolder, all_runs
from pipeline.storage import Busy, Location, is_locked

_FOLDERS = "data", "downloads", "report", "reruns", "runs", "searches", "studies"
_ID = re.compile("[0-9a-f]{12}")
_TEMPORARY = re.compile(r"\.[0-9a-f]{32}\.tmp|\.probe-[0-9a-f]{32}")
# An empty file may be in use without a lock, and it costs nothing to wait.
_SECONDS_TO_KEEP_EMPTY = 24 * 3600


def clean(workspace: Location, dry_run: bool = False) -> dict[str, Any]:
    """Returns what was removed, or with `dry_run` what would be."""
    cleaner = _Cleaner(workspace, dry_run)
    cleaner.clean_runs()
    # On S3 an unfinished upload leaves no file, and a lock does not tell of other machines.
    if workspace.local:
        cleaner.clean_data_sets()
        cleaner.clean_temporary_files(workspace.local)
    return {
        "bytes": sum(item["bytes"] for item in cleaner.removed),
        "dry_run": dry_run,
        "removed": cleaner.removed,
        "in_use": cleaner.in_use,
    }


class _Cleaner:
    def __init__(self, workspace: Location, dry_run: bool) -> None:
        self._workspace, self._dry_run = workspace, dry_run
        self.removed: list[dict[str, Any]] = []
        self.in_use: list[str] = []

    def clean_runs(self) -> None:
        for run in (run for run in all_runs(self._workspace) if _ID.fullmatch(run.id)):
            with self._claimed(run.folder) as free:
                if free and run.checkpoint.exists() and _has_ended(run):
                    self._remove("checkpoint", run.checkpoint)

    def clean_data_sets(self) -> None:
        named = {entry["id"] for entry in catalogue.entries(self._workspace)}
        for folder in (self._workspace / "data").children():
            if _ID.fullmatch(folder.name) and folder.name not in named and not folder.is_file():
                with self._claimed(folder) as free:
                    if free and folder.exists() and not (folder / MANIFEST).exists():
                        self._remove("unfinished data set", folder)

    def clean_temporary_files(self, root: Path) -> None:
        spared = tuple(f"{path}/" for path in [*self.in_use, *(r["path"] for r in self.removed)])
        for file in [*root.glob(".*"), *(f for name in _FOLDERS for f in _files(root / name))]:
            if _TEMPORARY.fullmatch(file.name) and not str(file).startswith(spared):
                with suppress(FileNotFoundError):  # its writer has finished
                    status = file.stat()
                    is_old = time.time() - status.st_mtime > _SECONDS_TO_KEEP_EMPTY
                    if (status.st_size or is_old) and not is_locked(file) and file.exists():
                        self._remove("temporary file", Location(file))

    @contextmanager
    def _claimed(self, folder: Location) -> Iterator[bool]:
        """Whether no command is using the folder. None can start to until the block ends."""
        with ExitStack() as stack:
            try:
                free = not is_locked(folder.lock_file)
                if free and not self._dry_run:
                    stack.enter_context(folder.lock(wait=False))
            except Busy:
                free = False
            if not free:
                self.in_use.append(str(folder))
            yield free

    def _remove(self, kind: str, place: Location) -> None:
        self.removed.append({"kind": kind, "path": str(place), "bytes": _size(place)})
        if not self._dry_run:
            place.remove()


def _has_ended(run: RunFolder) -> bool:
    """Whether it is finished, or a search has stopped it early."""
    return run.done or (run.folder / "stopped.json").exists()


def _size(place: Location) -> int:
    if not place.local:
        return place.size() + sum(map(_size, place.children()))
    is_folder = place.local.is_dir() and not place.local.is_symlink()
    return sum(f.lstat().st_size for f in (_files(place.local) if is_folder else [place.local]))


def _files(folder: Path) -> Iterator[Path]:
    for parent, _, names in os.walk(folder):
        yield from (Path(parent, name) for name in names)
