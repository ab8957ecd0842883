"""A copy of a file for anydoc, in which what it does not report is written as something it does.

Superscripts become italics, and real italics are removed. Hidden text is struck out. Each slide
starts with a marker. A list in Chinese numerals counts from `CHINESE` + 1.
"""

import io
import re
import struct
import zipfile
from collections.abc import Iterator
from contextlib import suppress

from a3net.documents import limits

SLIDE, HIDDEN_SLIDE = "[[slide]]", "[[hidden slide]]"
CHINESE = 0x4000

_IN_PPTX = r"\g<0><p:sp><p:txBody><a:p><a:r><a:t>{}</a:t></a:r></a:p></p:txBody></p:sp>"
_IN_ODP = r"\g<0><draw:frame><draw:text-box><text:p>{}</text:p></draw:text-box></draw:frame>"
_ODF = {
    rb' fo:font-style="\w+"': "",
    rb' style:text-position="(?:super|[1-9])[^"]*"': ' fo:font-style="italic"',
    rb' text:display="none"': ' style:text-line-through-style="solid"',
    rb"<text:page-number>[^<]*</text:page-number>": "",
    '(<text:list-level-style-number(?![^<>]*start-value)[^<>]*) style:num-format="一'.encode(): (
        rf'\1 text:start-value="{CHINESE + 1}" style:num-format="一'
    ),
}
_EDITS = {
    "pptx": {
        rb' i="\w+"': "",
        rb' baseline="[1-9][\d%]*"': ' i="1"',
        rb'(?s)<p:sld [^>]* show="(?:0|false)".*?<p:spTree>': _IN_PPTX.format(HIDDEN_SLIDE),
        rb"(?s)<p:sld .*?<p:spTree>(?!<p:sp><p:txBody>)": _IN_PPTX.format(SLIDE),
    },
    "odp": _ODF,
    "odt": _ODF,
    "epub": {
        rb"<(/?)(?:i|em|cite|dfn|var)\b": r"<\1span",
        rb"font-style\s*:\s*\w+": "",
        rb"<(/?)sup\b": r"<\1i",
        rb"vertical-align\s*:\s*super": "font-style:italic",
    },
    "rtf": {
        rb"\\i1?\b": r"\\i0",
        rb"\\super\b": r"\\i",
        rb"\\nosupersub\b": r"\\i0",
        rb"\\v(?=0?\b)": r"\\strike",
        rb"(\\levelnfc(?:1[01]|3[3579])\b[^{}]*\\levelstartat)1\b": rf"\g<1>{CHINESE + 1}",
    },
}
_ODP_PAGE = re.compile(rb'<draw:page (?:[^<>]*?draw:style-name="([^"]*)")?[^<>]*(?<!/)>')
_ODP_HIDING = re.compile(rb'style:name="([^"]*)"[^<>]*>\s*<[^<>]* presentation:visibility="hidden"')

# The binary formats' names are those of [MS-DOC] and [MS-PPT].
_ITALIC, _UPRIGHT, _STRUCK = b"\x36\x08\x01", b"\x36\x08\x00", b"\x37\x08\x01"
_DOC_PROPERTIES = {
    **dict.fromkeys((_ITALIC, b"\x36\x08\x81"), _UPRIGHT),  # sprmCFItalic
    b"\x48\x2a\x01": _ITALIC,  # sprmCIss
    **dict.fromkeys((b"\x3c\x08\x01", b"\x3c\x08\x81"), _STRUCK),  # sprmCFVanish
    b"\x53\x2a\x01": _STRUCK,  # sprmCFDStrike
}
# The start of an LVLF that counts from 1 in Chinese numerals, with one number in its label.
_DOC_CHINESE_LEVEL = re.compile(
    rb"(?s)\x01\0\0\0(?=[\x0a\x0b\x21\x23\x25\x27].[\1-\7]\0{8}[\0-\2])"
)
# A SlideContainer, whose SlideShowSlideInfoAtom has the flags in the group.
_PPT_SLIDE = re.compile(rb"(?s)\x0f\0\xee\x03.{4}\x02\0\xef\x03.{28}\0\0\xf9\x03.{14}(.)")
_PPT_TEXT = re.compile(rb"(?s)\0\0([\xa0\xa8])\x0f(.{4})")  # a TextCharsAtom or TextBytesAtom
# The bits of a run's mask that each add two bytes to it. A colour has four, so it is there twice.
_BEFORE_TABS = (
    0xF,
    0x10,
    0x20,
    0x20,
    0x40,
    0x80,
    0x100,
    0x400,
    0x800,
    0x1000,
    0x2000,
    0x4000,
    0x8000,
)
_TABS, _AFTER_TABS = 0x100000, (0x10000, 0xE0000, 0x200000)
_STYLE, _POSITION = 0xFFFF, 0x80000
_OF_CHARACTERS = _STYLE, 0x10000, 0x20000, 0x40000, 0x40000, _POSITION, 0x200000, 0x400000, 0x800000


