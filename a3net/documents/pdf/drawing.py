"""What PDFium finds on a page: pieces of text and straight rules, with the page turned so that
most of its text is upright. x runs rightwards and y downwards, in points."""

import ctypes
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from pypdfium2 import PdfMatrix, raw

from a3net.documents.pdf.lines import GAP, Page, Rule, Span, is_wide
from a3net.text.typography import from_symbol_font

UNKNOWN = "\ufffd"
_UNDECODED = re.compile("[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd-\uffff]")
_THIN = 3  # points; a filled shape that is no thicker is a rule
_NO_INK = 0.01  # points, as PDFium judges it
_BOXES = raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON
_FIELDS = raw.FPDF_FORMFIELD_TEXTFIELD, raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX


class _Type(NamedTuple):
    size: float
    angle: int  # in degrees, anticlockwise
    font: str
    is_bold: bool
    is_pale: bool


@dataclass(slots=True)
class _Glyph:
    text: str
    type: _Type
    box: tuple[float, float, float, float]
    origin: tuple[float, float]
    space: str  # before it: "", a "real" one, or one that PDFium "guessed"


def read_page(page: Any, number: int) -> Page:
    _outline_inkless(page.raw)
    with closing(page.get_textpage()) as text:
        glyphs = list(_glyphs(text.raw))
    angles = Counter(glyph.type.angle for glyph in glyphs if not glyph.type.angle % 90)
    angle = max(angles, key=angles.__getitem__, default=page.get_rotation())
    turn = PdfMatrix().rotate(angle + 270 * _is_vertical(glyphs)).scale(1, -1)
    left, top, right, bottom = turn.on_rect(*page.get_bbox())
    rules: list[Rule] = []
    image_area = sum(_shapes(page.raw, turn, rules))
    glyphs, rules = _without_struck(glyphs, rules, turn)
    spans = [*_spans(glyphs, angle, turn, number), *_fields(page, turn, number)]
    is_image = image_area > (right - left) * (bottom - top) / 3
    return Page(number, top, bottom, spans, rules, is_image)


def _children(parent: Any, is_form: bool) -> Iterator[Any]:
    count = raw.FPDFFormObj_CountObjects if is_form else raw.FPDFPage_CountObjects
    get = raw.FPDFFormObj_GetObject if is_form else raw.FPDFPage_GetObject
    return (get(parent, n) for n in range(count(parent)))


def _outline_inkless(parent: Any, is_form: bool = False) -> None:
    """Text that neither the file's nor this machine's fonts can draw has no ink. PDFium skips it
    if it is one character, or a repeat of the text before. An outline gives it ink."""
    left, bottom, right, top = (ctypes.c_float() for _ in range(4))
    for drawn in _children(parent, is_form):
        kind = raw.FPDFPageObj_GetType(drawn)
        if kind == raw.FPDF_PAGEOBJ_FORM:
            _outline_inkless(drawn, is_form=True)
        elif kind == raw.FPDF_PAGEOBJ_TEXT:
            raw.FPDFPageObj_GetBounds(drawn, left, bottom, right, top)
            if min(right.value - left.value, top.value - bottom.value) < _NO_INK:
                raw.FPDFTextObj_SetTextRenderMode(drawn, raw.FPDF_TEXTRENDERMODE_STROKE)
                raw.FPDFPageObj_SetStrokeWidth(drawn, 1)
                raw.FPDFPageObj_Transform(drawn, 1, 0, 0, 1, 0, 0)  # measures it again


def _is_vertical(glyphs: list[_Glyph]) -> bool:
    """Whether upright characters stand one under the other, as in traditional books."""
    stacked = (
        a.origin[0] == b.origin[0] and 0 < a.origin[1] - b.origin[1] < 1.3 * a.type.size
        for a, b in itertools.pairwise(glyphs)
        if not a.type.angle
    )
    return sum(stacked) > len(glyphs) / 2


