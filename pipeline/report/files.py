"""Writes a report as HTML, Markdown, LaTeX, CSV, JSON, PNG and PDF."""

import base64
import csv
import io
import re
from collections.abc import Callable, Iterator
from typing import Any

import jinja2

from a3net.errors import InputError
from pipeline.report import escaping
from pipeline.report.document import Datum, Report, interval_cell
from pipeline.storage import Location

FORMAT = 1
PAGE = "report.html"

_INDEX = "report.json"
_CHINESE = re.compile("[\u3000-\u9fff\uff00-\uffef]")


def summary(report: Report) -> dict[str, Any]:
    """Every figure of the report, as plain values."""
    return {
        "format": FORMAT,
        **report.identity,
        "cautions": report.cautions,
        "tables": {table.name: table.data for table in report.tables if table.data},
        "figures": [figure.name for figure in report.figures if figure.images],
    }


def write_files(report: Report) -> None:
    out, files = report.folder, dict(_render(report))
    earlier = _earlier_files(out)
    for name, content in files.items():
        (out / name).write_bytes(content)
    # A figure left over from another study would pass for this one's.
    for file in out.children():
        if file.name in earlier and file.name not in files:
            file.remove()
    (out / _INDEX).write_json(summary(report) | {"files": sorted(files)})


def _earlier_files(out: Location) -> list[str]:
    try:
        return (out / _INDEX).read_json(FORMAT).get("files", [])
    except (FileNotFoundError, InputError):
        return []


def _render(report: Report) -> Iterator[tuple[str, bytes]]:
    latex, markdown = _templates(escaping.latex), _templates(escaping.markdown)
    tables = {}
    for table in report.tables:
        tables[table.name] = latex("table.tex.j2", table=table, report=report)
        yield f"{table.name}.tex", tables[table.name]
        if table.data:
            yield f"{table.name}.csv", _csv(table.data, report.identity)
    for figure in report.figures:
        for extension, image in figure.images.items():
            yield f"{figure.name}.{extension}", image
        if figure.data:
            yield f"{figure.name}.csv", _csv(figure.data, report.identity)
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
    environment.filters |= {"raw": _Raw, "base64": _base64, "cell": interval_cell}

    def render(name: str, **values: object) -> bytes:
        return environment.get_template(name).render(values).encode(errors="backslashreplace")

    return render


class _Raw(str):
    """Text of our own, such as a file's name, that must not be escaped."""


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _csv(data: list[Datum], identity: Datum) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*data[0], *identity])
    for datum in data:
        writer.writerow(map(escaping.spreadsheet, [*datum.values(), *identity.values()]))
    return text.getvalue().encode("utf-8-sig")  # Excel needs the mark to read UTF-8
