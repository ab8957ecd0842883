"""Find the data files of a folder or zip, and tell from their names which split each one is."""

import re
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from pipeline.readers.files import DataFile

_SPLITS = {"train": "train", "training": "train", "validation": "validation", "test": "test"}


@dataclass(frozen=True)
class Source:
    """`splits` has keys among train, validation, test, validation_ir and test_ir, or just "all"."""

    splits: dict[str, DataFile]
    # The files of `evaluation/` and `embedding/` beside the data, by file name; empty if absent.
    evaluation: dict[str, DataFile] = field(default_factory=dict)
    embedding: dict[str, DataFile] = field(default_factory=dict)
    # Files that look like data and belong to no split. Tell the user about them.
    unused: tuple[DataFile, ...] = ()

    @contextmanager
    def evaluation_folder(self) -> Iterator[Path | None]:
        """`evaluation/` as a folder on disk for as long as the block lasts, or None."""
        with tempfile.TemporaryDirectory() as folder:
            for name, file in self.evaluation.items():
                with file.open() as stream:
                    Path(folder, name).write_bytes(stream.read())
            yield Path(folder) if self.evaluation else None


def find_source(path: Path) -> Source:
    path = Path(path).resolve()
    if path.is_dir():
        root = path.parent if (path.parent / "evaluation").is_dir() else path
        files = [DataFile(file) for file in sorted(root.rglob("*")) if file.is_file()]
    elif zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            files = [DataFile(path, name) for name in archive.namelist() if name[-1] != "/"]
    else:
        return Source({"all": DataFile(path)})
    source = Source({})
    for file in files:
        words = re.findall("[a-z]+", file.name.lower())
        folder = Path(str(file)).parent.name
        if folder in ("evaluation", "embedding"):
            getattr(source, folder)[file.name] = file
        elif "json" in words and (named := [_SPLITS[w] for w in words if w in _SPLITS]):
            source.splits[named[0] + "_ir" * ("ir" in words)] = file
    return source
