"""Writes a report as HTML, Markdown, LaTeX, CSV, JSON, PNG and PDF."""

import base64
import csv
import hashlib
import io
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import jinja2

from pipeline.outputs import OutputFolder, Place
from pipeline.report import escaping
from pipeline.report.document import PAGE, Datum, Report, Table
from pipeline.storage import Location

FORMAT = 1

_INDEX = "report.json"
_PAGES = PAGE, "report.md", "report.tex"
_CHINESE = re.compile("[\u3000-\u9fff\uff00-\uffef]")


def summary(report: Report) -> dict[str, Any]:
    """Every figure of the report, as plain values."""
    return {
        "format": FORMAT,
        **report.identity,
        "metric": report.metric.name,
        "cautions": report.cautions,
        "reused": report.reused,
        "headlines": report.headlines,
        "findings": [finding.datum for finding in report.findings],
        "tables": {table.name: table.data for table in report.tables if table.data},
        "figures": [figure.name for figure in report.figures],
    }


def report_folder(place: Place, force: bool = False) -> OutputFolder:
    """Refuses a place that a report may not be written to. Call it before any long work."""
    return OutputFolder(place, _is_ours, names=[*_PAGES, _INDEX], force=force)


def _is_ours(file: Location) -> bool:
    index = json.loads((file.parent / _INDEX).read_bytes())
    if not {"format", "tables", "files"} <= index.keys():
        return False
    if file.name == _INDEX or file.name not in index["files"]:
        return file.name == _INDEX
    if "sha256" in index:
        return index["sha256"][file.name] == hashlib.sha256(file.read_bytes()).hexdigest()
    # The first release kept no checksums.
    return file.name not in _PAGES or b"A3Net on" in file.read_bytes()


def render(report: Report) -> dict[str, bytes]:
    """Every file by its name. The last is the index, which vouches for the others."""
    files = dict(_render(report))
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    index = summary(report) | {"files": sorted(files), "sha256": checksums}
    text = json.dumps(index, ensure_ascii=False, indent=2) + "\n"
    return files | {_INDEX: text.encode(errors="backslashreplace")}


def markdown_table(table: Table) -> str:
    return _templates(escaping.markdown)("table.md.j2", table=table).decode()


def _render(report: Report) -> Iterator[tuple[str, bytes]]:
    latex, markdown = _templates(escaping.latex), _templates(escaping.markdown)
    tables = {}
    for table in report.tables:
        tables[table.name] = latex("table.tex.j2", table=table, report=report)
        yield f"{table.name}.tex", tables[table.name]
        if table.data:
            yield f"{table.name}.csv", as_csv(table.data, report.identity)
    for figure in report.figures:
        for extension, image in figure.images.items():
            yield f"{figure.name}.{extension}", image
        if figure.data:
            yield f"{figure.name}.csv", as_csv(figure.data, report.identity)
    text = b"".join(
        [latex("report.tex.j2", report=report, chinese=False), *tables.values()]
    ).decode()
    yield "report.tex", latex("report.tex.j2", report=report, chinese=bool(_CHINESE.search(text)))
    yield "report.md", markdown("report.md.j2", report=report)
    yield PAGE, _templates(None)("report.html.j2", report=report)


def _templates(escape: Callable[[object], str] | None) -> Callable[..., bytes]:
    """Every value that a template prints goes through `escape`, by default HTML's."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pipeline.report"),
        autoescape=escape is None,
        finalize=escape and (lambda value: value if isinstance(value, _Raw) else escape(value)),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    if escape is escaping.latex:  # which is full of Jinja's usual delimiters
        environment.block_start_string, environment.block_end_string = "<%", "%>"
        environment.variable_start_string, environment.variable_end_string = "<<", ">>"
    environment.filters |= {"raw": _Raw, "base64": lambda b: base64.b64encode(b).decode()}

    def fill(name: str, **values: object) -> bytes:
        return environment.get_template(name).render(values).encode(errors="backslashreplace")

    return fill


class _Raw(str):
    """Text of our own, such as a file's name, that must not be escaped."""


def as_csv(data: list[Datum], identity: Datum) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    columns = dict.fromkeys(key for datum in (*data, identity) for key in datum)
    writer.writerow(columns)
    for datum in data:
        writer.writerow(map(escaping.spreadsheet, (columns | datum | identity).values()))
    return text.getvalue().encode("utf-8-sig")  # Excel needs the mark to read UTF-8
