"""Plain text."""

from a3net.documents.blocks import Block, Document, Kind, Mark, join_blocks
from a3net.documents.outline import (
    LONGEST_HEADING,
    UNNUMBERED,
    by_looks,
    could_be_heading,
    in_a_sentence,
    outlined,
    starts_anew,
)


def read_plain(text: str) -> Document:
    """The document's text is the file's own. A short line that starts a paragraph is a heading."""
    lines = text.split("\n")
    groups: list[list[Block]] = []
    for number, line in enumerate(lines, 1):
        block = by_looks(Block(Kind.PARAGRAPH, line, [Mark(0, None, number)]))
        before, is_plain = lines[number - 2] if number > 1 else "", not starts_anew(line)
        is_first = before.rstrip()[-1:] in "。！？"  # or the line before is empty
        if is_plain and is_first and could_be_heading(line):
            after = "".join(lines[number : number + 1])
            if number == 1 and line[-1] not in ":：" and (not after.strip() or starts_anew(after)):
                block = block._replace(kind=Kind.HEADING, level=0)
            elif in_a_sentence(after) and not starts_anew(after):
                block = block._replace(kind=Kind.HEADING, level=UNNUMBERED)
        is_wrapped = len(before) > LONGEST_HEADING and before.rstrip()[-1:] not in "。！？；："
        if is_wrapped and line.strip() and is_plain and block.kind == Kind.PARAGRAPH:
            groups[-1].append(block)
        else:
            groups.append([block])
    return Document(
        outlined(join_blocks(g, "\n")._replace(kind=g[0].kind, level=g[0].level) for g in groups)
    )
