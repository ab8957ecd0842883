"""Word files, read as Word shows them once every tracked change is accepted.

The XML is walked here, because the libraries for it lose tracked insertions, wrapped runs or
Chinese numbering, and give no paragraph numbers.
"""

import io
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from xml.etree.ElementTree import Element

from a3net.documents import limits
from a3net.documents.blocks import Block, Document, Kind, Mark
from a3net.documents.outline import by_looks, could_be_heading, outlined
from a3net.documents.tables import TableCell, place_cells, table_blocks
from a3net.documents.word_numbering import Numbering
from a3net.text.office_xml import is_on, main_part, parse, related, value_of
from a3net.text.typography import from_symbol_font, join_runs

# Deleted text, pronunciation guides, and formatting.
_NOT_SHOWN = {"del", "moveFrom", "rt", "pPr", "rPr", "sdtPr"}
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_KNOWN_MARKUP = {"wps", "wpg", "wpc", "wpi", "wp14", "w14", "w15", "a14", "v"}
# How an equation's parts are written on one line.
_FORMULAS = {"f": "{num}/{den}", "sSup": "{e}^{sup}", "sSub": "{e}_{sub}", "rad": "{deg}√{e}"}
_FORMULAS |= {"sSubSup": "{e}_{sub}^{sup}", "nary": "{sign}({sub}..{sup}){e}"}
_GAP = "\0"  # around a formula. It becomes a space between digits, or 2⅓ would be 21/3.
_BETWEEN_DIGITS = re.compile(r"(?<=\d)\0+(?=\d)")
_HEADING_STYLE = re.compile(r"(?:heading|标题) ?(\d)", re.IGNORECASE)
_BODY_TEXT = 9  # the outline level of what is no heading


