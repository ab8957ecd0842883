"""Make the shards with Ray Data.

Input and output travel through Ray's object store, so workers need neither the source files nor
the workspace. Import this module inside `ray_session`.
"""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any, cast

import pyarrow as pa
import ray
import ray.data

from pipeline.data.preprocess.shards import Shard, ShardInput, build_shard

_RESULT = pa.schema(
    {
        "file": pa.string(),
        "split": pa.string(),
        "content": pa.large_binary(),
        "counts": pa.map_(pa.string(), pa.int64()),
        "words": pa.map_(pa.string(), pa.int64()),
    }
)


def build_shards(batches: Iterable[ShardInput]) -> Iterator[Shard]:
    """The shard of each batch, in the order in which they finish."""
    blocks: list[Any] = [ray.put(pa.Table.from_pylist([asdict(batch)])) for batch in batches]
    results = ray.data.from_arrow_refs(blocks).map_batches(
        _build_block, batch_size=None, batch_format="pyarrow"
    )
    for block in results.iter_batches(batch_size=None, batch_format="pyarrow"):
        for row in cast(pa.Table, block).to_pylist():
            yield Shard(**row | {"counts": dict(row["counts"]), "words": dict(row["words"])})


def _build_block(block: pa.Table) -> pa.Table:
    shards = [vars(build_shard(ShardInput(**row))) for row in block.to_pylist()]
    return pa.Table.from_pylist(shards, _RESULT)
