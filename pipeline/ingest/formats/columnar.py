"""The rows of a Parquet or Arrow file."""

import datetime
import decimal
import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from a3net.errors import InputError
from pipeline.ingest import limits
from pipeline.ingest.files import DataFile
from pipeline.ingest.read_log import ReadLog
from pipeline.ingest.records import Fraction, RawRecord, make_object

# Few, because a column may store one long text once and repeat it in every row.
_ROWS_AT_ONCE = 64


def columnar_records(file: DataFile, log: ReadLog, kind: str) -> Iterator[RawRecord]:
    import pyarrow as pa

    content, packed, size = file.read_bytes(), file.path.stat().st_size, 0
    try:
        for number, row in enumerate(_rows(content, kind), 1):
            if number > limits.ROWS:
                raise InputError(
                    f"{file} has more than the limit of {limits.ROWS:,} rows. Split it."
                )
            file.check_size(packed, size := size + len(str(row)))
            yield RawRecord(log.place("row", number), _plain(row))
    except (InputError, MemoryError):
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(
            f"{file} is truncated or damaged, and cannot be read as {kind} "
            f"({str(error).strip()[:200]}). Copy or export it again."
        ) from None


def _rows(content: bytes, kind: str) -> Iterator[list[tuple[str, Any]]]:
    """Each row's names and values. Pairs, as two columns may have one name."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    if kind == "Parquet":
        batches = pq.ParquetFile(pa.BufferReader(content)).iter_batches(_ROWS_AT_ONCE)
    elif content.startswith(b"ARROW1"):
        reader = pa.ipc.open_file(content)
        batches = map(reader.get_batch, range(reader.num_record_batches))
    else:
        batches = pa.ipc.open_stream(content)
    for batch in batches:
        batch.validate(full=True)
        for start in range(0, len(batch), _ROWS_AT_ONCE):
            columns = [column.to_pylist() for column in batch.slice(start, _ROWS_AT_ONCE).columns]
            for cells in zip(*columns, strict=True):
                yield list(zip(batch.schema.names, cells, strict=True))


def _plain(value: Any) -> Any:
    """A value as JSON would hold it."""
    if isinstance(value, bytes):  # some writers leave text columns untyped
        with suppress(UnicodeDecodeError):
            return value.decode()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        if value and isinstance(value[0], tuple):  # a row or a map
            return make_object([(str(key), _plain(item)) for key, item in value])
        return list(map(_plain, value))
    if isinstance(value, float | decimal.Decimal) and math.isfinite(value):
        return Fraction(value)
    if isinstance(value, datetime.date | datetime.time):
        return str(value).removesuffix(" 00:00:00")
    return value
