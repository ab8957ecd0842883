"""Fetch one file over HTTP, resumably, and verify its checksum."""

import hashlib
import os
import re
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from typing import Literal
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from rich.progress import DownloadColumn, Progress

from a3net.errors import InputError
from pipeline.console import messages, say
from pipeline.storage import Location, cache_folder

MIRROR = "A3NET_MIRROR"
LARGEST = 2 << 30  # bytes; WebQA's zip has 267 MB
_ATTEMPTS = 3  # in a row that get no further
# Seconds of silence. A firewall that drops packets must not keep the user waiting.
_FIRST_TIMEOUT, _RETRY_TIMEOUT = 5, 60


class _Interrupted(Exception):
    """The connection failed."""


@dataclass(frozen=True)
class Remote:
    url: str
    algorithm: Literal["md5", "sha256"]
    checksum: str
    notice: str  # what the file is, and under which licence
    advice: str  # what to do if it cannot be fetched

    def checksum_of(self, path: Path) -> str:
        digest = hashlib.new(self.algorithm, usedforsecurity=False)
        with path.open("rb") as file:
            return hashlib.file_digest(file, lambda: digest).hexdigest()


def mirrored(url: str) -> str:
    """The file of that name under the user's mirror, if there is one."""
    base = os.environ.get(MIRROR, "").strip()
    if base and not is_http(base):
        raise InputError(f"{MIRROR} takes an http(s) address, not '{base}'.")
    return f"{base.rstrip('/')}/{url.rpartition('/')[2]}" if base else url


def is_http(url: str) -> bool:
    return bool(re.match(r"https?://[^/]", url))


def download_folder(workspace: Location) -> Path:
    """Where files are fetched to: the workspace, or this machine's cache if that is on S3."""
    return (workspace / "downloads").local or cache_folder()


def fetch(remote: Remote, path: Path) -> None:
    """Make `path` a verified copy of the file, unless it is one already."""
    partial = path.with_suffix(".part")
    with Location(path).lock_or_wait(f"Another command is downloading {path.name}."):
        try:
            if path.exists() and remote.checksum_of(path) == remote.checksum:
                return
            say(f"Downloading {remote.notice}, from {remote.url}")
            partial.touch()
            _fetch_with_retries(remote, partial)
            if (found := remote.checksum_of(partial)) != remote.checksum:
                partial.unlink()
                raise InputError(
                    f"What {remote.url} sent has the {remote.algorithm.upper()} {found}, not "
                    f"{remote.checksum}, and has been discarded. {remote.advice}"
                )
            partial.replace(path)
        except OSError as error:
            raise InputError(
                f"Cannot store {path}: {error.strerror or error}. Check the free space and the "
                "permissions, then run the command again: it resumes."
            ) from error


def _fetch_with_retries(remote: Remote, partial: Path) -> None:
    """Only a server that has answered once is tried again."""
    answered, failures, furthest = False, 0, 0
    while True:
        try:
            timeout = _RETRY_TIMEOUT if answered else _FIRST_TIMEOUT
            if response := _request(remote.url, partial.stat().st_size, timeout):
                answered = True
                _receive(response, partial)
            return
        except _Interrupted as error:
            size = partial.stat().st_size
            failures, furthest = (0, size) if size > furthest else (failures + 1, furthest)
            if not answered or failures == _ATTEMPTS:
                resume = f"Run the command again to resume from {size:,} bytes. " if size else ""
                raise InputError(
                    f"Cannot fetch {remote.url}: {error}. {resume}{remote.advice}"
                ) from error


def _request(url: str, start: int, timeout: float) -> HTTPResponse | None:
    """The file from byte `start`, or None if it ends there."""
    try:
        headers = {"Range": f"bytes={start}-"} if start else {}
        return urlopen(Request(url, headers=headers), timeout=timeout)
    except HTTPError as error:
        if error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return None
        raise _Interrupted(error) from error
    except (OSError, HTTPException, ValueError) as error:
        raise _Interrupted(getattr(error, "reason", error)) from error


def _receive(response: HTTPResponse, partial: Path) -> None:
    # A server may ignore the range, and send the whole file.
    have = partial.stat().st_size if response.status == HTTPStatus.PARTIAL_CONTENT else 0
    total = None if response.length is None else have + response.length
    columns = (*Progress.get_default_columns(), DownloadColumn())
    progress = Progress(*columns, console=messages, disable=not messages.is_terminal)
    with response, progress, partial.open("ab" if have else "wb") as file:
        task = progress.add_task("Downloading", total=total, completed=have)
        while max(have, total or 0) <= LARGEST:
            try:
                piece = response.read1(1 << 20)
            except (OSError, HTTPException) as error:
                raise _Interrupted(error) from error
            if not piece:
                if total is not None and have < total:
                    raise _Interrupted("the connection closed early")
                return
            have += file.write(piece)
            progress.update(task, completed=have)
    partial.unlink()
    raise InputError(f"{response.url} is over {LARGEST >> 30} GiB, so it is the wrong file.")
