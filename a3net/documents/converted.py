"""Slides, and the word processors' formats other than .docx, as anydoc reads them.

anydoc knows no superscripts, hidden text or slides' ends. So it gets a copy of the file in which
these are italics, struck-out text and a marker. Only `to_document` is called, which is local.
"""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import Any

from a3net.documents import limits
from a3net.documents.blocks import Block, Document, Kind, Mark
from a3net.documents.outline import by_looks, outlined
from a3net.documents.tables import TableCell, place_cells, table_blocks
from a3net.documents.word_numbering import spelled
from a3net.text.typography import SYMBOLS, join_runs

_SLIDE, _HIDDEN_SLIDE = "<slide>", "<hidden slide>"
_IN_PPTX = "<p:sp><p:txBody><a:p><a:r><a:t>&lt;{}slide></a:t></a:r></a:p></p:txBody></p:sp>"
_IN_ODP = "<draw:frame><draw:text-box><text:p>&lt;slide></text:p></draw:text-box></draw:frame>"
_ODF = {
    rb' fo:font-style="\w+"': "",
    rb' style:text-position="(?:super|[1-9])[^"]*"': ' fo:font-style="italic"',
    rb' text:display="none"': ' style:text-line-through-style="solid"',
}
_EDITS = {
    "pptx": {
        rb' i="\w+"': "",
        rb' baseline="[1-9][\d%]*"': ' i="1"',
        rb'(?s)<p:sld [^>]* show="(?:0|false)".*?<p:spTree>': r"\g<0>" + _IN_PPTX.format("hidden "),
        rb"(?s)<p:sld .*?<p:spTree>(?!<p:sp><p:txBody>)": r"\g<0>" + _IN_PPTX.format(""),
    },
    "odp": _ODF | {rb"<draw:page [^>]*(?<!/)>": r"\g<0>" + _IN_ODP},
    "odt": _ODF,
    "epub": {rb"<(/?)sup\b": r"<\1i"},
    "rtf": {rb"\\super\b": r"\\i", rb"\\nosupersub\b": r"\\i0", rb"\\v(?=0?\b)": r"\\strike"},
}
# In a .doc: the properties sprmCIss and sprmCFVanish.
_DOC_EDITS = {b"\x48\x2a\x01": b"\x36\x08\x01", b"\x3c\x08\x01": b"\x37\x08\x01"}
_DOC_EDITS[b"\x3c\x08\x81"] = b"\x37\x08\x01"
# The property sprmCSymbol, or the font of ticked boxes.
_LOST_SYMBOL = re.compile(rb"(?s)\x09\x6a.\0.[\0\xf0]|W\0?i\0?n\0?g\0?d\0?i\0?n\0?g\0?s\0? \0?2")
_ARTICLE = re.compile(r"(?<=第)\d+(?=[编章节条])")
_FRACTION = re.compile(r"\\frac\{([\w.]+)\}\{([\w.]+)\}")


def read_converted(data: bytes, format_: Any, note: limits.Note) -> Document:
    import anydoc

    try:
        source = anydoc.to_document(_edited(data, format_), format_)
    except anydoc.ResourceLimitError as error:
        raise limits.Unreadable(f"is past a limit ({error}). Split it.") from None
    reader = _Reader(is_deck=format_ in ("ppt", "pptx", "odp"))
    sources = source.blocks
    for n in range(len(sources) - 1, 0, -1) if format_ == "odp" else ():  # titles precede markers
        if sources[n - 1].kind == "heading":
            sources[n - 1], sources[n] = sources[n], sources[n - 1]
    blocks = list(reader.blocks(sources))
    if notes := [block for footnote in source.notes for block in reader.blocks(footnote.blocks)]:
        blocks += [Block(Kind.HEADING, "", [Mark(0, None, 1)], 1), *notes]
    document = Document(outlined(b._replace(text=b.text.translate(SYMBOLS)) for b in blocks))
    if re.search(".[\uf020-\uf0ff]", document.text) or (
        format_ in ("doc", "rtf") and _LOST_SYMBOL.search(data)
    ):
        note("has symbols, such as ticked boxes, that are lost. Save it as .docx or PDF.")
    return document