def read_word(data: bytes, read_part: Callable[[str, bytes], Document]) -> Document:
    """`read_part` reads a file of any format that is embedded as text, given its name."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        links = related(archive, main := main_part(archive))
        limits.check_cells(archive.read(main).count(b"</w:tc>"))

        def read(*kinds: str) -> list[Element]:
            return [parse(archive, link.part) for link in links.values() if link.kind in kinds]

        def embedded(id_: str) -> Sequence[Block]:
            link = links.pop(id_, None)
            return read_part(link.part, archive.read(link.part)).blocks if link else ()

        reader = _Reader(read("styles"), read("numbering"), embedded)
        blocks = outlined(reader.blocks(parse(archive, main)))
        roots = read("footnotes", "endnotes") + read("header", "footer")
        notes = {block.text: block for root in roots for block in reader.blocks(root)}
    if notes:  # an empty heading keeps them out of the last section
        blocks += [Block(Kind.HEADING, "", [Mark(0, None, 1)], 1), *notes.values()]
    return Document(blocks)


def _find(parent: Element, *tags: str) -> Iterator[Element]:
    """The outermost such elements that are shown, through whatever wraps them."""
    for child in parent:
        if child.tag in tags:
            yield child
        elif child.tag == "AlternateContent":  # the same content, for newer and older programs
            known = (c for c in child if {*c.get("Requires", "").split()} <= _KNOWN_MARKUP)
            yield from _find(next(known, child[0] if len(child) else child), *tags)
        elif child.tag not in _NOT_SHOWN:
            yield from _find(child, *tags)


class _Reader:
    def __init__(
        self,
        styles: list[Element],
        numbering: list[Element],
        embedded: Callable[[str], Sequence[Block]],
    ) -> None:
        self._styles = {s.get("styleId"): s for root in styles for s in root.findall("style")}
        self._numbering = Numbering(numbering, self._styles)
        self._embedded = embedded
        self._paragraphs = 0
        self._has_text = False

    def blocks(self, parent: Element) -> Iterator[Block]:
        for element in _find(parent, "p", "tbl", "altChunk"):
            if element.tag != "altChunk":
                yield from self._paragraph(element) if element.tag == "p" else self._table(element)
                continue
            for block in self._embedded(element.get("id", "")):
                self._paragraphs += 1
                yield block._replace(marks=[Mark(0, None, self._paragraphs)])

    def _paragraph(self, paragraph: Element) -> Iterator[Block]:
        self._paragraphs += 1
        sources = [paragraph, *self._styles_of(paragraph, "pPr/pStyle")]
        runs = list(_find(paragraph, "r", "oMath", "txbxContent"))
        shown = [self._run(run, sources[1:]) for run in runs]
        text = _BETWEEN_DIGITS.sub(" ", join_runs(shown)).replace(_GAP, "").strip()
        label, depth = "", None
        if text or paragraph.find("pPr/rPr/del") is None:
            label, depth = self._numbering.next_label(sources)
        if text or (label and not any(run.find("t") is not None for run in runs)):
            marks = [Mark(0, None, self._paragraphs)]
            block = Block(Kind.PARAGRAPH, f"{label} {text}".strip(), marks)
            worded = (run for run, (own, _) in zip(runs, shown, strict=True) if own.strip())
            yield self._classified(block, sources, depth, all(is_on(r, "rPr/b") for r in worded))
            self._has_text = True
        for box in _find(paragraph, "txbxContent"):
            yield from self.blocks(box)

    def _run(self, run: Element, inherited: list[Element]) -> tuple[str, bool]:
        """Its text, and whether that is a superscript."""
        if run.tag != "r":
            return (f"{_GAP}{_formula(run)}{_GAP}" if run.tag == "oMath" else ""), False
        sources = [run, *self._styles_of(run, "rPr/rStyle"), *inherited]
        looks = {item.tag: item for source in sources[::-1] for item in source.findall("rPr/*")}
        if any(is_on(looks[name], ".") for name in looks.keys() & {"vanish", "strike", "dstrike"}):
            return "", False
        font = looks.get("rFonts", run).get("ascii", "")
        parts = _find(run, "t", "sym", "ffData", "txbxContent", *_CHARACTERS)
        text = "".join(_characters(part, font) for part in parts)
        return text, looks.get("vertAlign", run).get("val") == "superscript"

    def _styles_of(self, element: Element, path: str) -> list[Element]:
        styles: list[Element] = []
        style = self._styles.get(value_of(element, path))
        while style is not None and style not in styles:
            styles.append(style)
            style = self._styles.get(value_of(style, "basedOn"))
        return styles

    def _classified(
        self, block: Block, sources: list[Element], depth: int | None, is_bold: bool
    ) -> Block:
        """`sources` are the paragraph and its styles, nearest first."""

        def setting(path: str) -> str:
            return next(filter(None, (value_of(source, path) for source in sources)), "")

        name, outline = setting("name").lower(), int(setting("pPr/outlineLvl") or _BODY_TEXT)
        is_short = could_be_heading(block.text)
        if name == "title" or (is_short and not self._has_text and setting("pPr/jc") == "center"):
            return block._replace(kind=Kind.HEADING, level=0)
        if numbered := _HEADING_STYLE.fullmatch(name):
            return block._replace(kind=Kind.HEADING, level=int(numbered[1]))
        if outline < _BODY_TEXT and "。" not in block.text:
            return block._replace(kind=Kind.HEADING, level=outline + 1)
        if name == "caption":
            return block._replace(kind=Kind.CAPTION)
        typed = by_looks(block, is_bold and depth is None)
        if depth is not None and typed.kind != Kind.HEADING:
            return block._replace(kind=Kind.ITEM, level=depth + 1)
        return typed

    def _table(self, table: Element) -> Iterator[Block]:
        self._has_text = True
        rows: list[list[TableCell]] = []
        above: dict[int, TableCell] = {}
        for row in _find(table, "tr"):
            if row.find("trPr/del") is not None:
                continue
            column = int(value_of(row, "trPr/gridBefore") or 0)
            rows.append([TableCell(columns=column)] if column else [])
            for element in _find(row, "tc"):
                blocks = list(self.blocks(element))
                columns = int(value_of(element, "tcPr/gridSpan") or 1)
                if _continues(element, "tcPr/vMerge") and column in above:
                    above[column].rows += 1
                    above[column].blocks += blocks
                elif _continues(element, "tcPr/hMerge") and rows[-1]:
                    rows[-1][-1].columns += columns
                    rows[-1][-1].blocks += blocks
                else:
                    above[column] = TableCell(blocks, is_on(row, "trPr/tblHeader"), columns)
                    rows[-1].append(above[column])
                column += columns
        return table_blocks(place_cells(rows))


def _continues(cell: Element, path: str) -> bool:
    return cell.find(path) is not None and value_of(cell, path) != "restart"


def _characters(part: Element, font: str) -> str:
    if part.tag == "t":
        return from_symbol_font(part.text or "", font)
    if part.tag == "sym":
        return from_symbol_font(chr(int(part.get("char", "FFFD"), 16)), part.get("font", ""))
    if (box := part.find("checkBox")) is not None:  # of a form
        return "☐☑"[is_on(box, "default" if box.find("checked") is None else "checked")]
    if entries := part.findall("ddList/listEntry"):
        return entries[int(value_of(part, "ddList/result") or 0)].get("val", "")
    return _CHARACTERS.get(part.tag, "")


def _formula(element: Element) -> str:
    if element.tag == "t" or element.tag in _NOT_SHOWN:
        return (element.text or "") * (element.tag == "t")
    parts = [(child.tag, _formula(child)) for child in element]
    if element.tag == "d":
        ends = value_of(element, "dPr/begChr") or "(", value_of(element, "dPr/endChr") or ")"
        return ends[0] + ",".join(text for tag, text in parts if tag == "e") + ends[1]
    if element.tag not in _FORMULAS:
        return "".join(text for _, text in parts)
    named = dict.fromkeys(("num", "den", "e", "sub", "sup", "deg"), "")
    named |= {tag: re.sub(r"^(?!-?[\w.]*$|\(.*\)$).+", r"(\g<0>)", text) for tag, text in parts}
    sign = value_of(element, "naryPr/chr") or "∫"
    return _GAP + _FORMULAS[element.tag].format(**named, sign=sign) + _GAP
