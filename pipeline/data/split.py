"""One split's shards, as columns for choosing rows and as pairs for a model."""

import functools
import itertools
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from a3net.text.pairs import Pair
from a3net.text.segmentation import Text
from pipeline.data.schema import KINDS, BitRows


class Split:
    """A row is a question-passage pair. A question's rows are adjacent, in the file's order."""

    def __init__(self, shards: Sequence[pa.Table]) -> None:
        self.table = pa.concat_tables(shards)
        self._shards = [_Shard(shard) for shard in shards]
        self._first_rows = np.cumsum([0, *map(len, shards)])

    def __len__(self) -> int:
        return len(self.table)

    def pairs(self, rows: np.ndarray) -> list[Pair]:
        """The pairs of these rows. Their arrays are read-only views of the shards."""
        shards = np.searchsorted(self._first_rows, rows, side="right") - 1
        places = zip(shards.tolist(), (rows - self._first_rows[shards]).tolist(), strict=True)
        return [self._shards[shard].pair(row) for shard, row in places]

    def only(self, kept: np.ndarray) -> "Split":
        """The rows that this mask marks, which must be those of whole questions."""
        bounds = itertools.pairwise(self._first_rows.tolist())
        shards = (self.table[start:end].filter(kept[start:end]) for start, end in bounds)
        return Split([shard.combine_chunks() for shard in shards if len(shard)])

    def word_counts(self) -> Counter[str]:
        """Over the passages, and each question once."""
        counts: Counter[str] = Counter()
        opens = iter(self.table["passage_number"].to_numpy() == 0)
        for shard in self._shards:
            for row in range(len(shard.passages.counts())):
                counts.update(shard.passages[row].words())
                if next(opens):
                    counts.update(shard.questions[row].words())
        return counts

    @functools.cached_property
    def kinds(self) -> np.ndarray:
        """Each row's index into `KINDS`."""
        import pyarrow.compute as pc

        return pc.index_in(self.table["kind"], pa.array(KINDS)).to_numpy().astype(np.int8)

    @functools.cached_property
    def is_negative(self) -> np.ndarray:
        return np.isin(self.kinds, [KINDS.index("hit_negative"), KINDS.index("negative")])

    @functools.cached_property
    def has_answer(self) -> np.ndarray:
        """Whether the row is a positive whose answer occurs in its passage."""
        return np.concatenate([np.diff(shard.answer_spans.offsets) > 0 for shard in self._shards])

    @functools.cached_property
    def has_words(self) -> np.ndarray:
        """Whether both the question and the passage have at least one word."""
        return np.concatenate(
            [(s.questions.counts() * s.passages.counts()) > 0 for s in self._shards]
        )

    @functools.cached_property
    def passage_lengths(self) -> np.ndarray:
        """In characters."""
        return self.table["passage_length"].to_numpy()

    @functools.cached_property
    def question_numbers(self) -> np.ndarray:
        """0, 0, 0, 1, 1, ...: the same number for the rows of one question."""
        return np.cumsum(self.table["passage_number"].to_numpy() == 0) - 1

    @property
    def has_other_passages(self) -> bool:
        """Whether any pair has `in_others` features."""
        return any(shard.in_others.offsets[-1] > 0 for shard in self._shards)


class _Ragged:
    """A column of lists, strings or bytes, whose rows are sliced without going through Arrow."""

    def __init__(self, column: pa.ChunkedArray) -> None:
        (array,) = column.chunks
        buffers = array.buffers()
        kind = array.type.value_type.to_pandas_dtype() if pa.types.is_list(array.type) else np.uint8
        self.offsets = np.frombuffer(buffers[1], np.int32, len(array) + 1)
        self.values = np.frombuffer(buffers[-1] or b"", kind, self.offsets[-1])

    def __getitem__(self, row: int) -> np.ndarray:
        return self.values[self.offsets[row] : self.offsets[row + 1]]


class _Texts:
    def __init__(self, table: pa.Table, name: str) -> None:
        self._columns = [_Ragged(table[name + part]) for part in ("", "_starts", "_ends", "_tags")]
        self._segmentation = table.schema.metadata.get(b"segmentation", b"jieba").decode()

    def counts(self) -> np.ndarray:
        return np.diff(self._columns[1].offsets)

    def __getitem__(self, row: int) -> Text:
        string, starts, ends, tags = self._columns
        return Text(
            string[row].tobytes().decode(), starts[row], ends[row], tags[row], self._segmentation
        )


class _Shard:
    def __init__(self, table: pa.Table) -> None:
        self.questions = _Texts(table, "question")
        self.passages = _Texts(table, "passage")
        self.answer_spans = _Ragged(table["answer_spans"])
        self.in_question = _Ragged(table["in_question"])
        self.in_others = _Ragged(table["in_others"])

    def pair(self, row: int) -> Pair:
        passage = self.passages[row]
        in_question, in_others = self.in_question[row], self.in_others[row]
        return Pair(
            self.questions[row],
            passage,
            self.answer_spans[row].reshape(-1, 2),
            BitRows(in_question, len(passage))[0] if len(in_question) else None,
            BitRows(in_others, len(passage)) if len(in_others) else (),
        )
