"""HTML pages."""

import codecs
import itertools
import re
from contextlib import suppress
from dataclasses import dataclass, field
from html.parser import HTMLParser

from a3net.documents.blocks import Block, Document, Kind, Mark
from a3net.documents.tables import TableCell, place_cells, table_blocks

_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_LISTS = {"ul", "ol", "dl", "menu"}
BLOCK_TAGS = {
    *_HEADINGS,
    *_LISTS,
    *("address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details"),
    *("div", "dt", "fieldset", "figcaption", "figure", "footer", "form", "header", "hr", "legend"),
    *("li", "main", "option", "p", "pre", "section", "summary", "table", "tbody", "td", "tfoot"),
    *("th", "thead", "title", "tr"),
}
_NOT_CONTENT = {"script", "style", "template", "noscript", "nav", "svg", "select", "del", "rt"}
_NOT_CONTENT_CLASSES = {"footnote-ref", "footnote-backref", "reference", "headerlink"}
_NEVER_HIDDEN = {"img", "input", "br", "hr", "meta", "link", "p", "li", "td", "tr", "body", "html"}
_HEADING_ID = re.compile(r"\s*\{#[\w-]+\}$")
_CHARSET = re.compile(rb"""<meta[^>]+charset\s*=\s*["']?([\w-]+)""", re.IGNORECASE)


def declared_encoding(data: bytes) -> str | None:
    """What a page says it is in. Editors that save a page as UTF-8 leave that unchanged."""
    with suppress(UnicodeDecodeError):
        data.decode()
        return None
    if declared := _CHARSET.search(data[:4096]):
        with suppress(LookupError):
            name = codecs.lookup(declared[1].decode()).name
            wider = {"gb2312": "gb18030", "gbk": "gb18030", "big5": "cp950", "utf-8": None}
            return wider.get(name, name)
    return None


def read_html(text: str) -> Document:
    return PageParser().read(text)


@dataclass
class _Table:
    outside: list[Block]  # where its blocks go
    list_depth: int
    rows: list[list[TableCell]] = field(default_factory=list)
    in_head: bool = False


