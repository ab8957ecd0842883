"""Openly licensed Chinese data sets, pinned by commit and checksum."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from a3net.errors import InputError
from pipeline.data.fetch import MIRROR, Remote, download_folder, fetch, mirrored
from pipeline.ingest import DataFile
from pipeline.storage import Location


@dataclass(frozen=True)
class OpenSet:
    name: str
    makers: str
    licence: str
    repository: str  # on GitHub
    commit: str
    folder: str = ""
    traditional: bool = False  # written in traditional characters

    @property
    def homepage(self) -> str:
        return f"https://github.com/{self.repository}"


@dataclass(frozen=True)
class OpenFile:
    name: str
    use: Literal["train", "validation", "test"]
    dataset: OpenSet
    sha256: str  # of the plain file

    @property
    def url(self) -> str:
        at = self.dataset
        return (
            f"https://raw.githubusercontent.com/{at.repository}/{at.commit}/{at.folder}{self.name}"
        )


CMRC = OpenSet(
    "CMRC 2018",
    "Cui et al.",
    "CC BY-SA 4.0",
    "ymcui/cmrc2018",
    "c0eb1b6ba219847457e6af3180da722bbeb656af",
    "squad-style-data/",
)
DRCD = OpenSet(
    "DRCD",
    "Shao et al.",
    "CC BY-SA 3.0",
    "DRCKnowledgeTeam/DRCD",
    "b944790de5af02c5fbb7cd9cb1473d27d169eebf",
    traditional=True,
)
XQUAD = OpenSet(
    "XQuAD",
    "Artetxe et al.",
    "CC BY-SA 4.0",
    "google-deepmind/xquad",
    "7d30520c717524000f0d9d2f9c10a069acd9d285",
)

# DRCD's and XQuAD's evaluation files are trained on, so a model must never be scored on them.
# fmt: off
OPEN_FILES = (
    OpenFile("cmrc2018_train.json", "train", CMRC,
             "5497aa2f81908e31d6b0e27d99b1f90ab63a8f58fa92fffe5d17cf62eba0c212"),
    OpenFile("DRCD_dev.json", "train", DRCD,
             "e236df03861ba241bd7b29628cd48b3b8e339c60137e041a4358b5320ed61928"),
    OpenFile("DRCD_test.json", "train", DRCD,
             "d9de0b4d247a8391ac8daee6c02c2c8272b75562a1e2377b50ae04ecc09a7438"),
    OpenFile("xquad.zh.json", "train", XQUAD,
             "691d0b3359bc6b8faa8de931dfdfe21d50a65861ae348e32a0d1a0190b0c8835"),
    OpenFile("cmrc2018_trial.json", "validation", CMRC,
             "f3fae95b57da8e03afb2b57467dd221417060ef4d82db13bf22fc88589f3a6f3"),
    OpenFile("cmrc2018_dev.json", "test", CMRC,
             "e9ff74231f05c230c6fa88b84441ee334d97234cbb610991cd94b82db00c7f1f"),
)
# fmt: on

_ADVICE = (
    f"Set {MIRROR} to the URL of a folder that holds the open data sets, or fetch them some other "
    "way and give their folder with --open."
)


def local_open_files(workspace: Location, folder: Path | None = None) -> dict[OpenFile, Path]:
    """A verified copy of each file on this machine: found under `folder`, or else downloaded."""
    if folder:
        return _find_all(folder.expanduser().absolute())
    paths = {file: download_folder(workspace) / "open" / file.name for file in OPEN_FILES}
    for file, path in paths.items():
        notice = f"{file.dataset.name} ({file.dataset.makers}, {file.dataset.licence})"
        fetch(Remote(mirrored(file.url), "sha256", file.sha256, notice, _ADVICE), path)
    return paths


def _find_all(folder: Path) -> dict[OpenFile, Path]:
    if not folder.is_dir():
        raise InputError(f"--open takes a folder, and {folder} is not one.")
    paths, problems = {}, []
    for file in OPEN_FILES:
        copies = sorted([*folder.rglob(file.name), *folder.rglob(f"{file.name}.gz")])
        if intact := next((copy for copy in copies if _sha256(copy) == file.sha256), None):
            paths[file] = intact
        else:
            problem = f"{copies[0]} has the wrong SHA-256" if copies else f"{file.name} is missing"
            problems.append(f"\n  {problem}. It comes from {file.url}")
    if problems:
        raise InputError(
            f"--open needs all {len(OPEN_FILES)} files, plain or gzipped, in {folder} or its "
            f"subfolders. Without --open they are downloaded.{''.join(problems)}"
        )
    return paths


def _sha256(path: Path) -> str:
    with DataFile(path).open() as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
