"""Write a data set's folder: shards, vocabulary, lexicon, word vectors and, last, the manifest."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable
from typing import Any

from pipeline.data import vectors
from pipeline.data.manifest import write_manifest
from pipeline.data.preprocess.content import Content
from pipeline.data.preprocess.shards import Shard
from pipeline.data.preprocess.splitting import find_overlaps
from pipeline.data.schema import FORMAT, LATEST_FORMAT, LEXICON, VOCABULARY, WORD_VECTORS, to_ipc
from pipeline.data.words import vocabulary_of
from pipeline.storage import Location


def store(folder: Location, content: Content, shards: Iterable[Shard]) -> None:
    """Write the shards as they come. Their order does not affect the result."""
    files: dict[str, dict[str, Any]] = {}

    def write(name: str, data: bytes) -> None:
        (folder / name).write_bytes(data)
        files[name] = {"bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}

    write(LEXICON, _compact(content.lexicon.to_json()))
    if content.vectors:
        write(WORD_VECTORS, to_ipc(vectors.to_table(*content.vectors)))

    names: dict[str, list[str]] = {split: [] for split in content.splits}
    counts: dict[str, Counter[str]] = {split: Counter() for split in content.splits}
    words: Counter[str] = Counter()
    header: dict[str, Any] = {"format": FORMAT}
    if content.segmentation != "jieba":
        header = {"format": LATEST_FORMAT, "segmentation": content.segmentation}
    metadata = {key: str(value) for key, value in header.items()}
    for shard in shards:
        write(shard.file, to_ipc(shard.rows.replace_schema_metadata(metadata)))
        names[shard.split].append(shard.file)
        counts[shard.split].update(shard.counts)
        words.update(shard.words)

    vocabulary = vocabulary_of(words)
    write(VOCABULARY, _compact({"format": FORMAT, **vocabulary}))
    manifest = {
        **header,
        "id": content.id,
        "synthetic": content.synthetic,
        "official_lexicon": content.lexicon.official,
        "word_vectors": len(content.vectors[0]) if content.vectors else 0,
        "vocabulary": {unit: len(counted) for unit, counted in vocabulary.items()},
        "splits": {
            split: {"counts": dict(sorted(counts[split].items())), "shards": sorted(names[split])}
            for split in content.splits
        },
        "overlaps": find_overlaps(content.splits),
        "files": dict(sorted(files.items())),
    }
    write_manifest(folder, manifest)


def _compact(content: object) -> bytes:
    return json.dumps(content, ensure_ascii=False, separators=(",", ":")).encode()
