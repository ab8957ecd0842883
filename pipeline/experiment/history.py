"""`history/`: each command that trained, with its plugins' source and the packages' versions.

Stored code is only ever shown or copied. It runs when the user gives its file as `--plugin`.
"""

import os
import platform
import re
import shlex
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path, PurePath
from typing import Any

from pydantic import BaseModel, ValidationError

from a3net.errors import InputError
from a3net.plugins import Plugin
from pipeline.experiment import source_code
from pipeline.experiment.runs import RunFolder, digest
from pipeline.experiment.spaces import spell_value
from pipeline.experiment.studies import StudyRecord
from pipeline.storage import Location

FORMAT = 1
# Those that can change a result.
_PACKAGES = (
    *("a3net-pipeline", "torch", "numpy", "numba", "scipy", "pyarrow", "jieba"),
    *("transformers", "tokenizers", "ray", "optuna"),
)
# They say where a command ran, and an address may hold a password.
_NOT_RECORDED = "address", "tracking_uri", "out", "export", "force", "dry_run"
_FILES = "preset", "grid", "plugin", "init", "source", "lexicon", "open"
_FOLDERS_OF_A_PATH = re.compile(r"(?<![^=,\s\[])(~|s3:/)?/([^/,\s]+/)+(?=[^/,\s])")


class StoredPlugin(BaseModel):
    """The folder `history/plugins/<id>` holds its file, and the user's modules that it imports."""

    id: str
    file: str
    modules: list[str]
    supplies: list[tuple[str, str]]

    def folder(self, workspace: Location) -> Location:
        return workspace / "history" / "plugins" / self.id

    def sources(self, workspace: Location) -> dict[str, bytes]:
        folder = self.folder(workspace)
        return {name: (folder / name).read_bytes() for name in (self.file, *self.modules)}


class Command(BaseModel):
    format: int = FORMAT
    line: str  # what repeats it, with files by their names alone
    study: str | None  # or search; None for `train`
    runs: list[str]  # that it asked for
    new_runs: list[str]  # of those, what the workspace did not have
    packages: dict[str, str]
    plugins: list[StoredPlugin]
    time: float

    def file(self, workspace: Location) -> Location:
        """The same command again takes no more room."""
        same = self.model_dump(mode="json", exclude={"time", "new_runs"})
        return workspace / "history" / f"{digest(same)}.json"

    def sources(self, workspace: Location) -> dict[str, str]:
        files = (item for plugin in self.plugins for item in plugin.sources(workspace).items())
        return {name: content.decode(errors="replace") for name, content in files}


def command_line(name: str, keywords: Mapping[str, Any]) -> str:
    """The command that a method's keywords stand for."""
    words = ["a3net-pipeline", name]
    for key, given in keywords.items():
        if given is None or given is False or key in _NOT_RECORDED:
            continue
        flag = [] if key == "source" else [f"--{'set' if key == 'settings' else key}"]
        for text in _texts(key, given):
            words += [*(word.replace("_", "-") for word in flag), *text]
    return shlex.join(words)


def _texts(key: str, given: Any) -> list[list[str]]:
    """The words after each occurrence of a flag."""
    if given is True:
        return [[]]
    if isinstance(given, Mapping):
        given = [f"{name}={_spelt(key, value)}" for name, value in given.items()]
    is_several = isinstance(given, Iterable) and not isinstance(given, str)
    values = [str(value) for value in (given if is_several else [given])]
    return [[PurePath(v).name if key in _FILES else without_folders(v)] for v in values]


def _spelt(key: str, value: Any) -> str:
    if key in ("sweep", "search") and isinstance(value, Iterable) and not isinstance(value, str):
        is_range = key == "search" and isinstance(value, tuple)
        return (":" if is_range else ",").join(map(spell_value, value))
    return spell_value(value)


def without_folders(text: str) -> str:
    """Each absolute path in it becomes its last part."""
    return _FOLDERS_OF_A_PATH.sub("", text)


def record_command(
    workspace: Location,
    line: str,
    study: str | None,
    runs: Sequence[str],
    plugins: Iterable[Plugin],
) -> None:
    """Call it before the runs start. From then on, `clean` knows who asked for them."""
    with (workspace / "studies").lock():
        known = {run.name for run in (workspace / "runs").children()}
        command = Command(
            line=line,
            study=study,
            runs=list(runs),
            new_runs=[id for id in runs if id not in known],
            packages=package_versions(),
            plugins=[_store(workspace, plugin) for plugin in plugins],
            time=time.time(),
        )
        if (file := command.file(workspace)).exists():
            command.new_runs = sorted({*command.new_runs, *_read(file).new_runs})
        file.write_json(command.model_dump(mode="json"))


def package_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def _store(workspace: Location, plugin: Plugin) -> StoredPlugin:
    modules = {}
    locate = source_code.users_module_file
    for name in source_code.reached(source_code.parse(plugin.source).imports, locate):
        file = Path(locate(name) or "")
        ending = "/__init__.py" if file.stem == "__init__" else ".py"
        modules[name.replace(".", "/") + ending] = file.read_bytes()
    files = modules | {os.path.basename(plugin.path): plugin.source.encode()}
    stored = StoredPlugin(
        id=digest({name: content.hex() for name, content in files.items()}),
        file=os.path.basename(plugin.path),
        modules=sorted(modules),
        supplies=sorted(plugin.supplies),
    )
    for name, content in files.items():
        (stored.folder(workspace) / name).write_bytes(content)
    return stored


def all_commands(workspace: Location) -> list[Command]:
    """Oldest first."""
    files = (file for file in (workspace / "history").children() if file.name.endswith(".json"))
    return sorted(map(_read, files), key=lambda command: command.time)


def commands_of(workspace: Location, study: StudyRecord) -> list[Command]:
    """Those behind the study's present runs: its own, and others that trained some of them."""
    runs = set(study.run_ids)
    return [
        command
        for command in all_commands(workspace)
        if runs.intersection(command.runs if command.study == study.id else command.new_runs)
    ]


def plugins_behind(workspace: Location, runs: Iterable[str]) -> list[StoredPlugin]:
    """The latest version, among the commands that asked for these runs, of each plugin."""
    wanted = set(runs)
    commands = (each for each in all_commands(workspace) if wanted.intersection(each.runs))
    return list({tuple(p.supplies): p for each in commands for p in each.plugins}.values())


def forget_commands(workspace: Location, studies: Iterable[str]) -> None:
    """Remove those of these studies that have no run left, with the plugins that only they had."""
    ended, kept = set(studies), set[str]()
    for command in all_commands(workspace):
        has_runs = any(RunFolder.at(workspace, id).folder.exists() for id in command.runs)
        if command.study in ended and not has_runs:
            command.file(workspace).remove()
        else:
            kept |= {plugin.id for plugin in command.plugins}
    for folder in (workspace / "history" / "plugins").children():
        if folder.name not in kept:
            folder.remove()


def _read(file: Location) -> Command:
    try:
        return Command(**file.read_json(FORMAT))
    except ValidationError as error:
        raise InputError(f"{file} is damaged. Delete it: no run or score needs it.") from error
