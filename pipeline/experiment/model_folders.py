"""Finds the model that a command names, and exports a run's."""

import shutil
import uuid
from pathlib import Path
from typing import TYPE_CHECKING

from a3net.config import DESCRIPTION, WEIGHTS
from a3net.errors import InputError
from a3net.nn.devices import find_device
from pipeline.experiment.runs import find_run
from pipeline.storage import Location

if TYPE_CHECKING:
    from a3net.models.base import Model


def find_model(workspace: Location, name: str) -> Location:
    """`name` is a model folder, a run's folder, or a run's id or the start of it."""
    place = Location(name)
    if not place.exists():
        return find_run(workspace, name).model
    return place / "model" if (place / "model" / DESCRIPTION).exists() else place


def open_model(folder: Location, device: str = "cpu") -> "Model":
    # Here, so that the driver of `train` never loads torch.
    from a3net.model_io import model_from_files

    place = find_device(device)
    return model_from_files(lambda name: (folder / name).read_bytes(), str(folder)).to(place)


def check_destination(folder: Location) -> None:
    """An export may replace an earlier export, and nothing else."""
    is_file = folder.local is not None and folder.local.is_file()
    if is_file or {child.name for child in folder.children()} - {DESCRIPTION, WEIGHTS}:
        raise InputError(f"{folder} holds something other than a model. Export to a new folder.")


def export_model(source: Location, folder: Location) -> None:
    check_destination(folder)
    files = {name: (source / name).read_bytes() for name in (WEIGHTS, DESCRIPTION)}
    if folder.local is None:
        for name, content in files.items():
            (folder / name).write_bytes(content)
        return
    # Both files are written before either is replaced, so a full disk spares an earlier export.
    staging = Path(folder.local, f".{uuid.uuid4().hex}")
    try:
        for name, content in files.items():
            Location(staging / name).write_bytes(content)
        for name in files:
            (staging / name).replace(folder.local / name)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
