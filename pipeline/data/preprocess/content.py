"""Everything that a data set is made from, in memory and independent of the files' format."""

import functools
import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import pyarrow as pa

from a3net.scoring import Lexicon
from a3net.text.segmentation import Segmentation
from a3net.text.unicode_words import is_all_chinese
from pipeline.data.preprocess.splitting import Entry
from pipeline.data.schema import FORMAT
from pipeline.data.vectors import WordVectors

# About a second's work: small enough to share out evenly, large enough to hide Ray's overhead.
SHARD_CHARACTERS = 500_000
_SAMPLE = 2000  # questions that tell the language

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
        if self.segmentation != "jieba":  # Chinese data keeps the ids that it has always had
            digest.update(f"{self.segmentation}\n".encode())
        for name, entries in self.splits.items():
            digest.update(f"{name}\n".encode())
            for entry in entries:
                digest.update(entry.line)
        if self.vectors:
            words, vectors = self.vectors
            digest.update(json.dumps(words).encode())
            digest.update(vectors.astype("<f4").tobytes())
        return digest.hexdigest()[:12]

    @functools.cached_property
    def segmentation(self) -> Segmentation:
        """Words that a file gives are never cut again, so they have no say."""
        entries = list(chain(*self.splits.values()))
        rows = (entry.row.to_pylist()[0] for entry in entries[:: 1 + len(entries) // _SAMPLE])
        texts = (" ".join(t["text"] or "" for t in (row, *row["passages"])) for row in rows)
        return "jieba" if is_all_chinese(texts) else "unicode"

    @property
    def synthetic(self) -> bool:
        return any(entry.id.startswith(SYNTHETIC_PREFIX) for entry in chain(*self.splits.values()))

    @property
    def characters(self) -> int:
        return sum(entry.characters for entry in chain(*self.splits.values()))

    @property
    def shards(self) -> int:
        return sum(1 for entries in self.splits.values() for _ in _chunks(entries))

    def batches(self) -> Iterator[pa.Table]:
        """For each shard, its questions with their `split`, `file` and `segmentation`."""
        for name, entries in self.splits.items():
            for number, chunk in enumerate(_chunks(entries)):
                table = pa.Table.from_batches([entry.row for entry in chunk]).combine_chunks()
                shard = {"split": name, "file": f"{name}-{number:05}.arrow"}
                for column, value in (shard | {"segmentation": self.segmentation}).items():
                    table = table.append_column(column, pa.repeat(value, len(table)))
                yield table


def _chunks(entries: list[Entry]) -> Iterator[list[Entry]]:
    """Where a split is cut into shards depends on its content alone."""
    chunk: list[Entry] = []
    characters = 0
    for entry in entries:
        chunk.append(entry)
        characters += entry.characters
        if characters >= SHARD_CHARACTERS:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk
