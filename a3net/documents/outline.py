"""The structure that any text shows by its numbering: headings, clauses and list items."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from a3net.documents.blocks import GUESSED, Block, Kind

LONGEST_HEADING = 30
UNNUMBERED = GUESSED + 10  # the level of a heading that is only bold, or stands alone
_DEEPEST = 12
_DIGITS = dict(zip("零一二三四五六七八九〇", [*range(10), 0], strict=True))
_UNITS = {"十": 10, "百": 100, "千": 1000}
_CHINESE = f"[{''.join([*_DIGITS, *_UNITS])}]{{1,8}}"
_COUNT = rf"(?:\d{{1,4}}|{_CHINESE})"
_REFERENCE = "规定|規定|的|第|所|中的|、|至|和|及|或|，"  # 第三条规定… starts no article
# A style that is named earlier never stands under one that is named later, up to `series`.
_STYLES = {
    "part": rf"第\s*{_COUNT}\s*(?:编|編|篇|部分)(?!{_REFERENCE})",
    "chapter": rf"第\s*{_COUNT}\s*章(?!{_REFERENCE})|附\s*[录錄](?:\s*[A-Z]\b)?(?=[^。，]*$)",
    "section": rf"第\s*{_COUNT}\s*[节節](?!{_REFERENCE}|课)",
    "article": rf"第\s*{_COUNT}\s*[条條](?:之{_CHINESE})?(?!{_REFERENCE})",
    "series": f"{_CHINESE}、",
    "dotted": r"\d{1,2}(?:[.．]\d{1,2}){1,5}(?:[.．、](?!\d)|(?![\d.%]|\s*[倍万亿元米]))",
    "bare": r"\d{1,2}(?=\s+[^\W\d])",
    "item": rf"[(（]\s*(?:{_COUNT}|[a-zA-Z])\s*[)）]|(?:\d{{1,3}}|[a-zA-Z]|{_CHINESE})[)）]|[①-⒛]"
    rf"|(?:\d{{1,3}}|{_CHINESE})(?:、|[.．](?!\d))|[a-z]\.(?=\s)",
}
_RANKS = {style: rank for rank, style in enumerate(_STYLES)}
_NUMBER = re.compile(r"\s*(?:" + "|".join(f"(?P<{n}>{p})" for n, p in _STYLES.items()) + ")")
_VALUE = re.compile(rf"\d+|{_CHINESE}|[a-zA-Z]")
_BULLET = re.compile(r"\s*(?:[-*+]\s|[•·●○■◆▪➢►]|——)")
_IN_A_SENTENCE = re.compile(r"[。，；;,！!]|\S\t.*\t|[:：]\s*\S|\.\s*$|\.{3}|…")
_STOPPED = re.compile(r"[。；！]|[:：.,，]$")
_CAPTION = re.compile(r"(?:表|Table)\s*[A-Z]?\d[\d.-]*[\s:：][^。]{1,60}")
IN_CONTENTS = re.compile(r"(?:[.·…]\s?){4}\s*\d+$|\t\d+$")


class _Number(NamedTuple):
    length: int
    style: str
    form: tuple[object, ...]  # what it shares with its siblings
    values: tuple[int, ...]  # (5, 4) for 5.4
    is_title: bool


@dataclass
class _Run:
    """Siblings in the outline."""

    last: _Number
    tier: int
    members: list[int] = field(default_factory=list)


def could_be_heading(text: str) -> bool:
    return 0 < len(text.strip()) <= LONGEST_HEADING and not in_a_sentence(text)


def in_a_sentence(text: str) -> bool:
    return bool(_IN_A_SENTENCE.search(text.strip()))


def starts_anew(text: str) -> bool:
    """Whether a line starts with a number, a bullet or a table's name."""
    found = _NUMBER.match(text)
    return bool((found and not found["bare"]) or _BULLET.match(text) or _CAPTION.fullmatch(text))


def by_looks(block: Block, is_bold: bool = False) -> Block:
    """A paragraph as the caption, heading or bullet that it is typed to be, if any."""
    if _CAPTION.fullmatch(block.text):
        return block._replace(kind=Kind.CAPTION)
    if is_bold and len(block.text) <= 2 * LONGEST_HEADING and not _STOPPED.search(block.text):
        return block._replace(kind=Kind.HEADING, level=UNNUMBERED)
    return block._replace(kind=Kind.ITEM, level=1) if _BULLET.match(block.text) else block


def outlined(source: Iterable[Block]) -> list[Block]:
    """Each numbered block gets its `number` and `tier`, and becomes a heading, clause or item."""
    blocks = list(source)
    numbers = _numbers(blocks)
    for run in _runs(blocks, numbers):
        style, members = run.last.style, run.members
        # The last of a list is followed by other text anyway, so it says nothing.
        followed = [_has_text_under(blocks, numbers, n) for n in members[:-1] or members]
        has_text = sum(followed) > len(followed) / 2
        if style == "bare" and not has_text:
            continue
        owns = _RANKS[style] <= _RANKS["dotted"] or has_text
        for n in members:
            block, number = blocks[n], numbers[n]
            if _is_marked(block):
                kind, level = block.kind, block.level
            elif block.kind == Kind.HEADING or (owns and number.is_title):
                kind, level = Kind.HEADING, GUESSED
            elif owns and (style != "item" or len(members) > 1):
                kind, level = Kind.PARAGRAPH, 0
            else:
                kind, level = Kind.ITEM, block.level or 1
            blocks[n] = block._replace(kind=kind, level=level, number=number.length, tier=run.tier)
    return blocks


