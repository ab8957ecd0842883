"""The rows of a Parquet or Arrow file."""

import datetime
import decimal
import itertools
import math
from collections.abc import Iterator
from typing import Any, BinaryIO

from a3net.errors import InputError
from pipeline.ingest import limits
from pipeline.ingest.data_files import DataFile
from pipeline.ingest.read_log import ReadLog
from pipeline.ingest.values import Fraction, RawRecord, make_object

# A column may store one long text once and repeat it in every row, so rows are unpacked in
# steps that would fit in this many bytes even then.
_STEP_BYTES = 128 << 20
_STEP_ROWS = 1024
_LEAST_STEP_ROWS = 32
_TEXT_RATIO = 20
# What each value counts for towards the limit on unpacked size, besides its text.
_VALUE_BYTES = 8


def columnar_records(file: DataFile, log: ReadLog, kind: str) -> Iterator[RawRecord]:
    import pyarrow as pa

    values, numbers = _Values(), itertools.count(1)
    with file.seekable() as stream:
        packed = file.packed_size()
        try:
            for batch in (_parquet if kind == "Parquet" else _arrow)(file, stream, packed):
                batch.validate(full=True)
                step = _step(batch.nbytes, packed)
                for start in range(0, len(batch), step):
                    columns = [column.to_pylist() for column in batch.slice(start, step).columns]
                    for cells in zip(*columns, strict=True):
                        row = zip(batch.schema.names, map(values.plain, cells), strict=True)
                        yield RawRecord(log.place(f"row {next(numbers)}"), make_object(list(row)))
                    file.check_size(packed, values.size)
        except MemoryError:
            raise InputError(f"{file} needs more memory than there is. Use a part of it.") from None
        except InputError:
            raise
        except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
            raise InputError(
                f"{file} is truncated or damaged, and cannot be read as {kind} "
                f"({str(error).strip()[:200]}). Copy or export it again."
            ) from None


def _parquet(file: DataFile, stream: BinaryIO, packed: int) -> Iterator[Any]:
    import pyarrow.parquet as pq

    parquet = pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
    groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
    chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
    _check_rows(file, parquet.metadata.num_rows)
    file.check_size(
        packed, sum(c.total_uncompressed_size + _VALUE_BYTES * c.num_values for c in chunks)
    )
    largest = max((chunk.total_uncompressed_size for chunk in chunks), default=0)
    return parquet.iter_batches(_step(largest, packed), use_threads=False)


def _arrow(file: DataFile, stream: BinaryIO, packed: int) -> Iterator[Any]:
    import pyarrow as pa

    is_file = stream.read(6) == b"ARROW1"
    stream.seek(0)
    if is_file:
        reader = pa.ipc.open_file(stream)
        batches = map(reader.get_batch, range(reader.num_record_batches))
    else:
        batches = pa.ipc.open_stream(stream)
    rows = 0
    for batch in batches:
        rows += len(batch)
        _check_rows(file, rows)
        file.check_size(packed, batch.nbytes)
        yield batch


def _step(size: int, packed: int) -> int:
    # Single rows are slow, so only a file that is packed far tighter than text is gets them.
    least = 1 if size > _TEXT_RATIO * packed else _LEAST_STEP_ROWS
    return max(least, min(_STEP_ROWS, _STEP_BYTES // max(size, 1)))


def _check_rows(file: DataFile, rows: int) -> None:
    if rows > limits.ROWS:
        raise InputError(f"{file} has more than the limit of {limits.ROWS:,} rows. Split it.")


class _Values:
    """Converts values to what JSON would hold, and adds up their size."""

    size = 0

    def plain(self, value: Any) -> Any:
        self.size += _VALUE_BYTES
        if isinstance(value, str | bytes):
            self.size += len(value)
            return value if isinstance(value, str) else _text(value)
        if isinstance(value, dict):
            return {key: self.plain(item) for key, item in value.items()}
        if isinstance(value, list):
            if value and isinstance(value[0], tuple):  # a map
                return make_object([(str(key), self.plain(item)) for key, item in value])
            return list(map(self.plain, value))
        if isinstance(value, float | decimal.Decimal) and math.isfinite(value):
            return Fraction(value)
        if isinstance(value, datetime.date | datetime.time):
            return str(value).removesuffix(" 00:00:00")
        return value


def _text(value: bytes) -> str | bytes:
    """Some writers leave text columns untyped. Arrow's text is always UTF-8."""
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value