def _edited(data: bytes, format_: str) -> bytes:
    def edit(part: bytes) -> bytes:
        for pattern, replacement in _EDITS.get(format_, {}).items():
            part = re.sub(pattern, replacement.encode(), part)
        return part

    def edit_property(found: re.Match[bytes]) -> bytes:
        # Properties fill the end of a page of 512 bytes, whose last byte counts their runs.
        runs = data[min(found.start() | 511, len(data) - 1)]
        return _DOC_EDITS[found[0]] if 4 < 5 * runs + 4 <= found.start() % 512 else found[0]

    if format_ == "doc":
        return re.sub(b"|".join(map(re.escape, _DOC_EDITS)), edit_property, data)
    if not data.startswith(b"PK"):
        return edit(data)
    cells, copy = 0, io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(copy, "w") as new:
        for name in old.namelist():
            part = b"" if re.search(r"/media/|^Pictures/", name) else old.read(name)
            cells += sum(map(part.count, (b"</a:tc>", b"<table:table-cell", b"</td>")))
            limits.check_cells(cells)
            new.writestr(name, edit(part) if name.endswith(("ml", ".htm")) else part)
    return copy.getvalue()


class _Reader:
    def __init__(self, is_deck: bool) -> None:
        self._is_deck, self._is_hidden = is_deck, False
        self._slide = self._paragraph = self._cells = 0

    def blocks(self, sources: list[Any], depth: int = 0) -> Iterator[Block]:
        for source in sources:
            text = join_runs(_runs(source.content or ())).strip() or _formula(source.text or "")
            if self._is_deck and text in (_SLIDE, _HIDDEN_SLIDE):
                self._slide, self._paragraph, self._is_hidden = self._slide + 1, 0, text != _SLIDE
                yield Block(Kind.HEADING, "", [Mark(0, self._slide, 1)], 1)
            elif self._is_hidden:
                pass
            elif source.list:
                yield from self._list(source.list, depth + 1)
            elif source.table:
                yield from self._table(source.table.grid)
            elif source.blocks:  # a quotation, or a speaker's notes
                yield from (b._replace(is_aside=self._is_deck) for b in self.blocks(source.blocks))
            elif text:
                self._paragraph += 1
                marks = [Mark(0, self._slide or None, self._paragraph)]
                block = Block(Kind.PARAGRAPH, text, marks, depth)
                if source.kind == "heading":
                    yield block._replace(kind=Kind.HEADING, level=source.level)
                else:
                    is_bold = all(i.style and i.style.bold for i in source.content or ())
                    yield block if depth else by_looks(block, is_bold)

    def _list(self, source: Any, depth: int) -> Iterator[Block]:
        style = source.marker.replace("_alpha", "Letter").replace("_roman", "Roman")
        for number, item in enumerate(source.items, source.start):
            label = item.marker_label or (spelled(number, style) + ".") * (style != "bullet")
            # anydoc writes Chinese numerals as digits. Nearly all articles have Chinese ones.
            label = _ARTICLE.sub(lambda digits: spelled(int(digits[0]), "Counting"), label)
            for n, block in enumerate(self.blocks(item.blocks, depth)):
                if n == 0 and block.kind == Kind.PARAGRAPH:
                    block = block._replace(kind=Kind.ITEM)
                if n == 0 and not block.cells:
                    block = block._replace(text=f"{label.strip('?')} {block.text}".strip())
                yield block

    def _table(self, slots: list[list[Any]]) -> Iterator[Block]:
        self._cells += sum(map(len, slots))
        limits.check_cells(self._cells)
        rows = [[self._cell(slot.cell) for slot in row if slot.cell] for row in slots]
        return table_blocks(place_cells(rows))

    def _cell(self, cell: Any) -> TableCell:
        return TableCell(list(self.blocks(cell.blocks)), columns=cell.col_span, rows=cell.row_span)


def _runs(inlines: Any) -> Iterator[tuple[str, bool]]:
    for inline in inlines:
        if inline.kind == "text" and not inline.style.strike:
            yield inline.text, inline.style.italic
        elif inline.kind == "link":
            yield from _runs(inline.content)
        elif inline.kind == "math":
            yield f" {_formula(inline.text)} ", False
        elif inline.kind in ("line_break", "checkbox"):
            yield {None: "\n", True: "☑", False: "☐"}[inline.checked], False


def _formula(latex: str) -> str:
    return _FRACTION.sub(r"\1/\2", latex).strip()
