"""Finds the model that a command names, and exports a run's."""

import hashlib
import json
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from a3net.config import DESCRIPTION, WEIGHTS, without_paths
from a3net.errors import InputError
from a3net.nn.devices import find_device
from pipeline.experiment.runs import RunFolder, all_runs, find_run
from pipeline.experiment.studies import matching, studies_and_searches
from pipeline.outputs import OutputFolder, Place, is_sealed, seal, wrote
from pipeline.storage import Location

if TYPE_CHECKING:
    from a3net.models.base import Model

CARD = "README.md"
_MODEL_FILES = WEIGHTS, DESCRIPTION  # in the order in which to write them


def find_model(workspace: Location, name: str) -> Location:
    """`name` is a model folder, a run's folder, or a run's id or the start of it."""
    place = Location(name)
    if not place.exists():
        return find_run(workspace, name).model
    inner = place / "model"
    return inner if (inner / DESCRIPTION).exists() or _run_of(inner) else place


def names_a_study(workspace: Location, name: str) -> bool:
    """Where a command takes a model or a study. A model's folder comes first, then a name."""
    place = Location(name)
    if (place / DESCRIPTION).exists() or (place / "model" / DESCRIPTION).exists():
        return False
    studies = matching(name, studies_and_searches(workspace))
    if any(study.name == name for study in studies):
        return True
    return bool(studies) and not any(run.id.startswith(name) for run in all_runs(workspace))


def open_model(folder: Location, device: str = "cpu") -> "Model":
    # Here, so that the driver of `train` never loads torch.
    from a3net.model_io import model_from_files

    place = find_device(device)
    _check_present(folder)
    return model_from_files(lambda name: (folder / name).read_bytes(), str(folder)).to(place)


def files_of(model: Location) -> list[Location]:
    """A model's files, as the `inputs` of an output."""
    return [model / name for name in _MODEL_FILES]


def check_destination(
    place: Place, *, force: bool = False, inputs: Iterable[Place] = ()
) -> OutputFolder:
    """Refuse an export that the output rule forbids, or one into a folder with other files."""
    output = OutputFolder(place, _is_exported, names=_MODEL_FILES, inputs=inputs, force=force)
    folder = output.folder
    if run := _run_of(Location(folder.local.resolve()) if folder.local else folder):
        raise InputError(f"{folder} is the model of run {run.id}. Export to another folder.")
    for file in folder.children():
        if not force and file.name not in _MODEL_FILES and not wrote(_is_exported, file):
            raise InputError(
                f"{folder} holds something other than a model ({file.name}). Export to a new "
                "folder, or add --force to write the model there all the same."
            )
    return output


def export_model(
    source: Location,
    place: Place,
    *,
    force: bool = False,
    inputs: Iterable[Place] = (),
    card: str | None = None,
) -> None:
    """Copy a model's files, with `card` as its README.md."""
    _check_present(source)
    files = {file.name: file.read_bytes() for file in files_of(source)}
    # A model of an earlier release names the folder of its encoder.
    description = json.loads(files[DESCRIPTION])
    description["config"] = without_paths(description["config"])
    files[DESCRIPTION] = json.dumps(description, ensure_ascii=False).encode()
    if card is not None:
        files[CARD] = seal(card, "<!-- {} -->")
    check_destination(place, force=force, inputs=inputs).write(files)


def _is_exported(file: Location) -> bool:
    if file.name not in _MODEL_FILES:
        return file.name == CARD and is_sealed(file)
    description = json.loads((file.parent / DESCRIPTION).read_bytes())
    if not {"format", "config", "weights_sha256"} <= description.keys():
        return False
    return (
        file.name == DESCRIPTION
        or hashlib.sha256(file.read_bytes()).hexdigest() == description["weights_sha256"]
    )


def _check_present(model: Location) -> None:
    """A finished run can have lost its model, as when someone has freed space by hand."""
    if not all(file.exists() for file in files_of(model)) and (run := _run_of(model)):
        raise InputError(
            f"The model of run {run.id} has been deleted from {model}. Restore it, or train the "
            "run again with --rerun."
        )


def _run_of(model: Location) -> RunFolder | None:
    """The finished run whose model this folder is."""
    in_run = re.search("/runs/[^/]+/model$", str(model)) and RunFolder(model.parent).done
    return RunFolder(model.parent) if in_run else None
