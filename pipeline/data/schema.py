"""What a stored data set consists of: its files, and the columns of a shard."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

# Part of every data set's id. Raise it when the same input would give shards that mean otherwise.
FORMAT = 1
# Format 2 adds `segmentation` to the manifest and the shards. Chinese data needs only format 1.
LATEST_FORMAT = 2

MANIFEST = "manifest.json"
LEXICON = "lexicon.json"  # the scorer's word lists
VOCABULARY = "vocabulary.json"  # the training split's `words` and `characters`, with their counts
WORD_VECTORS = "word_vectors.arrow"  # `word` and `vector`; row 0 stands for unknown words

SPLITS = ("train", "validation", "test", "validation_ir", "test_ir")
KINDS = ("positive", "hit_negative", "negative", "unlabelled")


def training_key(number: int) -> str:
    """The key of a data set's first, second... training file among its sources."""
    return "train" if number == 1 else f"train_{number}"


def split_of(key: str) -> str:
    """The split that the source file of this key goes to, before questions are held out."""
    return "train" if key == "all" or key.startswith("train_") else key


def _text_fields(name: str) -> list[pa.Field]:
    return [
        pa.field(name, pa.string()),  # as given, or the given words joined
        # Each word's offsets in code points, the end exclusive, and its index into `TAGS`.
        pa.field(f"{name}_starts", pa.list_(pa.int32())),
        pa.field(f"{name}_ends", pa.list_(pa.int32())),
        pa.field(f"{name}_tags", pa.list_(pa.uint8())),
    ]


# A row is a question-passage pair. A question's rows are adjacent, in one shard, in source order.
SHARD = pa.schema(
    [
        pa.field("question_id", pa.string()),
        pa.field("passage_id", pa.string()),
        pa.field("passage_number", pa.int32()),  # 0 opens a new question
        pa.field("kind", pa.string()),  # one of KINDS
        pa.field("answers", pa.list_(pa.string())),  # for the scorer
        *_text_fields("question"),
        *_text_fields("passage"),
        pa.field("passage_length", pa.int32()),  # in characters
        pa.field("answer_spans", pa.list_(pa.int32())),  # start, end, start, end...; may overlap
        # Rows of `pack_bits`, a bit for each passage word. The source's "is in the question", or
        # nothing; and "is in another passage": the source's row for each other passage, or else
        # one row for them all, or nothing for a lone passage.
        pa.field("in_question", pa.binary()),
        pa.field("in_others", pa.binary()),
    ],
    metadata={"format": str(FORMAT)},
)


def to_ipc(table: pa.Table) -> bytes:
    """The bytes of an Arrow IPC file, uncompressed so that it can be memory-mapped."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def pack_bits(rows: np.ndarray) -> bytes:
    """[rows, words] zeros and ones, highest bit first, each row padded to whole bytes."""
    return np.packbits(rows, axis=1).tobytes()


class BitRows(Sequence[np.ndarray]):
    """The rows that `pack_bits` packed, unpacked only when asked for: few models read them."""

    __slots__ = ("_packed", "_words")

    def __init__(self, packed: np.ndarray, words: int) -> None:
        self._packed = packed.reshape(-1, max(1, (words + 7) // 8))
        self._words = words

    def __len__(self) -> int:
        return len(self._packed)

    def __getitem__(self, index: Any) -> Any:
        return np.unpackbits(self._packed[index], axis=-1, count=self._words)
