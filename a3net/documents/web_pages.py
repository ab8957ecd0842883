"""HTML pages, from the tree that a browser would build."""

import email
import functools
import itertools
import operator
import re
from typing import Any, NamedTuple

from a3net.documents import limits
from a3net.documents.article import TITLE_LEVEL, find_article
from a3net.documents.blocks import LONGEST_LABEL, Block, Document, Kind, Mark
from a3net.documents.outline import by_looks, outlined
from a3net.documents.tables import TableCell, place_cells, table_blocks
from a3net.documents.word_numbering import spelled
from a3net.text.encoding import decode, detect_encoding
from a3net.text.typography import caret

_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_LISTS = {"ul", "ol", "dl", "menu"}
BLOCK_TAGS = {
    *_HEADINGS,
    *_LISTS,
    *("address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details"),
    *("div", "dt", "fieldset", "figcaption", "figure", "footer", "form", "header", "hr", "legend"),
    *("li", "main", "option", "p", "pre", "section", "summary", "table", "td", "th", "title", "tr"),
}
_COUNTING = {"a": "lowerLetter", "A": "Letter", "i": "lowerRoman", "I": "Roman"}

# What an element says of all the text in it: by its tag, its style and its classes.
DROPPED, _ASIDE, LINK, _BOLD, _TITLE, RAISED = (1 << n for n in range(6))
_OF_TAGS = {"b": _BOLD, "strong": _BOLD, "aside": _ASIDE, "footer": _ASIDE, "sup": RAISED}
_OF_TAGS |= dict.fromkeys(("script", "style", "template", "noscript", "nav", "svg"), DROPPED)
_OF_TAGS |= dict.fromkeys(("select", "iframe", "xml", "del", "s", "strike", "rt", "rp"), DROPPED)
_OF_STYLES = {
    re.compile(r"font-weight\s*:\s*(?:bold|[6-9]00)"): _BOLD,
    re.compile(r"vertical-align\s*:\s*super"): RAISED,
    re.compile(r"text-decoration[^;]*line-through"): DROPPED,
}
_NOT_DISPLAYED = re.compile(r"display\s*:\s*none|visibility\s*:\s*(?:hidden|collapse)", re.I)
_NOT_CONTENT_CLASSES = {"footnote-ref", "reference", "headerlink", "mw-editsection"}
_TITLE_CLASS = re.compile(r"(?i:title)|(?:\b|_)tit(?![a-z])")

_WORD = re.compile(r"\w")
_NO_TITLE = re.compile(r".{0,6}[:：]|(?:[表图]|Table|Figure)\s*\d")
_HEADING_ID = re.compile(r"\s*\{#[\w-]+\}$")


def read_html(data: bytes, name: object, encoding: str | None) -> Document:
    """Sites cut characters in half, so a few bytes may be invalid in the page's encoding."""
    import turbohtml

    if data.startswith((b"MIME-Version:", b"From:", b"Date:", b"Message-ID:")):  # a web archive
        pages = (p for p in email.message_from_bytes(data).walk() if "html" in p.get_content_type())
        page: Any = next(pages)
        data, encoding = page.get_payload(decode=True), page.get_content_charset(encoding)
    limits.check_cells(sum(map(data.lower().count, (b"<td", b"<th"))))

    def is_sound(text: str) -> bool:
        foreign = len(text) - len(text.encode("ascii", "ignore"))
        return text.count("\ufffd") <= foreign / 10 and "\0" not in text

    # Editors that save a page as UTF-8 leave unchanged what it declares.
    if not is_sound(text := data.decode("utf-8-sig", "replace")):
        tree = turbohtml.parse(data, source_locations=True)
        if tree.encoding not in ("UTF-8", "windows-1252") and is_sound(tree.text):
            return PageReader().read(tree)
        encoding = encoding or (tree.encoding if b"8859-1" in data[:2048] else None)
        text = data.decode(encoding or detect_encoding(data, name), "replace")
        text = text if is_sound(text) else decode(data, name, encoding)
    return PageReader().read(turbohtml.parse(text, source_locations=True))