def _without_struck(
    glyphs: list[_Glyph], rules: list[Rule], turn: Any
) -> tuple[list[_Glyph], list[Rule]]:
    """Without struck-out text and its rules. A chart's line or a frame's edge may cross text too,
    but it does not start and end with the glyphs, or it turns a corner."""
    if not glyphs or not rules:
        return glyphs, rules
    x0, y0, x1, y1, x, y, size = np.array([(*g.box, *g.origin, g.type.size) for g in glyphs]).T
    left, right = np.sort([turn.on_point(x0, y0)[0], turn.on_point(x1, y1)[0]], axis=0)
    base = turn.on_point(x, y)[1]
    # A stand-in font can be wider than the file's, so a glyph ends where the next one starts.
    is_followed = (base[1:] == base[:-1]) & (left[1:] > left[:-1])
    right[:-1] = np.where(is_followed, np.minimum(right[:-1], left[1:]), right[:-1])
    top, bottom = base - 0.55 * size, base - 0.15 * size
    left, right = left + size / 10, right - size / 10
    corners = {(round(r.at), round(end)) for r in rules if r.is_upright for end in (r.start, r.end)}
    is_kept, others = np.ones(len(glyphs), bool), []
    for rule in rules:
        crossed = (top < rule.at) & (rule.at < bottom) & (rule.start < right) & (left < rule.end)
        is_edge = (round(rule.start), round(rule.at)) in corners
        if not (rule.is_upright or is_edge) and crossed.any():
            overhangs = left[crossed].min() - rule.start, rule.end - right[crossed].max()
            is_filled = size[crossed].sum() > (rule.end - rule.start) / 2
            if is_filled and all(
                0 < overhang < 0.7 * size[crossed].max() for overhang in overhangs
            ):
                is_kept &= ~crossed
                continue
        others.append(rule)
    return list(itertools.compress(glyphs, is_kept)), others


def _glyphs(text: Any) -> Iterator[_Glyph]:
    types: dict[bytes, _Type] = {}
    box, x, y, space = raw.FS_RECTF(), ctypes.c_double(), ctypes.c_double(), ""
    for n in range(raw.FPDFText_CountChars(text)):
        # PDFium writes a hyphen at a line's end as U+0002.
        character = chr(min(raw.FPDFText_GetUnicode(text, n), 0x10FFFF)).replace("\x02", "-")
        is_unmapped = raw.FPDFText_HasUnicodeMapError(text, n) == 1
        if character.isspace():
            space = "guessed" if raw.FPDFText_IsGenerated(text, n) and space != "real" else "real"
            continue
        owner = raw.FPDFText_GetTextObject(text, n)
        type_ = types.get(key := bytes(owner)) or types.setdefault(key, _type(text, n, owner))
        if is_unmapped or "\uf020" <= character <= "\uf0ff" or "ingdings" in type_.font:
            shown = from_symbol_font(character, type_.font)
            character = UNKNOWN if is_unmapped and shown == character else shown
        raw.FPDFText_GetLooseCharBox(text, n, box)
        raw.FPDFText_GetCharOrigin(text, n, x, y)
        corners = box.left, box.bottom, box.right, box.top
        yield _Glyph(character, type_, corners, (x.value, y.value), space)
        space = ""


def _type(text: Any, n: int, owner: Any) -> _Type:
    matrix, name = raw.FS_MATRIX(), ctypes.create_string_buffer(128)
    red, green, blue, alpha = (ctypes.c_uint(255) for _ in range(4))
    raw.FPDFText_GetMatrix(text, n, matrix)
    raw.FPDFText_GetFontInfo(text, n, name, len(name), None)
    raw.FPDFText_GetFillColor(text, n, red, green, blue, alpha)
    font, size = name.value.decode("latin-1").rpartition("+")[2], raw.FPDFText_GetFontSize(text, n)
    angle = math.degrees(math.atan2(size * matrix.b, size * matrix.a))
    upright = 90 * round(angle / 90)
    is_stroked = raw.FPDFTextObj_GetTextRenderMode(owner) == raw.FPDF_TEXTRENDERMODE_FILL_STROKE
    return _Type(
        abs(size) * math.hypot(matrix.c, matrix.d) or 1.0,
        (upright if abs(angle - upright) < 6 else round(angle)) % 360,
        font,
        is_stroked or "bold" in font.lower(),
        alpha.value < 160 or 170 < min(red.value, green.value, blue.value) < 245,
    )


def _spans(glyphs: list[_Glyph], angle: int, turn: Any, page: int) -> Iterator[Span]:
    """Glyphs that are drawn one after the other, close together, in one size and on one line."""
    a, b, c, d = turn.get()[:4]
    spans: list[Span] = []
    parts: list[list[str]] = []
    last: _Glyph | None = None
    for glyph in glyphs:
        (x0, y0, x1, y1), (x, y), type_ = glyph.box, glyph.origin, glyph.type
        left, right = sorted((a * x0 + c * y0, a * x1 + c * y1))
        base, size, is_askew = b * x + d * y, type_.size, type_.angle != angle
        goes_on = False
        if last and last.type[:2] == type_[:2] and last.type.is_pale == type_.is_pale:
            span = spans[-1]
            gap = max(left - span.right, span.left - right)
            if is_askew:
                goes_on = math.dist(last.origin, glyph.origin) < (1 + GAP) * size
            else:  # a cell's padding can be narrow, so wider gaps are left to `lines.joined`
                goes_on = abs(base - span.base) < size / 5 and gap < size / 5
        if goes_on:
            span.left, span.right = min(left, span.left), max(right, span.right)
            span.is_bold &= type_.is_bold
            is_latin = not is_wide(parts[-1][-1]) and not is_wide(glyph.text)
            is_spaced = glyph.space == "real" or (bool(glyph.space) and is_latin)
            parts[-1].append(" " * is_spaced + glyph.text)
        else:
            looks = type_.is_bold, type_.is_pale, (type_.angle - angle) % 360, glyph.space
            spans.append(Span("", left, right, base, size, page, len(spans), *looks))
            parts.append([glyph.text])
        last = glyph
    for span, texts in zip(spans, parts, strict=True):
        text = "".join(texts).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        span.text = _UNDECODED.sub(
            UNKNOWN, re.sub("^[\uf020-\uf0ff](?![\ue000-\uf8ff])", "•", text)
        )
        yield span


