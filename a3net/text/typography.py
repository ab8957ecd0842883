"""Plain text for what type alone says: superscripts, and the characters of symbol fonts."""

import itertools
from collections.abc import Iterable

_CIRCLED = "①②③④⑤⑥⑦⑧⑨⑩"
_FONTS = {
    "symbol": dict(enumerate(map(chr, range(32, 64)), 32))
    | dict(enumerate("≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}~", 0x40))
    | dict(enumerate("′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…", 0xA2))
    | dict(enumerate("⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊〈®©™∑", 0xC4)),
    "wingdings": dict(zip(b" lnopqrux\xa1\xa4\xa7\xa8\xd8", " ●■☐☐☐☐◆☒○◉▪☐➢", strict=True))
    | dict(enumerate(_CIRCLED, 0x81))
    | dict(enumerate("←→↑↓", 0xDF))
    | dict(enumerate("✗✓☒☑", 0xFB)),
    "wingdings2": dict(zip(b" *OPQRST\x98\x99\xa2\xa3", " ☐✗✓☒☑☒☒●○■☐", strict=True))
    | dict(enumerate(_CIRCLED, 0x6A)),
}
# For a symbol whose font is unknown: the codes that are all but unused in the other fonts.
SYMBOLS = {
    0xF000 + code: _FONTS["symbol" if code < 0xFB else "wingdings"][code]
    for code in b"m\xb0\xb1\xb3\xb4\xb7\xb8\xfb\xfc\xfd\xfe"
}


def from_symbol_font(text: str, font: str) -> str:
    """What `text` shows in `font`. A symbol font's codes are U+0020 or U+F020 and onwards."""
    table = _FONTS.get(font.lower().replace(" ", "").removesuffix("-regular").removesuffix("mt"))
    if table is None:
        return text if text.isprintable() else text.translate(SYMBOLS)
    return "".join(
        table.get(ord(c) & 0xFF, "\ufffd") if ord(c) >> 8 in (0, 0xF0) and c >= " " else c
        for c in text
    )


def caret(before: str, raised: str) -> str:
    """What goes before a superscript, so that 10⁴ does not become 104."""
    is_ordinal = raised.strip() in ("", "st", "nd", "rd", "th")
    return "^" * (before[-1:].isdigit() and not is_ordinal)


def join_runs(runs: Iterable[tuple[str, bool]]) -> str:
    """The text of runs, each with whether it is a superscript."""
    parts = [""]
    for is_raised, group in itertools.groupby((run for run in runs if run[0]), lambda run: run[1]):
        text = "".join(text for text, _ in group)
        parts.append(caret(parts[-1], text) * is_raised + text)
    return "".join(parts)
