"""Word files, read as Word shows them once every tracked change is accepted.

The XML is walked here, because the libraries for it lose tracked insertions, wrapped runs or
Chinese numbering, and give no paragraph numbers.
"""

import io
import posixpath
import re
import zipfile
from collections.abc import Callable, Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from a3net.documents import limits
from a3net.documents.blocks import Block, Document, Kind, Mark
from a3net.documents.outline import by_looks, could_be_heading, outlined
from a3net.documents.tables import TableCell, place_cells, table_blocks
from a3net.documents.word_numbering import Numbering, value_of

# Deleted text, a second copy for older programs, pronunciation guides, and formatting.
_NOT_SHOWN = {"del", "moveFrom", "Fallback", "rt", "pPr", "rPr", "sdtPr"}
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_HEADING_STYLE = re.compile(r"(?:heading|标题) ?(\d)", re.IGNORECASE)
_BODY_TEXT = 9  # the outline level of what is no heading
_OFF = "0", "false", "off"


def read_word(data: bytes, note: Callable[[str], None]) -> Document:
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise limits.Unreadable("is locked, or in Word's old format. Save it as an open .docx.")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        limits.check_archive(archive, len(data))
        (main,) = _related(archive, "")["officeDocument"]
        parts = _related(archive, main)

        def read(*kinds: str) -> list[Element]:
            return [_parse(archive, name) for kind in kinds for name in parts.get(kind, ())]

        reader = _Reader(read("styles"), read("numbering"))
        blocks = list(reader.blocks(_parse(archive, main)))
        roots = read("footnotes", "endnotes", "header", "footer")
        notes = {block.text: block for root in roots for block in reader.blocks(root)}
    if notes:  # an empty heading keeps them out of the last section
        blocks += [Block(Kind.HEADING, "", [Mark(0, None, 1)], 1), *notes.values()]
    return Document(outlined(blocks))


def _related(archive: zipfile.ZipFile, part: str) -> dict[str, list[str]]:
    """The parts that a part refers to, by kind."""
    folder, name = posixpath.split(part)
    listing, present = posixpath.join(folder, "_rels", f"{name}.rels"), set(archive.namelist())
    parts: dict[str, list[str]] = {}
    for link in _parse(archive, listing) if listing in present else ():
        target = posixpath.normpath(posixpath.join(folder, link.get("Target", ""))).lstrip("/")
        if target in present:
            parts.setdefault(posixpath.basename(link.get("Type", "")), []).append(target)
    return parts


def _parse(archive: zipfile.ZipFile, name: str) -> Element:
    """Without namespaces, which differ between Word's two dialects."""
    root = ElementTree.fromstring(archive.read(name))
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {key.rpartition("}")[2]: value for key, value in element.attrib.items()}
    return root


def _find(parent: Element, *tags: str) -> Iterator[Element]:
    """The outermost such elements that are shown, through whatever wraps them."""
    for child in parent:
        if child.tag in tags:
            yield child
        elif child.tag not in _NOT_SHOWN:
            yield from _find(child, *tags)


def _is_on(element: Element, path: str) -> bool:
    return element.find(path) is not None and value_of(element, path) not in _OFF


class _Reader:
    def __init__(self, styles: list[Element], numbering: list[Element]) -> None:
        self._styles = {s.get("styleId"): s for root in styles for s in root.findall("style")}
        self._numbering = Numbering(numbering, self._styles)
        self._paragraphs = 0
        self._has_text = False

    def blocks(self, parent: Element) -> Iterator[Block]:
        for element in _find(parent, "p", "tbl"):
            yield from self._paragraph(element) if element.tag == "p" else self._table(element)

    def _paragraph(self, paragraph: Element) -> Iterator[Block]:
        self._paragraphs += 1
        text = "".join(map(_run_text, _find(paragraph, "r", "txbxContent"))).strip()
        sources = [paragraph, *self._styles_of(paragraph)]
        label, depth = "", None
        if text or paragraph.find("pPr/rPr/del") is None:
            label, depth = self._numbering.next_label(sources)
        if text or label:
            marks = [Mark(0, None, self._paragraphs)]
            block = Block(Kind.PARAGRAPH, f"{label} {text}".strip(), marks)
            yield self._classified(block, sources, depth)
            self._has_text = True
        for box in _find(paragraph, "txbxContent"):
            yield from self.blocks(box)

    def _styles_of(self, paragraph: Element) -> list[Element]:
        styles: list[Element] = []
        style = self._styles.get(value_of(paragraph, "pPr/pStyle"))
        while style is not None and style not in styles:
            styles.append(style)
            style = self._styles.get(value_of(style, "basedOn"))
        return styles

    def _classified(self, block: Block, sources: list[Element], depth: int | None) -> Block:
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
        runs = [run for run in _find(sources[0], "r") if _run_text(run).strip()]
        typed = by_looks(block, depth is None and all(_is_on(run, "rPr/b") for run in runs))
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
                    above[column] = TableCell(blocks, _is_on(row, "trPr/tblHeader"), columns)
                    rows[-1].append(above[column])
                column += columns
        return table_blocks(place_cells(rows))


def _continues(cell: Element, path: str) -> bool:
    return cell.find(path) is not None and value_of(cell, path) != "restart"


def _run_text(run: Element) -> str:
    if run.tag != "r" or _is_on(run, "rPr/vanish"):
        return ""
    parts = _find(run, "t", "txbxContent", *_CHARACTERS)
    texts = (
        part.text or "" if part.tag == "t" else _CHARACTERS.get(part.tag, "") for part in parts
    )
    return "".join(texts)
