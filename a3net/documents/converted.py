"""Slides, and the word processors' formats other than .docx, as anydoc reads them.

Only `to_document` is called, which is local.
"""

import re
from collections.abc import Iterator
from typing import Any

from a3net.documents import limits
from a3net.documents.blocks import Block, Document, Kind, Mark
from a3net.documents.outline import by_looks, outlined
from a3net.documents.stand_ins import CHINESE, HIDDEN_SLIDE, SLIDE, with_stand_ins
from a3net.documents.tables import TableCell, place_cells, table_blocks
from a3net.documents.word_numbering import spelled
from a3net.text.typography import SYMBOLS, join_runs

# The property sprmCSymbol, or the font of ticked boxes.
_LOST_SYMBOL = re.compile(rb"(?s)\x09\x6a.\0.[\0\xf0]|W\0?i\0?n\0?g\0?d\0?i\0?n\0?g\0?s\0? \0?2")
_FRACTION = re.compile(r"\\frac\{([\w.]+)\}\{([\w.]+)\}")


def read_converted(data: bytes, format_: Any, note: limits.Note) -> Document:
    import anydoc

    try:
        source = anydoc.to_document(with_stand_ins(data, format_), format_)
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


class _Reader:
    def __init__(self, is_deck: bool) -> None:
        self._is_deck, self._is_hidden = is_deck, False
        self._slide = self._paragraph = self._cells = 0

    def blocks(self, sources: list[Any], depth: int = 0) -> Iterator[Block]:
        for source in sources:
            text = join_runs(_runs(source.content or ())).strip() or _formula(source.text or "")
            if self._is_deck and text in (SLIDE, HIDDEN_SLIDE):
                self._slide, self._paragraph, self._is_hidden = self._slide + 1, 0, text != SLIDE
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
            label = re.sub(r"\d+", _numeral, label)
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


def _numeral(digits: re.Match[str]) -> str:
    """A list that starts again loses its stand-in. Nearly all articles have Chinese numerals."""
    is_chinese, number = divmod(int(digits[0]), CHINESE)
    if re.search(r"\d[.．-]\d", digits.string):  # 1.1, under 第一章
        return str(number) if is_chinese else digits[0]
    is_article = re.match("第.*[编章节条]", digits.string)
    return spelled(number, "Counting") if is_chinese or is_article else digits[0]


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
