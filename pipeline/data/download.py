"""The `download` stage: fetch WebQA's release, check it, and unpack it in the workspace."""

import os
import re
import stat
import zipfile
import zlib
from pathlib import Path

from a3net.errors import InputError
from pipeline.data.fetch import LARGEST, MIRROR, Remote, download_folder, fetch, is_http, mirrored
from pipeline.storage import Location

URL = "http://paddlepaddle.bj.bcebos.com/dataset/webqa/WebQA.v1.0.zip"
MD5 = "b129df2a4eb547d8b398721dd7ed6cc6"
MD5_VARIABLE = "A3NET_WEBQA_MD5"

FORMAT = 1
_ADVICE = f"""Instead, you can:
  try synthetic data   a3net-pipeline preprocess --sample
  give your own files  a3net-pipeline preprocess --train FILE --validation FILE --test FILE
  give WebQA's zip     a3net-pipeline preprocess WebQA.v1.0.zip
  use a mirror         set {MIRROR} to the URL of a folder with WebQA.v1.0.zip,
                       and {MD5_VARIABLE} to its checksum if it is not the release's zip"""


def webqa_zip(url: str | None = None, md5: str | None = None) -> Remote:
    """The zip that the arguments name, else the environment, else the release."""
    origin = "--md5" if md5 else MD5_VARIABLE
    md5 = (md5 or os.environ.get(MD5_VARIABLE) or MD5).strip().lower()
    if not re.fullmatch("[0-9a-f]{32}", md5):
        raise InputError(f"{origin} takes 32 hexadecimal digits, not '{md5}'.")
    if url and not is_http(url):
        raise InputError(
            f"--url takes an http(s) address, not '{url}'. Give a zip that you already have "
            "straight to `preprocess`."
        )
    notice = "WebQA (267 MB; Baidu licenses it for research only)"
    return Remote(url or mirrored(URL), "md5", md5, notice, _ADVICE)


def download(workspace: Location, url: str | None = None, md5: str | None = None) -> Location:
    """Fetch the zip unless it is there already. Returns where the data now is."""
    remote, downloads = webqa_zip(url, md5), workspace / "downloads"
    archive = download_folder(workspace) / f"webqa-{remote.checksum[:8]}.zip"
    fetch(remote, archive)
    if downloads.local:
        place = downloads / archive.stem
        with place.lock():
            _unpack(archive, place)
    else:  # `preprocess` reads the zip itself, which saves many requests
        place = downloads / archive.name
        place.write_bytes(archive.read_bytes())
    record = {"format": FORMAT, "name": place.name, "md5": remote.checksum}
    (downloads / "latest.json").write_json(record)
    return place


def local_webqa(workspace: Location) -> Path:
    """The workspace's WebQA as a path on this machine, downloaded first if there is none."""
    record = workspace / "downloads" / "latest.json"
    if record.exists():
        place = workspace / "downloads" / str(record.read_json(FORMAT).get("name"))
        if place.exists():
            return place.cached()
    return download(workspace).cached()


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
        raise InputError(f"Cannot unpack {archive}: {error}. Check its address and MD5.") from error
