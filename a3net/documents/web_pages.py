"""HTML pages."""

import codecs
import functools
import itertools
import operator
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from html.parser import HTMLParser
from typing import NamedTuple

from a3net.documents.article import TITLE_LEVEL, find_article
from a3net.documents.blocks import LONGEST_LABEL, Block, Document, Kind, Mark
from a3net.documents.outline import by_looks, outlined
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
_VOID = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "wbr"}
_END_IMPLIED = {"a", "dd", "dt", "li", "p", "td", "th", "tr"}
_NOT_CONTENT = {
    "script",
    "style",
    "template",
    "noscript",
    "nav",
    "svg",
    "select",
    "del",
    "rt",
    "rp",
}
_NOT_CONTENT_CLASSES = {"footnote-ref", "reference", "headerlink", "mw-editsection"}
_NOT_DISPLAYED = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_BOLD_STYLE = re.compile(r"font-weight\s*:\s*(?:bold|[6-9]00)", re.IGNORECASE)
_TITLE_CLASS = re.compile(r"(?i:title)|(?:\b|_)tit(?![a-z])")

# What an element says of all the text in it.
DROPPED, _ASIDE, LINK, _BOLD, _TITLE = (1 << n for n in range(5))
Attributes = dict[str, str | None]

_WORD = re.compile(r"\w")
_NO_TITLE = re.compile(r".{0,6}[:：]|(?:[表图]|Table|Figure)\s*\d")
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
    is_aside: bool
    rows: list[list[TableCell]] = field(default_factory=list)
    in_head: bool = False


class _Piece(NamedTuple):
    text: str
    line: int
    follows: bool  # whether a line of the source ends before it
    traits: int = 0