class PageParser(HTMLParser):
    """Any block's tag ends the text before it, so missing end tags do no harm."""

    def __init__(self, title: str = "") -> None:
        super().__init__()
        self._title = title
        self._blocks: list[Block] = []  # of the document, or of the cell being read
        self._tables: list[_Table] = []
        self._lines: list[tuple[str, int, bool]] = []  # text, its line, and whether it follows one
        self._tag = ""  # the one that says what kind of block the text is
        self._list_depth = 0
        self._hidden: list[str] = []
        self._line_shift = 0

    def read(self, html: str) -> Document:
        self.feed(html)
        self.close()
        self._end_block()
        while self._tables:
            self._end_table()
        first = next((block for block in self._blocks if block.kind == Kind.HEADING), None)
        is_repeated = first and first.level == 1 and first.text == self._title
        return Document(self._blocks, "" if is_repeated else self._title)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        if self._hidden or self._hides(tag, attributes):
            if self._hidden[:1] in ([], [tag]):
                self._hidden.append(tag)
        elif tag == "br":
            self._lines.append(("\n", self._line(), False))
        elif tag == "sup" and self._lines and self._lines[-1][0][-1:].isdigit():
            self.handle_data("^")  # or 10<sup>3</sup> would be 103
        elif tag in BLOCK_TAGS:
            waiting = self._tag if not self._end_block() and tag in ("p", "div") else ""
            self._tag = waiting or tag
            self._list_depth += tag in _LISTS
            self._start_in_table(tag, attributes)

    def handle_endtag(self, tag: str) -> None:
        if self._hidden:
            if tag == self._hidden[0]:
                self._hidden.pop()
        elif tag in BLOCK_TAGS:
            self._end_block()
            self._tag = ""
            self._list_depth = max(0, self._list_depth - (tag in _LISTS))
            if self._tables and tag == "table":
                self._end_table()
            elif self._tables and tag == "thead":
                self._tables[-1].in_head = False

    def handle_data(self, data: str) -> None:
        if not self._hidden and (self._lines or not data.isspace()):
            first = self._line()
            self._lines += [(text, first + n, n > 0) for n, text in enumerate(data.split("\n"))]

    def _line(self) -> int:
        return self.getpos()[0] + self._line_shift

    def _hides(self, tag: str, attributes: dict[str, str | None]) -> bool:
        if tag in _NOT_CONTENT or not attributes or tag in _NEVER_HIDDEN:
            return tag in _NOT_CONTENT
        classes = (attributes.get("class") or "").split() if tag in ("a", "sup") else ()
        return attributes.get("role") == "navigation" or bool(_NOT_CONTENT_CLASSES & {*classes})

    def _start_in_table(self, tag: str, attributes: dict[str, str | None]) -> None:
        if tag == "table":
            self._tables.append(_Table(self._blocks, self._list_depth))
            self._list_depth = 0
        if not self._tables:
            return
        table = self._tables[-1]
        if tag in ("thead", "tbody", "tfoot"):
            table.in_head = tag == "thead"
        elif tag == "caption":
            self._blocks = table.outside
        elif tag == "tr" or (tag in ("td", "th") and not table.rows):
            table.rows.append([])
        if tag in ("td", "th"):
            columns, rows = (_span(attributes.get(name)) for name in ("colspan", "rowspan"))
            cell = TableCell([], tag == "th" or table.in_head, min(columns, 1000), rows)
            table.rows[-1].append(cell)
            self._blocks = cell.blocks

    def _end_table(self) -> None:
        table = self._tables.pop()
        self._blocks, self._list_depth = table.outside, table.list_depth
        self._blocks += table_blocks(place_cells(table.rows))

    def _end_block(self) -> bool:
        """Whether there was text to end."""
        if not self._lines:
            return False
        lines, self._lines = self._lines, []
        text, marks = self._verbatim(lines) if self._tag == "pre" else self._flowed(lines)
        if text and self._tag == "title":
            self._title = self._title or text
        elif text and self._tag in _HEADINGS:
            text = _HEADING_ID.sub("", text) or text
            self._blocks.append(Block(Kind.HEADING, text, marks, _HEADINGS[self._tag]))
        elif text:
            kind, level = {
                "pre": (Kind.CODE, 0),
                "caption": (Kind.CAPTION, 0),
                **dict.fromkeys(("li", "dt"), (Kind.ITEM, max(1, self._list_depth))),
            }.get(self._tag, (Kind.PARAGRAPH, self._list_depth))
            self._blocks.append(Block(kind, text, marks, level))
        return bool(text)

    def _verbatim(self, lines: list[tuple[str, int, bool]]) -> tuple[str, list[Mark]]:
        parts = ["\n" * follows + text for text, _, follows in lines]
        ends = itertools.accumulate(map(len, parts))
        marks = [
            Mark(end - len(text), None, line)
            for n, ((text, line, follows), end) in enumerate(zip(lines, ends, strict=True))
            if follows or not n
        ]
        return "".join(parts).rstrip(), marks

    def _flowed(self, lines: list[tuple[str, int, bool]]) -> tuple[str, list[Mark]]:
        """With white space as a browser shows it, but none between wrapped Chinese lines."""
        parts: list[str] = []
        marks: list[Mark] = []
        size, gap, line_length = 0, "", 0
        for raw, line, follows in lines:
            text = " ".join(raw.split())
            if raw == "\n" or (follows and parts and self._keeps_break(line_length, parts[-1])):
                gap = "\n"
            elif gap != "\n" and (follows or raw[:1].isspace()):
                gap = "wrap" if follows else gap or " "
            if not text:
                continue
            if gap == "wrap":
                gap = "" if parts and min(parts[-1][-1], text[0]) > "\u2e7f" else " "
            gap = gap if parts else ""
            if not marks or marks[-1].line != line:
                marks.append(Mark(size + len(gap), None, line))
                line_length = 0
            parts.append(gap + text)
            size, line_length = size + len(parts[-1]), line_length + len(text)
            gap = " " * raw[-1].isspace()
        return "".join(parts), marks

    def _keeps_break(self, length: int, last: str) -> bool:
        return False


def _span(value: str | None) -> int:
    digits = re.match(r"\s*(\d{1,6})", value or "")
    return max(1, int(digits[1])) if digits else 1