def _is_marked(block: Block) -> bool:
    """Whether the file itself says that this is a heading."""
    return block.kind == Kind.HEADING and block.level < GUESSED


def _numbers(blocks: list[Block]) -> dict[int, _Number]:
    numbers = {}
    for n, block in enumerate(blocks):
        found = block.kind <= Kind.ITEM and _NUMBER.match(block.text)
        if not found or block.is_aside or block.links or IN_CONTENTS.search(block.text[-20:]):
            continue
        style, label = found.lastgroup or "", unicodedata.normalize("NFKC", found[0].strip())
        values = tuple(map(_value, _VALUE.findall(label))) or (0,)
        form: tuple[object, ...] = (style, len(values) if style == "dotted" else 0)
        if style == "item":
            shape = _VALUE.sub(lambda v: "1" * v[0].isdigit() or "a" * v[0].isascii(), label)
            form = shape, block.level if block.kind == Kind.ITEM else 0
        rest = block.text[found.end() :].strip().lstrip(":：")
        is_title = block.kind == Kind.HEADING or could_be_heading(rest or label)
        if style != "bare" or is_title:
            values = values if style == "dotted" else values[:1]
            numbers[n] = _Number(found.end(), style, form, values, is_title)

    # 2.5 and 3 start sentences too. As a clause's number, each has a neighbour in the outline.
    present = {number.values for number in numbers.values() if number.style != "article"}

    def is_believed(text: str, number: _Number) -> bool:
        *above, last = number.values
        near = {(*above, last - 1), (*above, last + 1), (*above, last, 1)}
        if number.style == "dotted":
            is_set_off = text[number.length - 1] in ".．、" or (
                number.is_title and text[number.length :][:1].isspace() and last > 0
            )
            is_first = last == 1 and tuple(above) in present
            return is_set_off or is_first or not present.isdisjoint(near)
        return number.style != "bare" or not present.isdisjoint(near)

    return {n: number for n, number in numbers.items() if is_believed(blocks[n].text, number)}


def _value(text: str) -> int:
    if text.isdecimal():
        return int(text)
    if text.isascii():
        return ord(text.lower()) - ord("a") + 1
    total = digit = 0
    for character in text:
        if character in _UNITS:
            total, digit = total + (digit or 1) * _UNITS[character], 0
        else:
            digit = 10 * digit + _DIGITS[character]
    return total + digit


def _runs(blocks: list[Block], numbers: dict[int, _Number]) -> list[_Run]:
    runs: list[_Run] = []
    open_: list[_Run] = []
    for n, block in enumerate(blocks):
        if is_marked := _is_marked(block):
            open_.clear()
        if not (number := numbers.get(n)):
            continue
        if (sibling := _sibling(open_, number)) is not None:
            del open_[sibling + 1 :]
        else:
            while open_ and (len(open_) == _DEEPEST or not _can_hold(open_[-1].last, number)):
                open_.pop()
            open_.append(_Run(number, open_[-1].tier + 1 if open_ else 1))
            runs.append(open_[-1])
        open_[-1].last = number
        open_[-1].members.append(n)
        if is_marked and number.style in ("series", "bare", "item"):
            open_[-1].last = number._replace(form=())  # a list under it may count in the same way
    return runs


def _sibling(open_: list[_Run], number: _Number) -> int | None:
    """Which open run a number continues: best, one that it follows directly and looks like."""
    fits = [
        (last.values[-1] + 1 == number.values[-1], last.is_title == number.is_title, depth)
        for depth, last in enumerate(run.last for run in open_)
        if last.form == number.form
        and last.values[:-1] == number.values[:-1]
        and last.values < number.values
    ]
    return max(fits)[2] if fits else None


def _can_hold(outer: _Number, inner: _Number) -> bool:
    if inner.style == "dotted" and outer.style in ("dotted", "bare", "item"):
        return outer.values == inner.values[: len(outer.values)] != inner.values
    if outer.form == inner.form:  # the count starts again
        return outer.style == "item" and outer.is_title and not inner.is_title
    is_amendment = (outer.style, inner.style) == ("series", "article")
    return is_amendment or _RANKS[outer.style] <= _RANKS[inner.style]


def _has_text_under(blocks: list[Block], numbers: dict[int, _Number], n: int) -> bool:
    """Whether what follows a numbered block is its section, and no part of the same list."""
    m = next((m for m in range(n + 1, min(n + 4, len(blocks))) if blocks[m].text.strip()), None)
    if m is None or _is_marked(blocks[m]):
        return False
    if m not in numbers:
        return blocks[m].kind != Kind.CODE and (not blocks[m].level or not blocks[n].level)
    is_typed_title = numbers[n].is_title and blocks[n].kind != Kind.ITEM
    return _can_hold(numbers[n], numbers[m]) and (is_typed_title or numbers[m].style == "dotted")
