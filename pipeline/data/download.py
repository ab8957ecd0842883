"""The `download` stage: fetch WebQA's release, check it, and unpack it in the workspace."""

import hashlib
import re
import stat
import zipfile
import zlib
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from rich.progress import DownloadColumn, Progress

from a3net.errors import InputError
from pipeline.console import messages, say
from pipeline.storage import Location, cache_folder

URL = "http://paddlepaddle.bj.bcebos.com/dataset/webqa/WebQA.v1.0.zip"
MD5 = "b129df2a4eb547d8b398721dd7ed6cc6"

FORMAT = 1
LARGEST = 2 << 30  # bytes, packed or unpacked; the release's zip has 267 MB
_ATTEMPTS = 3  # in a row that get no further
_TIMEOUT = 60


class _Interrupted(Exception):
    """The connection failed, and another try may get further."""


def download(workspace: Location, url: str = URL, md5: str = MD5) -> Location:
    """Fetch the zip unless it is there already. Returns where the data now is."""
    md5 = md5.lower()
    if not re.fullmatch("[0-9a-f]{32}", md5):
        raise InputError(f"--md5 takes 32 hexadecimal digits, not '{md5}'.")
    if not re.match(r"https?://[^/]", url):
        raise InputError(
            f"--url takes an http(s) address, not '{url}'. Give a zip that you already have "
            "straight to `preprocess`."
        )
    downloads = workspace / "downloads"
    name = f"webqa-{md5[:8]}"
    archive = (downloads.local or cache_folder()) / f"{name}.zip"
    with Location(archive).lock():
        try:
            if not archive.exists() or _md5(archive) != md5:
                _fetch_checked(url, md5, archive)
            if downloads.local:
                place = downloads / name
                _unpack(archive, place)
            else:  # `preprocess` reads the zip itself, which spares many requests
                place = downloads / archive.name
                place.write_bytes(archive.read_bytes())
        except OSError as error:
            raise InputError(
                f"Cannot store {archive}: {error.strerror or error}. Check the free space and the "
                "permissions, then run `download` again: it goes on where it stopped."
            ) from error
        (downloads / "latest.json").write_json({"format": FORMAT, "name": place.name, "md5": md5})
    return place


def downloaded(workspace: Location) -> Path:
    """What `download` fetched, on this machine."""
    record = workspace / "downloads" / "latest.json"
    if record.exists():
        place = workspace / "downloads" / str(record.read_json(FORMAT).get("name"))
        if place.exists():
            return place.cached()
    raise InputError(
        f"There is no SOURCE, and nothing has been downloaded into {workspace}. Give a folder, zip "
        "or file, run `a3net-pipeline download` first, or try --sample."
    )


def _md5(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def _fetch_checked(url: str, md5: str, archive: Path) -> None:
    partial = archive.with_suffix(".part")
    partial.touch()
    say(f"Fetching {url}")
    failures = furthest = 0
    while True:
        try:
            _fetch_rest(url, partial)
            break
        except _Interrupted as error:
            size = partial.stat().st_size
            failures, furthest = (0, size) if size > furthest else (failures + 1, furthest)
            if failures == _ATTEMPTS:
                raise InputError(
                    f"Cannot fetch {url}: {error}. Run `download` again to go on from "
                    f"{size:,} bytes, give a mirror with --url, or fetch the zip some other way "
                    "and give it to `preprocess`."
                ) from error
    if (found := _md5(partial)) != md5:
        partial.unlink()
        raise InputError(
            f"What {url} sent has the MD5 {found}, not {md5}, and has been discarded. "
            "Run `download` again, or give a mirror with --url."
        )
    partial.replace(archive)


def _fetch_rest(url: str, partial: Path) -> None:
    have = partial.stat().st_size
    try:
        headers = {"Range": f"bytes={have}-"} if have else {}
        response = urlopen(Request(url, headers=headers), timeout=_TIMEOUT)
    except (OSError, HTTPException, ValueError) as error:
        if (
            isinstance(error, HTTPError)
            and error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE
        ):
            return  # it has all arrived, or the checksum will say otherwise
        raise _Interrupted(error) from error
    if response.status != HTTPStatus.PARTIAL_CONTENT:
        have = 0  # the server starts again from the top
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
    raise InputError(f"{url} is over {LARGEST >> 30} GiB, so it is not WebQA. Check --url.")


def _unpack(archive: Path, folder: Location) -> None:
    """Write the files afresh, which also repairs them. Nothing is written if one is unsafe."""
    try:
        with zipfile.ZipFile(archive) as packed:
            members = [member for member in packed.infolist() if not member.is_dir()]
            if sum(member.file_size for member in members) > LARGEST:
                raise zipfile.BadZipFile(f"it holds over {LARGEST >> 30} GiB")
            for member in members:
                parts = re.split(r"[/\\]", member.filename)
                if "" in parts or ".." in parts or stat.S_ISLNK(member.external_attr >> 16):
                    raise zipfile.BadZipFile(f"{member.filename!r} points outside its folder")
            for member in members:
                (folder / member.filename).write_bytes(packed.read(member))
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"Cannot unpack {archive}: {error}. Check --url and --md5.") from error
