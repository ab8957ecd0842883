"""The model and the documents of `answer` and `serve`. It works in the slim install."""

import importlib.util
import os
import re
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rich.progress import MofNCompleteColumn, Progress

from a3net import Answer, Documents, Passage, Reader
from a3net.config import DESCRIPTION
from a3net.documents.collection import SkippedDocument
from a3net.errors import needs_full_install
from a3net.model_io import reading_model_from_files
from a3net.models.hub import is_hub_name
from a3net.models.pretrained_files import is_published
from a3net.text.encoding import codec_name
from pipeline.console import messages, say, warn

_SECONDS_BETWEEN_LINES = 5


def open_reader(name: str, workspace: str) -> Reader:
    """`name` is anything that a command takes as MODEL. Only runs and S3 need the full install."""
    folder = Path(name).expanduser()
    for own in folder / "model", folder:  # a run's folder holds its model's
        if os.path.isfile(own / DESCRIPTION):
            return Reader.load(own)
    if is_hub_name(name) or is_published(folder):
        return Reader.load(name)
    if not importlib.util.find_spec("pyarrow"):
        if re.fullmatch("[0-9a-f]+|s3://.*", name) and not folder.exists():
            raise needs_full_install(f"'{name}' is no folder here, and a run's id or S3", "pyarrow")
        return Reader.load(name)

    from pipeline.experiment.model_folders import files_of, find_model, open_model
    from pipeline.storage import Location

    found = find_model(Location(workspace), name)
    if not all(file.exists() for file in files_of(found)):
        return Reader(open_model(found))
    return Reader(reading_model_from_files(lambda file: (found / file).read_bytes(), str(found)))


def load_documents(
    paths: Sequence[Path],
    encoding: str | None = None,
    index: Path | None = None,
    synonyms: Path | None = None,
) -> Documents:
    codec = None if encoding is None else codec_name(encoding)
    return _reported(lambda progress: Documents.load(paths, codec, index, progress, synonyms))


def refresh_documents(documents: Documents) -> Documents:
    """With the files that have changed read again."""
    return _reported(documents.refreshed) if documents.is_stale() else documents


def _reported(read: Callable[[Callable[[int, int], None]], Documents]) -> Documents:
    """With progress, as a bar on a terminal and as a line now and then elsewhere."""
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    bar = Progress(*columns, console=messages, transient=True, disable=not messages.is_terminal)
    task, last_line = bar.add_task("Reading documents", total=None), time.monotonic()

    def progress(done: int, total: int) -> None:
        nonlocal last_line
        bar.update(task, completed=done, total=total)
        if bar.disable and time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            say(f"Read {done:,} of {total:,} files.")

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", SkippedDocument)
        try:
            with bar:
                return read(progress)
        finally:
            for warning in caught:
                if warning.category is SkippedDocument:
                    warn(str(warning.message))


def answers_json(answers: Sequence[Answer], related: Sequence[Passage]) -> dict[str, Any]:
    """What `answer --json` prints and `serve` replies."""
    return {"answers": list(map(asdict, answers)), "related": list(map(asdict, related))}
