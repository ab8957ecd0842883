"""The labels of Word's numbered paragraphs, which the file holds only as rules."""

import re
from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element

from roman_numerals import RomanNumeral

from a3net.text.office_xml import value_of

_LEVELS = 9
_LARGEST = 3999  # a larger number is written in digits
_ENCLOSED = {"Paren": "⑴", "Fullstop": "⒈"}
_SERIES = {
    "ideographEnclosedCircle": "㈠㈡㈢㈣㈤㈥㈦㈧㈨㈩",
    "ideographTraditional": "甲乙丙丁戊己庚辛壬癸",
    "ideographZodiac": "子丑寅卯辰巳午未申酉戌亥",
}


class Numbering:
    """Counts a document's numbered paragraphs, which must be given in order."""

    def __init__(self, roots: Sequence[Element], styles: Mapping[str | None, Element]) -> None:
        self._lists = {n.get("numId"): n for root in roots for n in root.findall("num")}
        self._rules = {n.get("abstractNumId"): n for r in roots for n in r.findall("abstractNum")}
        self._styles = styles
        self._counts: dict[Element, dict[int, int]] = {}
        self._restarted: set[tuple[Element, int]] = set()

    def next_label(self, sources: Sequence[Element]) -> tuple[str, int | None]:
        """A paragraph's label and its depth in a list. `sources` are it and its styles."""
        ids, depths = (
            [value for source in sources if (value := value_of(source, f"pPr/numPr/{name}"))]
            for name in ("numId", "ilvl")
        )
        numbered = self._lists.get(ids[0]) if ids else None
        if numbered is None or (rules := self._rules_of(numbered)) is None:
            return "", None
        overrides = {int(o.get("ilvl", 0)): o for o in numbered.findall("lvlOverride")}
        levels = {int(level.get("ilvl", 0)): level for level in rules.findall("lvl")}
        levels |= {n: level for n, o in overrides.items() for level in o.findall("lvl")}
        styles = {source.get("styleId") for source in sources}
        linked = (n for n, level in levels.items() if value_of(level, "pStyle") in styles)
        depth = int(depths[0]) if depths else next(linked, 0)
        if depth not in levels:
            return "", None

        counts = self._counts.setdefault(rules, {})
        restart = value_of(overrides[depth], "startOverride") if depth in overrides else ""
        if restart and (numbered, depth) not in self._restarted:
            self._restarted.add((numbered, depth))
            counts[depth] = int(restart)
        else:
            counts[depth] = counts.get(depth, _first(levels[depth]) - 1) + 1
        for deeper in range(depth + 1, _LEVELS):
            # A level starts again after any outer one, or only after those up to a given one.
            after = value_of(levels[deeper], "lvlRestart") if deeper in levels else ""
            if not after or depth < int(after):
                counts.pop(deeper, None)

        def number(match: re.Match[str]) -> str:
            level = levels.get(n := int(match[1]) - 1, levels[depth])
            style = "" if levels[depth].find("isLgl") is not None else value_of(level, "numFmt")
            return spelled(counts.setdefault(n, _first(level)), style)

        if value_of(levels[depth], "numFmt") == "bullet":
            return "", depth
        return re.sub(r"%(\d)", number, value_of(levels[depth], "lvlText")).strip(), depth

    def _rules_of(self, numbered: Element) -> Element | None:
        rules = self._rules.get(value_of(numbered, "abstractNumId"))
        style = None if rules is None else self._styles.get(value_of(rules, "numStyleLink"))
        linked = None if style is None else self._lists.get(value_of(style, "pPr/numPr/numId"))
        return rules if linked is None else self._rules.get(value_of(linked, "abstractNumId"))


def _first(level: Element) -> int:
    return int(value_of(level, "start") or 0)


def spelled(number: int, style: str) -> str:
    if style == "none":
        return ""
    if not 0 < number <= _LARGEST:
        return str(number)
    if "Legal" in style:
        return _chinese(number, "零壹贰叁肆伍陆柒捌玖", "拾佰仟")
    if style.startswith("decimalEnclosed") and number <= 20:
        first = next((_ENCLOSED[end] for end in _ENCLOSED if style.endswith(end)), "①")
        return chr(ord(first) + number - 1)
    if "Counting" in style:
        return re.sub("^一十", "十", _chinese(number, "零一二三四五六七八九", "十百千"))
    if style.endswith(("Letter", "Roman")):
        letters = chr(ord("A") + (number - 1) % 26) * ((number + 25) // 26)
        text = letters if style.endswith("Letter") else str(RomanNumeral(number))
        return text.lower() if style.startswith("lower") else text
    if style.endswith("Digital"):
        return "".join("〇一二三四五六七八九"[int(digit)] for digit in str(number))
    series = _SERIES.get(style, "")
    return series[number - 1 : number] or str(number).zfill(2 * (style == "decimalZero"))


def _chinese(number: int, digits: str, units: str) -> str:
    places = zip(map(int, str(number)[::-1]), ["", *units], strict=False)
    text = "".join([digits[digit] + unit * bool(digit) for digit, unit in places][::-1])
    return re.sub("零+", "零", text).rstrip("零")
