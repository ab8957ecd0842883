"""Everything that a data set is made from, in memory and independent of the files' format."""

import functools
import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from a3net.scoring import Lexicon
from pipeline.data.preprocess.shards import ShardInput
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
        return any(entry.id.startswith(SYNTHETIC_PREFIX) for entry in chain(*self.splits.values()))

    @property
    def characters(self) -> int:
        return sum(entry.characters for entry in chain(*self.splits.values()))

    def batches(self) -> Iterator[ShardInput]:
        """The shards' inputs. Where they are cut depends on the content alone."""
        for name, entries in self.splits.items():
            for number, chunk in enumerate(_chunks(entries)):
                yield ShardInput(f"{name}-{number:05}.arrow", name, b"".join(chunk))


def _chunks(entries: list[Entry]) -> Iterator[list[bytes]]:
    chunk: list[bytes] = []
    characters = 0
    for entry in entries:
        chunk.append(entry.line)
        characters += entry.characters
        if characters >= SHARD_CHARACTERS:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk
