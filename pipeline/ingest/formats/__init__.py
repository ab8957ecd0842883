"""The records of a file in any format: JSON, CSV, Parquet, Arrow or a workbook."""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence

from a3net.text.encoding import NAME_THE_ENCODING, SURROGATE
from pipeline.ingest.columns import Columns
from pipeline.ingest.files import DataFile, first_lines, numbered_lines, open_text
from pipeline.ingest.formats.columnar import columnar_records
from pipeline.ingest.formats.csv_text import (
    HeaderTest,
    find_header,
    no_header,
    split_lines,
    table_records,
)
from pipeline.ingest.formats.json_text import COMMENTS, json_records, unwrapped
from pipeline.ingest.formats.workbooks import workbook_records
from pipeline.ingest.names import field_of, fold
from pipeline.ingest.read_log import BadRecord, ReadLog
from pipeline.ingest.records import RawRecord

_JSON_START = re.compile(r'\{\s*["}]|\[\s*[{\]]')


def file_records(
    file: DataFile, log: ReadLog, columns: Columns, need_passages: bool
) -> Iterator[RawRecord]:
    # A table's header is the first row that passes the first test that any row passes.
    wanted = [{"question", "passage"}] if need_passages else [{"question", "passage"}, {"question"}]
    tests = [functools.partial(columns.names_all, fields) for fields in wanted]
    for shard in (file, *file.more_shards):
        log.shard = shard.name if file.more_shards else ""
        kind = shard.binary_format()
        if kind == "Excel":
            records = workbook_records(shard, log, tests)
        elif kind:
            records = unwrapped(columnar_records(shard, log, kind), columns)
        else:
            is_list = not need_passages and shard.name.lower().endswith(".txt")
            records = _text_records(shard, log, columns, tests, is_list)
        for record in records:
            if not need_passages and isinstance(record.value, str):
                record.value = {"question": record.value}
            yield record


def _text_records(
    file: DataFile, log: ReadLog, columns: Columns, tests: Sequence[HeaderTest], is_list: bool
) -> Iterator[RawRecord]:
    with open_text(file, log, lenient=True, way_out=NAME_THE_ENCODING) as text:
        lines = first_lines(text)
        data = [line for line in lines if not line.lstrip().startswith(COMMENTS)]
        start = "".join(line[:100] for line in data[:2]).lstrip("\ufeff \t")
        if not _JSON_START.match(start) and (header := find_header(lines, tests)):
            yield from table_records(numbered_lines(text, log), header)
        elif records := json_records(text, lines, log, columns):
            yield from _by_row(records, columns)
        elif is_list and not columns.paths:  # a question a line
            for place, line in numbered_lines(text, log):
                if SURROGATE.search(line) or "\0" in line:
                    place.skip_question(BadRecord("undecodable"))
                elif line.strip():
                    yield RawRecord(place, line.lstrip("\ufeff"))
        else:
            raise no_header(str(file), split_lines(data or lines), is_text=True)


def _by_row(records: Iterator[RawRecord], columns: Columns) -> Iterator[RawRecord]:
    """If the file is one object with a list or an indexed object for each column, its rows."""
    first = list(itertools.islice(records, 2))
    table = first[0].value if len(first) == 1 and isinstance(first[0].value, dict) else {}
    cells = {
        name: value if isinstance(value, dict) else dict(enumerate(value))
        for name, value in table.items()
        if isinstance(value, dict | list)
    }
    asked = [
        column
        for name, column in cells.items()
        if columns.field_of(name) == "question"
        and fold(columns.paths.get("question", name)) == fold(name)
    ]
    if not asked or len(cells) < 2 or any(isinstance(c, dict | list) for c in asked[0].values()):
        yield from itertools.chain(first, records)
        return
    place = first[0].place
    for name, column in cells.items():
        if columns.field_of(name) and column.keys() != asked[0].keys():
            raise place.error(f"the column {name!r} does not have one value for each question.")
    for number, key in enumerate(asked[0], 1):
        row = {
            "passage" if field_of(name) == "passages" and not columns.paths else name: column[key]
            for name, column in cells.items()
            if key in column
        }
        yield RawRecord(place.log.place("row", number), row)
