"""A run: one training, named by a hash of what affects its result, and its folder."""

import hashlib
import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self

from a3net.errors import InputError
from pipeline.experiment.source_code import training_code
from pipeline.storage import Location

FORMAT = 1


def digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:12]


@cache
def code_fingerprint() -> str:
    """A hash of the project's code that can change a run's result."""
    return digest(training_code(Path(__file__).parents[2]))


@dataclass(frozen=True)
class RunFolder:
    """The folder `runs/<id>` of a workspace. docs/formats.md describes its files."""

    folder: Location

    @classmethod
    def at(cls, workspace: Location, id: str) -> Self:
        return cls(workspace / "runs" / id)

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def checkpoint(self) -> Location:
        return self.folder / "checkpoint.safetensors"

    @property
    def model(self) -> Location:
        return self.folder / "model"

    @property
    def initial_model(self) -> Location:
        return self.folder / "init"

    def predictions(self, split: str) -> Location:
        return self.folder / "predictions" / f"{split}.jsonl"

    @property
    def done(self) -> bool:
        return (self.folder / "result.json").exists()

    def read(self, name: str) -> dict[str, Any] | None:
        """A JSON file, such as `config`, `curves` or `result`; None if it is not there."""
        try:
            return (self.folder / f"{name}.json").read_json(FORMAT)
        except FileNotFoundError:
            return None

    def write(self, name: str, content: dict[str, Any]) -> None:
        (self.folder / f"{name}.json").write_json({"format": FORMAT, **content})

    def abort(self, outcome: Literal["failed", "interrupted"]) -> None:
        """Note how its training ended without a result. Training it again removes the note."""
        if not self.done and (self.folder / "config.json").exists():
            self.write("aborted", {"outcome": outcome})


def all_runs(workspace: Location) -> list[RunFolder]:
    return [RunFolder(folder) for folder in (workspace / "runs").children()]


def find_run(workspace: Location, prefix: str, finished: bool = True) -> RunFolder:
    """The run whose id starts with `prefix`."""
    matches = [run for run in all_runs(workspace) if prefix and run.id.startswith(prefix)]
    if not matches:
        what = "neither a model folder nor a run" if finished else "no run"
        raise InputError(
            f"'{prefix}' is {what} in {workspace}. `a3net-pipeline runs` lists the runs."
        )
    if len(matches) > 1:
        raise InputError(f"'{prefix}' fits several runs: {', '.join(run.id for run in matches)}.")
    if finished and not matches[0].done:
        raise InputError(f"Run {matches[0].id} has not finished. Start its command again.")
    return matches[0]
