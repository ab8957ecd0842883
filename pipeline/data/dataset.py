"""A preprocessed data set, opened for reading."""

import json
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from a3net.errors import InputError, suggest
from a3net.scoring import Lexicon
from a3net.text.segmentation import Segmentation
from pipeline.data import catalogue, vectors
from pipeline.data.manifest import Manifest, read_manifest, verified_file
from pipeline.data.schema import LEXICON, VOCABULARY, WORD_VECTORS
from pipeline.data.split import Split
from pipeline.storage import Location


@dataclass(frozen=True)
class Dataset:
    """A small handle that can be sent to a worker. Each method reads and verifies its files."""

    name: str
    id: str
    location: Location
    manifest: Manifest = field(repr=False, compare=False)
    # For each source file, by split ("all" if it had none; further training files are "train_2"
    # and so on): its path and its reader's log.
    sources: dict[str, dict[str, Any]] = field(repr=False, compare=False)

    @property
    def synthetic(self) -> bool:
        return self.manifest["synthetic"]

    @property
    def segmentation(self) -> Segmentation:
        return self.manifest.get("segmentation", "jieba")

    @property
    def splits(self) -> list[str]:
        return list(self.manifest["splits"])

    def split(self, name: str) -> Split:
        if name not in self.splits:
            advice = suggest(name, self.splits)
            raise InputError(f"The data set '{self.name}' has no split '{name}'. {advice}")
        return Split([self._table(file) for file in self.manifest["splits"][name]["shards"]])

    def lexicon(self) -> Lexicon:
        return Lexicon.from_json(self._json(LEXICON))

    def characters(self) -> dict[str, int]:
        """Counts over the training questions and passages, most frequent first."""
        return self._json(VOCABULARY)["characters"]

    def words(self) -> dict[str, int]:
        """Counts over the training questions and passages, most frequent first."""
        return self._json(VOCABULARY)["words"]

    def word_vectors(self) -> vectors.WordVectors | None:
        """The release's words and their vectors. Row 0 stands for unknown words."""
        if WORD_VECTORS not in self.manifest["files"]:
            return None
        return vectors.from_table(self._table(WORD_VECTORS))

    def _json(self, name: str) -> dict[str, Any]:
        return json.loads(verified_file(self.location, self.manifest, name).read_bytes())

    def _table(self, name: str) -> pa.Table:
        # The mapping outlives the file's handle.
        with pa.memory_map(str(verified_file(self.location, self.manifest, name))) as file:
            return pa.ipc.open_file(file).read_all()


def open_dataset(workspace: Location, name_or_id: str | None = None) -> Dataset:
    """The data set of that name or id, or the one most recently preprocessed."""
    return open_entry(workspace, catalogue.look_up(workspace, name_or_id))


def open_entry(workspace: Location, entry: dict[str, Any]) -> Dataset:
    folder = workspace / "data" / entry["id"]
    return Dataset(entry["name"], entry["id"], folder, read_manifest(folder), entry["sources"])