class PageParser(HTMLParser):
    """Any block's tag ends the text before it, and an element ends with its parent at the latest,
    so missing end tags do no harm."""

    def __init__(self, title: str = "") -> None:
        super().__init__()
        self._title = title
        self._blocks: list[Block] = []  # of the document, or of the cell being read
        self._tables: list[_Table] = []
        self._pieces: list[_Piece] = []
        self._tag = ""  # the one that says what kind of block the text is
        self._list_depth = 0
        self._open = [("", 0)]  # each open element's tag and traits
        self._open_tags: Counter[str] = Counter()
        self._line_shift = 0

    def read(self, html: str) -> Document:
        self.feed(html)
        self.close()
        self._end_block()
        while self._tables:
            self._end_table()
        return Document(find_article(outlined(self._blocks)), self._title)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _END_IMPLIED and self._open[-1][0] == tag:
            self._close(tag)
        attributes = dict(attrs)
        traits = self._open[-1][1] | self._traits(tag, attributes)
        if tag not in _VOID:
            self._open.append((tag, traits))
            self._open_tags[tag] += 1
        if traits & DROPPED:
            return
        if tag == "br":
            self._pieces.append(_Piece("\n", self._line(), False))
        elif tag == "sup" and self._pieces and self._pieces[-1].text[-1:].isdigit():
            self.handle_data("^")  # or 10<sup>3</sup> would be 103
        elif tag in BLOCK_TAGS:
            waiting = self._tag if not self._end_block() and tag in ("p", "div") else ""
            self._tag = waiting or tag
            self._list_depth += tag in _LISTS
            self._start_in_table(tag, attributes)

    def handle_endtag(self, tag: str) -> None:
        if not self._close(tag) & DROPPED and tag in BLOCK_TAGS:
            self._end_block()
            self._tag = ""
            self._list_depth = max(0, self._list_depth - (tag in _LISTS))
            if self._tables and tag == "table":
                self._end_table()
            elif self._tables and tag == "thead":
                self._tables[-1].in_head = False

    def handle_data(self, data: str) -> None:
        traits = self._open[-1][1]
        if not traits & DROPPED and (self._pieces or not data.isspace()):
            first, lines = self._line(), enumerate(data.split("\n"))
            self._pieces += [_Piece(text, first + n, n > 0, traits) for n, text in lines]

    def _close(self, tag: str) -> int:
        """End an element and all that is open in it. Gives its traits."""
        closed, traits = "", self._open[-1][1]
        while closed != tag and self._open_tags[tag]:
            closed, traits = self._open.pop()
            self._open_tags[closed] -= 1
        return traits

    def _line(self) -> int:
        return self.getpos()[0] + self._line_shift

    def _traits(self, tag: str, attributes: Attributes) -> int:
        traits = DROPPED * (tag in _NOT_CONTENT) | _BOLD * (tag in ("b", "strong"))
        traits |= _ASIDE * (tag in ("aside", "footer"))
        if not attributes or tag in ("html", "body"):
            return traits
        classes, style, id_ = (attributes.get(name) or "" for name in ("class", "style", "id"))
        is_inline = tag not in BLOCK_TAGS
        if "hidden" in attributes or _NOT_DISPLAYED.search(style):
            traits |= DROPPED if is_inline else _ASIDE  # a block may be a tab that is not open
        is_mark = is_inline and not _NOT_CONTENT_CLASSES.isdisjoint(classes.split())
        return (
            traits
            | DROPPED * (is_mark or attributes.get("role") == "navigation")
            | LINK * (tag == "a" and "href" in attributes)
            | _BOLD * bool(_BOLD_STYLE.search(style))
            | _TITLE * bool(_TITLE_CLASS.search(f"{classes} {id_}"))
        )

    def _start_in_table(self, tag: str, attributes: Attributes) -> None:
        if tag == "table":
            is_aside = bool(self._open[-1][1] & _ASIDE)
            self._tables.append(_Table(self._blocks, self._list_depth, is_aside))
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
        blocks = list(table_blocks(place_cells(table.rows)))
        self._blocks += [b._replace(is_aside=True) for b in blocks] if table.is_aside else blocks

    def _end_block(self) -> bool:
        """Whether there was text to end."""
        pieces, self._pieces = self._pieces, []
        if not pieces:
            return False
        text, marks = self._verbatim(pieces) if self._tag == "pre" else self._flowed(pieces)
        if self._tag == "title":
            self._title = self._title or text
        elif text:
            worded = [piece for piece in pieces if _WORD.search(piece.text)] or pieces
            traits = functools.reduce(operator.and_, (piece.traits for piece in worded))
            links = len(worded) if traits & LINK and self._tag not in _HEADINGS else 0
            block = Block(Kind.PARAGRAPH, text, marks, links=links, is_aside=bool(traits & _ASIDE))
            self._blocks.append(self._classified(block, traits))
        return bool(text)

    def _classified(self, block: Block, traits: int) -> Block:
        tag, text, depth = self._tag, block.text, self._list_depth
        if tag in _HEADINGS:
            text = _HEADING_ID.sub("", text) or text
            return block._replace(kind=Kind.HEADING, text=text, level=_HEADINGS[tag])
        if tag in ("pre", "caption"):
            return block._replace(kind=Kind.CODE if tag == "pre" else Kind.CAPTION)
        if tag in ("li", "dt"):
            return block._replace(kind=Kind.ITEM, level=max(1, depth))
        if depth or traits & LINK:
            return block._replace(level=depth)
        # Many sites set their articles' titles in plain elements.
        if len(text) <= LONGEST_LABEL and "。" not in text:
            if self._title.startswith(text) and len(text) > len(self._title) / 3:
                return block._replace(kind=Kind.HEADING, level=1)
            if traits & _TITLE and not _NO_TITLE.match(text):
                return block._replace(kind=Kind.HEADING, level=TITLE_LEVEL)
        return by_looks(block, is_bold=bool(traits & _BOLD))

    def _verbatim(self, pieces: list[_Piece]) -> tuple[str, list[Mark]]:
        parts = ["\n" * follows + text for text, _, follows, _ in pieces]
        ends = itertools.accumulate(map(len, parts))
        marks = [
            Mark(end - len(text), None, line)
            for n, ((text, line, follows, _), end) in enumerate(zip(pieces, ends, strict=True))
            if follows or not n
        ]
        return "".join(parts).rstrip(), marks

    def _flowed(self, pieces: list[_Piece]) -> tuple[str, list[Mark]]:
        """With white space as a browser shows it, but none between wrapped Chinese lines."""
        parts: list[str] = []
        marks: list[Mark] = []
        size, gap, line_length = 0, "", 0
        for raw, line, follows, _ in pieces:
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
