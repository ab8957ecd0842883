"""Plain text, and the structure that any text shows by its numbering alone."""

import re

from a3net.documents.blocks import GUESSED, Block, Document, Kind, Mark, join_blocks

_LONGEST_HEADING = 30
UNNUMBERED = GUESSED + 10  # the level of a heading that is only bold, or stands alone
_NUMBER = "[0-9一二三四五六七八九十百千零〇]+"
# Outermost first.
_HEADINGS = [
    re.compile(pattern)
    for pattern in (
        f"第{_NUMBER}(?:编|編|篇|部分)",
        rf"第{_NUMBER}章|附\s*[录錄]",
        f"第{_NUMBER}[节節]",
        "[一二三四五六七八九十]+、",
        r"\d{1,2}\.\d{1,2}\s+[^\W\d]",
        r"\d{1,2}\.\d{1,2}\.\d{1,2}\s+[^\W\d]",
    )
]
_IN_A_SENTENCE = re.compile(r"[。，；;,！!\t]|[:：]\s*\S|\.\s*$|\.{3}|…")
_STOPPED = re.compile(r"[。；！]|[:：.,，]$")
ITEM = re.compile(
    rf"\s*(?:[-*+]\s|[•·●○■□◆▪]|——|[(（]{_NUMBER}[)）]|[a-z0-9]{{1,2}}[)）]|[①-⑳]"
    rf"|{_NUMBER}(?:、|[.．](?!\d)))"
)
_CAPTION = re.compile(r"(?:表|Table)\s*[A-Z]?\d[\d.-]*[\s:：][^。]{1,60}")
ARTICLE = re.compile(rf"\s*第{_NUMBER}[条條]\s")


def could_be_heading(text: str) -> bool:
    return 0 < len(text.strip()) <= _LONGEST_HEADING and not _IN_A_SENTENCE.search(text.strip())


def by_looks(block: Block, is_bold: bool = False) -> Block:
    """A paragraph as the heading or list item that it is typed to be, if any."""
    if _CAPTION.fullmatch(block.text):
        return block._replace(kind=Kind.CAPTION)
    if could_be_heading(block.text):
        for level, pattern in enumerate(_HEADINGS, GUESSED):
            if pattern.match(block.text.strip()):
                return block._replace(kind=Kind.HEADING, level=level)
    if is_bold and len(block.text) <= 2 * _LONGEST_HEADING and not _STOPPED.search(block.text):
        return block._replace(kind=Kind.HEADING, level=UNNUMBERED)
    return block._replace(kind=Kind.ITEM, level=1) if ITEM.match(block.text) else block


def read_plain(text: str) -> Document:
    """The document's text is the file's own. A short line that starts a paragraph is a heading."""
    lines = text.split("\n")
    groups: list[list[Block]] = []
    for number, line in enumerate(lines, 1):
        block = by_looks(Block(Kind.PARAGRAPH, line, [Mark(0, None, number)]))
        before = lines[number - 2] if number > 1 else ""
        starts_anew = before.rstrip()[-1:] in "。！？"  # or the line before is empty
        if block.kind == Kind.PARAGRAPH and starts_anew and could_be_heading(line):
            after = "".join(lines[number : number + 1])
            if number == 1 and not after.strip():
                block = block._replace(kind=Kind.HEADING, level=0)
            elif _IN_A_SENTENCE.search(after) and not ITEM.match(after):
                block = block._replace(kind=Kind.HEADING, level=UNNUMBERED)
        is_wrapped = len(before) > _LONGEST_HEADING and before.rstrip()[-1:] not in "。！？；："
        if is_wrapped and line.strip() and block.kind == Kind.PARAGRAPH:
            groups[-1].append(block)
        else:
            groups.append([block])
    return Document(
        [join_blocks(g, "\n")._replace(kind=g[0].kind, level=g[0].level) for g in groups]
    )
