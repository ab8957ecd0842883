"""Everything that a data set is made from, read into memory and free of the files' form."""

import functools
import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass

from a3net.scoring import Lexicon
from pipeline.data.preprocess.shards import Batch
from pipeline.data.preprocess.splitting import Entry
from pipeline.data.schema import FORMAT
from pipeline.data.vectors import WordVectors

# About a second's work: small enough to share out evenly, large enough to hide Ray's overhead.
SHARD_CHARACTERS = 500_000

# The ids of generated questions start so, which marks them wherever their files are copied.
SYNTHETIC_PREFIX = "SYNTHETIC_"


@dataclass(frozen=True)
class Content:
    splits: dict[str, list[Entry]]
    lexicon: Lexicon
    vectors: WordVectors | None

    @functools.cached_property
    def id(self) -> str:
        digest = hashlib.sha256(f"{FORMAT} {self.lexicon.fingerprint}\n".encode())
        for name, entries in self.splits.items():
            digest.update(f"{name}\n".encode())
            for entry in entries:
                digest.update(entry.line)
        if self.vectors:
            words, vectors = self.vectors
            digest.update(json.dumps(words).encode())
            digest.update(vectors.astype("<f4").tobytes())
        return digest.hexdigest()[:12]

    @property
    def synthetic(self) -> bool:
        return any(entry.id.startswith(SYNTHETIC_PREFIX) for entry in self._entries())

    @property
    def characters(self) -> int:
        return sum(entry.characters for entry in self._entries())

    @property
    def questions(self) -> int:
        return sum(map(len, self.splits.values()))

    def batches(self) -> Iterator[Batch]:
        """The shards' inputs. Where they are cut depends on the content alone."""
        for name, entries in self.splits.items():
            for number, run in enumerate(_runs(entries)):
                yield Batch(f"{name}-{number:05}.arrow", name, b"".join(run))

    def _entries(self) -> Iterator[Entry]:
        return (entry for entries in self.splits.values() for entry in entries)


def _runs(entries: list[Entry]) -> Iterator[list[bytes]]:
    run: list[bytes] = []
    characters = 0
    for entry in entries:
        run.append(entry.line)
        characters += entry.characters
        if characters >= SHARD_CHARACTERS:
            yield run
            run, characters = [], 0
    if run:
        yield run