def _shapes(parent: Any, outer: Any, rules: list[Rule], is_form: bool = False) -> Iterator[float]:
    """Adds to `rules`, and gives the area of each image."""
    own = raw.FS_MATRIX()
    for shape in _children(parent, is_form):
        kind = raw.FPDFPageObj_GetType(shape)
        if kind == raw.FPDF_PAGEOBJ_TEXT or not raw.FPDFPageObj_GetMatrix(shape, own):
            continue
        matrix = PdfMatrix.from_raw(own).multiply(outer)
        if kind == raw.FPDF_PAGEOBJ_FORM:
            yield from _shapes(shape, matrix, rules, is_form=True)
        elif kind == raw.FPDF_PAGEOBJ_IMAGE:
            rules += _rule([matrix.on_point(0, 0), matrix.on_point(1, 1)])  # some writers' lines
            yield abs(matrix.a * matrix.d - matrix.b * matrix.c)
        elif kind == raw.FPDF_PAGEOBJ_PATH:
            rules += _rules(shape, matrix)


def _rules(path: Any, matrix: Any) -> Iterator[Rule]:
    fill, stroke, x, y = ctypes.c_int(), ctypes.c_int(), ctypes.c_float(), ctypes.c_float()
    raw.FPDFPath_GetDrawMode(path, fill, stroke)
    figures: list[list[tuple[float, float]]] = []
    for n in range(raw.FPDFPath_CountSegments(path)):
        segment = raw.FPDFPath_GetPathSegment(path, n)
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        if not figures or raw.FPDFPathSegment_GetType(segment) != raw.FPDF_SEGMENT_LINETO:
            figures.append([])
        figures[-1].append(matrix.on_point(x.value, y.value))
    for points in figures:
        for corners in itertools.pairwise(points) if stroke else [points]:
            yield from _rule(corners)


def _rule(corners: Sequence[tuple[float, float]]) -> Iterator[Rule]:
    xs, ys = zip(*corners, strict=True)
    width, height = max(xs) - min(xs), max(ys) - min(ys)
    if height < _THIN < width:
        yield Rule(False, min(ys) + height / 2, min(xs), max(xs))
    elif width < _THIN < height:
        yield Rule(True, min(xs) + width / 2, min(ys), max(ys))


def _fields(page: Any, turn: Any, number: int) -> Iterator[Span]:
    """What is filled into a form, or typed onto the page."""
    form, box = page.formenv and page.formenv.raw, raw.FS_RECTF()

    def string(get: Any, *arguments: Any) -> str:
        buffer = (ctypes.c_ushort * (get(*arguments, None, 0) // 2 + 1))()
        get(*arguments, buffer, ctypes.sizeof(buffer))
        return " ".join(bytes(buffer).decode("utf-16-le", "replace").rstrip("\0").split())

    for n in range(raw.FPDFPage_GetAnnotCount(page.raw)):
        note, text = raw.FPDFPage_GetAnnot(page.raw, n), ""
        kind = raw.FPDFAnnot_GetFormFieldType(form, note) if form else -1
        if kind in _BOXES:
            text = "☐☑"[bool(raw.FPDFAnnot_IsChecked(form, note))]
        elif kind in _FIELDS:
            text = string(raw.FPDFAnnot_GetFormFieldValue, form, note)
        elif raw.FPDFAnnot_GetSubtype(note) == raw.FPDF_ANNOT_FREETEXT:
            text = string(raw.FPDFAnnot_GetStringValue, note, b"Contents")
        is_hidden = raw.FPDFAnnot_GetFlags(note) & raw.FPDF_ANNOT_FLAG_HIDDEN
        if text and not is_hidden and raw.FPDFAnnot_GetRect(note, box):
            left, top, right, bottom = turn.on_rect(box.left, box.bottom, box.right, box.top)
            right, base = min(right, left + 10 * len(text)), min(top + 18, (top + bottom) / 2 + 3)
            yield Span(text, left, right, base, 10, number, -1)
        raw.FPDFPage_CloseAnnot(note)
