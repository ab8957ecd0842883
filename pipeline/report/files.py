"""Writes a report as HTML, Markdown, LaTeX, CSV, JSON, PNG and PDF."""

import base64
import csv
import hashlib
import io
import json
import re
from collections.abc import Callable
from functools import cache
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
        "cautions": report.notices,
        "reused": report.reused,
        "headlines": report.headlines,
        "summaries": [text for section in report.sections for text in section.summary],
        "doses": [datum for section in report.sections for datum in section.doses],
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
    # 0.1.0 kept no checksums.
    return file.name not in _PAGES or b"A3Net on" in file.read_bytes()


def render(report: Report) -> dict[str, bytes]:
    """Every file by its name. The last is the index, which vouches for the others."""
    files = _render(report)
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    index = summary(report) | {"files": sorted(files), "sha256": checksums}
    text = json.dumps(index, ensure_ascii=False, indent=2) + "\n"
    return files | {_INDEX: text.encode(errors="backslashreplace")}


def markdown_table(table: Table) -> str:
    return _templates(escaping.markdown, escaping.plain_markdown)(
        "table.md.j2", table=table
    ).decode()


def _render(report: Report) -> dict[str, bytes]:
    latex = _templates(escaping.latex, escaping.plain_latex)
    files = {}
    for table in report.tables:
        files[f"{table.name}.tex"] = latex("table.tex.j2", table=table, report=report)
    text = b"".join([latex("report.tex.j2", report=report, chinese=False), *files.values()])
    for figure in report.figures:
        files |= {f"{figure.name}.png": figure.images.png, f"{figure.name}.pdf": figure.images.pdf}
    for part in (part for own in (report.tables, report.figures) for part in own if part.data):
        files[f"{part.name}.csv"] = as_csv(part.data, report.identity)
    chinese = bool(_CHINESE.search(text.decode()))
    files["report.tex"] = latex("report.tex.j2", report=report, chinese=chinese)
    files["report.md"] = _templates(escaping.markdown, escaping.plain_markdown)(
        "report.md.j2", report=report
    )
    # The page carries the files, so that it can be sent alone.
    return files | {PAGE: _templates(None, str)("report.html.j2", report=report, files=files)}


@cache
def _templates(
    escape: Callable[[object], str] | None, plain: Callable[[str], str]
) -> Callable[..., bytes]:
    """Every value that a template prints goes through `escape`, by default HTML's.

    The filter `plain` is for text that is no label, and so has no mathematics.
    """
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
    environment.filters |= {"label": escaping.html, "plain": lambda text: _Raw(plain(text))}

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
