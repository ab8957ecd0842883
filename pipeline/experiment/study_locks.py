"""Keeps `clean` from a study that a command is working on. Several commands may share one.

On S3 it binds this machine's processes only.
"""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager

from pipeline.storage import Busy, Location


@contextmanager
def using_study(workspace: Location, id: str) -> Iterator[None]:
    """Waits for a removal that is under way."""
    with _locked(workspace, id, fcntl.LOCK_SH):
        yield


@contextmanager
def removing_study(workspace: Location, id: str, name: str) -> Iterator[None]:
    try:
        with _locked(workspace, id, fcntl.LOCK_EX | fcntl.LOCK_NB):
            yield
    except BlockingIOError:
        raise Busy(f"Another command is using the study {name}. Nothing was removed.") from None


@contextmanager
def _locked(workspace: Location, id: str, how: int) -> Iterator[None]:
    file = (workspace / "studies" / id).lock_file
    with (workspace / "studies").lock():  # which says why, if the workspace cannot be written
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    with file.open("ab") as held:
        fcntl.flock(held, how)
        yield
