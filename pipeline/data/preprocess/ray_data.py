"""Make the shards with Ray Data: a block of typed questions in, a shard's typed rows out.

Input and output travel through Ray's object store, so workers need neither the source files nor
the workspace. Import this module inside `ray_session`.
"""

from collections.abc import Iterable, Iterator
from typing import Any, cast

import pyarrow as pa
import ray
import ray.data

from pipeline.data.preprocess.shards import Shard, build_shard
from pipeline.data.schema import SHARD

_COUNTER = pa.map_(pa.string(), pa.int64())


def build_shards(batches: Iterable[pa.Table]) -> Iterator[Shard]:
    """The shard of each batch, in the order in which they finish."""
    blocks: list[Any] = [ray.put(batch) for batch in batches]
    results = ray.data.from_arrow_refs(blocks).map_batches(
        segment_questions, batch_size=None, batch_format="pyarrow"
    )
    for block in results.iter_batches(batch_size=None, batch_format="pyarrow"):
        for row in cast(pa.Table, block).to_struct_array():
            yield Shard(
                row["file"].as_py(),
                row["split"].as_py(),
                pa.Table.from_struct_array(row["rows"].values).replace_schema_metadata(
                    SHARD.metadata
                ),
                dict(row["counts"].as_py()),
                dict(row["words"].as_py()),
            )


def segment_questions(batch: pa.Table) -> pa.Table:
    """One row for the whole shard, so that Ray never splits it or parts it from its counts."""
    shard = build_shard(batch)
    (rows,) = shard.rows.to_struct_array().chunks
    return pa.table(
        {
            "file": [shard.file],
            "split": [shard.split],
            "rows": pa.ListArray.from_arrays([0, len(rows)], rows),
            "counts": pa.array([shard.counts], _COUNTER),
            "words": pa.array([shard.words], _COUNTER),
        }
    )