class _Piece(NamedTuple):
    text: str
    line: int
    follows: bool  # whether a line of the source ends before it
    traits: int = 0


class PageReader:
    """Elements are turbohtml's. Any block's start or end also ends the text before it."""

    def __init__(self, title: str = "") -> None:
        self._title = title
        self._blocks: list[Block] = []  # of the document, or of the cell being read
        self._pieces: list[_Piece] = []
        self._tag = self._label = ""  # the kind of block that the text is, and its number
        self._lists: list[tuple[Any, int]] = []  # each open list, and its next number
        self._hiding: set[str] = set()  # selectors such as .hidden
        self._line = 1

    def read(self, tree: Any) -> Document:
        from turbohtml.cssom import StyleSheet

        for sheet in tree.select("style"):
            for rule in StyleSheet(sheet.text).rules:
                if _NOT_DISPLAYED.search(rule.style.text):
                    self._hiding.update(map(str.strip, rule.selector_text.split(",")))
        self._element(tree.root, 0)
        return Document(find_article(outlined(self._blocks)), self._title)

    def _element(self, element: Any, traits: int) -> None:
        tag = element.tag
        traits |= self._traits(element, tag)
        self._enter(element, tag)
        if traits & DROPPED:
            self._line += element.text.count("\n")
            return
        if tag in BLOCK_TAGS:
            waiting = self._tag if not self._end_block() and tag in ("p", "div") else ""
            self._tag = waiting or tag
        if tag == "table":
            self._table(element, traits)
            return
        if tag == "br":
            self._pieces.append(_Piece("\n", self._line, False))
        elif tag == "input" and element.attr("type") in ("checkbox", "radio"):
            self._text("☑" if "checked" in element.attrs else "☐", traits)
        elif tag in _LISTS:
            self._lists.append((element, _integer(element, "start", 1)))
        elif tag == "li" and self._lists and self._lists[-1][0].tag == "ol":
            parent, number = self._lists[-1]
            number = _integer(element, "value", number)
            self._label = spelled(number, _COUNTING.get(parent.attr("type"), "")) + ". "
            self._lists[-1] = parent, number + 1
        for child in element.children:
            if (kind := type(child).__name__) == "Element":
                self._element(child, traits)
            elif kind in ("Text", "Comment"):
                self._text(child.data, traits | DROPPED * (kind == "Comment"))
        if (location := element.source_location) and location.end_tag:
            self._line = max(self._line, location.end_tag.end_line)
        if tag in BLOCK_TAGS:
            self._end_block()
            self._tag, self._label = "", self._label * (tag != "li")
            if tag in _LISTS:
                self._lists.pop()

    def _enter(self, element: Any, tag: str) -> None:
        """Set the line to that on which the element's content starts."""
        if location := element.source_location:
            self._line = max(self._line, location.start_tag.end_line)

    def _text(self, data: str, traits: int) -> None:
        first, self._line = self._line, self._line + data.count("\n")
        if traits & DROPPED or (not self._pieces and data.isspace()):
            return
        if traits & RAISED and self._pieces and not self._pieces[-1].traits & RAISED:
            data = caret(self._pieces[-1].text, data) + data
        lines = enumerate(data.split("\n"))
        self._pieces += [_Piece(text, first + n, n > 0, traits) for n, text in lines]

    def _traits(self, element: Any, tag: str) -> int:
        traits = _OF_TAGS.get(tag, 0)
        if not element.attrs or tag in ("html", "body"):
            return traits
        classes, style, id_ = (element.attr(name) or "" for name in ("class", "style", "id"))
        is_inline = tag not in BLOCK_TAGS
        if "hidden" in element.attrs or _NOT_DISPLAYED.search(style):
            # A block may be a tab that is not open.
            traits |= DROPPED if is_inline or tag in ("td", "th") else _ASIDE
        is_mark = is_inline and not _NOT_CONTENT_CLASSES.isdisjoint(classes.split())
        return (
            traits
            | sum(trait for pattern, trait in _OF_STYLES.items() if pattern.search(style.lower()))
            | DROPPED * (is_mark or element.attr("role") == "navigation")
            | LINK * (tag == "a" and "href" in element.attrs)
            | _TITLE * bool(_TITLE_CLASS.search(f"{classes} {id_}"))
        )

    def _is_hidden(self, part: Any) -> bool:
        """Of a table's part."""
        names = (f"{tag}.{c}" for c in part.attr("class", "").split() for tag in ("", part.tag))
        is_named = self._hiding and not self._hiding.isdisjoint(names)
        style = part.attr("style", "")
        return bool(is_named or "hidden" in part.attrs or (style and _NOT_DISPLAYED.search(style)))

    def _table(self, table: Any, traits: int) -> None:
        outside, lists, self._lists = self._blocks, self._lists, []
        for caption in _children(table, "caption"):
            self._element(caption, traits)
        columns = [col for part in _children(table, "colgroup") for col in _children(part, "col")]
        hidden = [self._is_hidden(c) for c in columns for _ in range(_span(c, "span"))]
        rows: list[list[TableCell]] = []
        for part in _children(table, "thead", "tbody", "tfoot"):
            shown = [row for row in _children(part, "tr") if not self._is_hidden(row)]
            for number, row in enumerate([] if self._is_hidden(part) else shown):
                rows.append([])
                for element in _children(row, "td", "th"):
                    is_hidden = self._is_hidden(element)
                    if is_hidden and not any(hidden) and "visib" not in element.attr("style", ""):
                        continue  # it takes no place
                    left = len(shown) - number
                    height = min(_integer(element, "rowspan", 1) or left, left)
                    is_header = element.tag == "th" or part.tag == "thead"
                    cell = TableCell([], is_header, _span(element, "colspan"), height)
                    rows[-1].append(cell)
                    self._blocks = cell.blocks
                    self._element(element, traits | DROPPED * is_hidden)
        grid = place_cells(rows)
        if any(hidden):
            grid = [[c for n, c in enumerate(r) if not any(hidden[n : n + 1])] for r in grid]
        blocks = table_blocks(grid)
        outside += [b._replace(is_aside=True) for b in blocks] if traits & _ASIDE else blocks
        self._blocks, self._lists, self._tag = outside, lists, ""

    def _end_block(self) -> bool:
        """Whether there was text to end."""
        pieces, self._pieces = self._pieces, []
        if not pieces:
            return False
        worded = [piece for piece in pieces if _WORD.search(piece.text)] or pieces
        traits = functools.reduce(operator.and_, (piece.traits for piece in worded))
        if self._label and self._tag != "pre" and not traits & LINK:
            pieces.insert(0, _Piece(self._label, worded[0].line, False))
        text, marks = self._verbatim(pieces) if self._tag == "pre" else self._flowed(pieces)
        if self._tag == "title":
            self._title = self._title or text
        elif text:
            links = len(worded) if traits & LINK and self._tag not in _HEADINGS else 0
            block = Block(Kind.PARAGRAPH, text, marks, links=links, is_aside=bool(traits & _ASIDE))
            self._blocks.append(self._classified(block, traits))
            self._label = ""
        return bool(text)

    def _classified(self, block: Block, traits: int) -> Block:
        tag, text, depth = self._tag, block.text, len(self._lists)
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


def _children(element: Any, *tags: str) -> list[Any]:
    return [child for child in element.children if getattr(child, "tag", "") in tags]


def _integer(element: Any, name: str, default: int) -> int:
    digits = (value := element.attr(name)) and re.match(r"\s*(\d{1,9})", value)
    return int(digits[1]) if digits else default


def _span(element: Any, name: str) -> int:
    return min(1000, _integer(element, name, 1) or 1)
