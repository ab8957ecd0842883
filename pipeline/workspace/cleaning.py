"""`clean`: removes studies and runs, or what no result needs."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from a3net.errors import InputError
from pipeline.data import catalogue
from pipeline.data.schema import MANIFEST
from pipeline.experiment.history import Command, all_commands, forget_commands
from pipeline.experiment.presets import built_in_presets
from pipeline.experiment.runs import RunFolder, all_runs, find_run
from pipeline.experiment.search_records import SearchRecord
from pipeline.experiment.studies import SHORTEST_ID, StudyRecord, find_study, studies_and_searches
from pipeline.experiment.study_locks import removing_study
from pipeline.storage import Busy, Location, is_locked
from pipeline.tracking.store import forget

_FOLDERS = (
    "data",
    "downloads",
    "history",
    "report",
    "reports",
    "reruns",
    "runs",
    "searches",
    "studies",
    "tests",
)
_ID = re.compile("[0-9a-f]{12}")
_TRIAL = re.compile(r"search [0-9a-f]{12} trial \d+")
_TEMPORARY = re.compile(r"\.[0-9a-f]{32}\.tmp|\.probe-[0-9a-f]{32}")
# An empty file may be in use without a lock, and it costs nothing to wait.
_SECONDS_TO_KEEP_EMPTY = 24 * 3600


def clean(workspace: Location, dry_run: bool = False) -> dict[str, Any]:
    """Remove what no result and no running command needs. Returns what `--json` prints."""
    cleaner = _Cleaner(workspace, dry_run)
    cleaner.clean_runs()
    # On S3 an unfinished upload leaves no file, and a lock does not tell of other machines.
    if workspace.local:
        cleaner.clean_data_sets()
        cleaner.clean_temporary_files(workspace.local)
    return _result(cleaner.removed, dry_run, in_use=cleaner.in_use)


def remove(
    workspace: Location,
    study_names: Sequence[str],
    run_ids: Sequence[str],
    dry_run: bool = False,
    tracking_uri: str | None = None,
) -> dict[str, Any]:
    """Remove runs, and studies with the runs that only they have. It can be repeated if killed."""
    studies = {(s := find_study(workspace, name)).id: s for name in study_names}
    runs = {(r := find_run(workspace, id, finished=False)).id: r for id in run_ids}
    for given in {*study_names, *run_ids} - {study.name for study in studies.values()}:
        if len(given) < SHORTEST_ID:
            raise InputError(f"To remove by id, give {SHORTEST_ID} digits or more, not '{given}'.")
    with ExitStack() as locks:
        for study in () if dry_run else studies.values():
            locks.enter_context(removing_study(workspace, study.id, study.name))
        locks.enter_context(nullcontext() if dry_run else (workspace / "studies").lock())
        # As they are now that no command can change them.
        studies = {id: find_study(workspace, id) for id in studies}
        commands = all_commands(workspace)
        others = [other for other in studies_and_searches(workspace) if other.id not in studies]
        shared, kept = {id for other in others for id in other.run_ids}, []
        for study in studies.values():
            for run in (RunFolder.at(workspace, id) for id in study.run_ids if id not in runs):
                if run.id in shared or not _is_only_a_studys(run, study, commands):
                    kept += [run.id] * (run.folder.exists() and run.id not in kept)
                else:
                    runs[run.id] = run
        places = [("run", run.folder) for run in runs.values()]
        places += [("run", workspace / "reruns" / id) for id in runs]
        for study in studies.values():
            if isinstance(study, StudyRecord):
                places.append(("study", study.file(workspace)))
            else:
                places.append(("search", study.folder(workspace)))
        for _, place in places:
            if is_locked(place.lock_file):
                raise Busy(f"Another command is using {place}. Nothing was removed.")
        places = [(kind, place) for kind, place in places if place.exists()]
        removed = [_item(kind, place) for kind, place in places]
        if not dry_run:
            _remove(workspace, list(studies.values()), list(runs.values()), tracking_uri)
            for _, place in places:
                place.remove()
            forget_commands(workspace, studies)
    lacking = [other.name for other in others if runs.keys() & set(other.run_ids)]
    return _result(removed, dry_run, kept=kept, incomplete=lacking)


def _is_only_a_studys(
    run: RunFolder, study: StudyRecord | SearchRecord, commands: Sequence[Command]
) -> bool:
    """Whether a study or a search made it, and `train` never asked for it. In doubt, it stays."""
    if any(run.id in command.runs for command in commands if not command.study):
        return False
    if any(run.id in command.new_runs for command in commands):
        return True
    # The history has no trials, and nothing from before version 0.3. But `train` names a run after
    # its preset, and a study after its row or trial.
    try:
        name = (run.read("config") or {}).get("name")
    except InputError:  # a damaged run can be removed
        return True
    rows = {row.name for row in study.rows} if isinstance(study, StudyRecord) else set()
    rows -= {study.preset, *built_in_presets()}
    return name is None or name in rows or bool(_TRIAL.fullmatch(name))


def _remove(
    workspace: Location,
    studies: Sequence[StudyRecord | SearchRecord],
    runs: Sequence[RunFolder],
    tracking_uri: str | None,
) -> None:
    """All but the files by which these are found. The large ones go first, as MLflow needs room."""
    from pipeline.evaluation.file_tests import forget_study
    from pipeline.report import report_folder

    for run in (run for run in runs if run.folder.exists()):
        with run.folder.lock(wait=False):
            (run.folder / "result.json").remove()  # first, so that no remains pass for finished
            for child in run.folder.children():
                if child.name != "config.json":
                    child.remove()
    forget(workspace, tracking_uri, {run.id for run in runs}, {study.id for study in studies})
    for study in (study for study in studies if isinstance(study, StudyRecord)):
        forget_study(workspace, study.id)
        folder = study.report_folder(workspace)
        report_folder(folder, force=True).write({})  # the user's own files there stay
        if not folder.children():
            folder.remove()


def _item(kind: str, place: Location) -> dict[str, Any]:
    return {"kind": kind, "path": str(place), "bytes": _size(place)}


def _result(removed: list[dict[str, Any]], dry_run: bool, **more: list[str]) -> dict[str, Any]:
    found = {"bytes": sum(item["bytes"] for item in removed), "dry_run": dry_run}
    return found | {"removed": removed, "in_use": [], "kept": [], "incomplete": []} | more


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
        self.removed.append(_item(kind, place))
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
