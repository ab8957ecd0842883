"""Finds the model that a command names, and exports a run's."""

import hashlib
import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from a3net.config import DESCRIPTION, WEIGHTS, without_paths
from a3net.errors import InputError
from a3net.models import hub, pretrained_files
from a3net.nn.devices import find_device
from pipeline.experiment.runs import RunFolder, all_runs, find_run
from pipeline.experiment.studies import matching, studies_and_searches
from pipeline.outputs import OutputFolder, Place, is_sealed, seal, wrote
from pipeline.storage import Location

if TYPE_CHECKING:
    from a3net.models.base import Model

CARD = "README.md"
_MODEL_FILES = WEIGHTS, DESCRIPTION  # in the order in which to write them


def find_model(workspace: Location, name: str | os.PathLike[str]) -> Location:
    """`name` is a model folder, a run's folder, a run's id or the start of it, or a hub name."""
    if hub.is_hub_name(name):
        return Location(hub.model_folder(name))
    place, name = Location(name), os.fspath(name)
    if not place.exists():
        if not any(run.id.startswith(name) for run in all_runs(workspace) if name):
            raise InputError(
                f"'{name}' is neither a model folder nor a run in {workspace}. "
                f"`a3net-pipeline runs` lists the runs. {hub.hub_hint(name)}"
            )
        return find_run(workspace, name).model
    inner = place / "model"
    return inner if (inner / DESCRIPTION).exists() or _run_of(inner) else place


def names_a_study(workspace: Location, name: str) -> bool:
    """Where a command takes a model or a study. A model's folder comes first, then a name."""
    if name.startswith(hub.SCHEME):
        return False
    place = Location(name)
    if any((each / DESCRIPTION).exists() for each in (place, place / "model")) or published(place):
        return False
    studies = matching(name, studies_and_searches(workspace))
    if any(study.name == name for study in studies):
        return True
    return bool(studies) and not any(run.id.startswith(name) for run in all_runs(workspace))


def open_model(folder: Location, device: str = "cpu") -> "Model":
    # Here, so that the driver of `train` never loads torch.
    from a3net.model_io import load_model, model_from_files

    place = find_device(device)
    if path := published(folder):
        return load_model(path).to(place)
    _check_present(folder)
    return model_from_files(lambda name: (folder / name).read_bytes(), str(folder)).to(place)


def published(model: Location) -> Path | None:
    """The folder's path, if `transformers` saved it."""
    return model.local if model.local and pretrained_files.is_published(model.local) else None


def files_of(model: Location) -> list[Location]:
    """A model's files, as the `inputs` of an output."""
    if path := published(model):
        return list(map(Location, pretrained_files.read_files(path)))
    return [model / name for name in _MODEL_FILES]


def own_files(model: Location) -> dict[str, bytes]:
    """A model's files in this project's format."""
    if published(model):
        from a3net.model_io import model_files

        return model_files(open_model(model))
    _check_present(model)
    return {name: (model / name).read_bytes() for name in _MODEL_FILES}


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
    files = own_files(source)
    # A stored model may name the folder of its encoder, which must not leave this machine.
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