def with_stand_ins(data: bytes, format_: str) -> bytes:
    if format_ in ("doc", "ppt"):
        return _doc(data) if format_ == "doc" else _ppt(data)
    if not data.startswith(b"PK"):
        return _markup(data, format_)
    cells, copy = 0, io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(copy, "w") as new:
        for name in old.namelist():
            part = b"" if re.search(r"/media/|^Pictures/", name) else old.read(name)
            cells += sum(map(part.count, (b"</a:tc>", b"<table:table-cell", b"</td>")))
            limits.check_cells(cells)
            is_markup = name.endswith(("ml", ".htm", ".css"))
            new.writestr(name, _markup(part, format_) if is_markup else part)
    return copy.getvalue()


def _markup(part: bytes, format_: str) -> bytes:
    for pattern, replacement in _EDITS.get(format_, {}).items():
        part = re.sub(pattern, replacement.encode(), part)
    if format_ != "odp":
        return part
    hiding = set(_ODP_HIDING.findall(part))

    def marked(page: re.Match[bytes]) -> bytes:
        return page.expand(_IN_ODP.format(HIDDEN_SLIDE if page[1] in hiding else SLIDE).encode())

    return _ODP_PAGE.sub(marked, part)


def _doc(data: bytes) -> bytes:
    def edit_property(found: re.Match[bytes]) -> bytes:
        # Properties fill the end of a page of 512 bytes, whose last byte counts their runs.
        runs = data[min(found.start() | 511, len(data) - 1)]
        return _DOC_PROPERTIES[found[0]] if 4 < 5 * runs + 4 <= found.start() % 512 else found[0]

    edited = re.sub(b"|".join(map(re.escape, _DOC_PROPERTIES)), edit_property, data)
    return _DOC_CHINESE_LEVEL.sub(struct.pack("<I", CHINESE + 1), edited)


def _ppt(data: bytes) -> bytes:
    copy = bytearray(data)
    for slide in _PPT_SLIDE.finditer(data):
        if slide[1][0] & 4:  # it is hidden, so it becomes a record of no known type
            copy[slide.start() : slide.start() + 4] = bytes(4)
    end = 0
    while text := _PPT_TEXT.search(data, end):
        size, end = int.from_bytes(text[2], "little"), text.end()
        if data.startswith(b"\0\0\xa1\x0f", end + size):  # a StyleTextPropAtom follows
            start = end + size + 8
            end = start + int.from_bytes(data[start - 4 : start], "little")
            with suppress(struct.error):  # the file's sectors cut it in two
                length = size // 2 if text[1] == b"\xa0" else size
                copy[start:end] = b"".join(_ppt_runs(data[start:end], length))
    return bytes(copy)


def _ppt_runs(style: bytes, length: int) -> Iterator[bytes]:
    """The style of a text of `length` characters: runs of paragraphs, and then of characters."""

    def size(mask: int, fields: tuple[int, ...]) -> int:
        return 2 * sum(bool(mask & bits) for bits in fields)

    at = covered = 0
    while covered <= length:
        count, _, mask = struct.unpack_from("<IHI", style, at)
        at += 10 + size(mask, _BEFORE_TABS)
        if mask & _TABS:
            at += 2 + 4 * struct.unpack_from("<H", style, at)[0]
        at, covered = at + size(mask, _AFTER_TABS), covered + count
    yield style[:at]
    while at < len(style):
        count, mask = struct.unpack_from("<II", style, at)
        (fields,) = struct.unpack_from(f"{size(mask, _OF_CHARACTERS)}s", style, at + 8)
        at += 8 + len(fields)
        italic = 2 * (bool(mask & _POSITION) and struct.unpack("<h", fields[-2:])[0] > 0)
        if mask & _STYLE:
            mask, fields = mask | 2, bytes([fields[0] & ~2 | italic]) + fields[1:]
        elif italic:  # the style's field takes the room of the position's
            mask, fields = mask & ~_POSITION | 2, struct.pack("<H", italic) + fields[:-2]
        yield struct.pack("<II", count, mask) + fields
