"""A page's article, told apart from its menus and its dateline where no tag does so."""

import itertools
import re

from a3net.documents.blocks import LONGEST_LABEL, Block, Kind
from a3net.documents.outline import UNNUMBERED

TITLE_LEVEL = 8  # of a heading that no tag marks: under those that one does, over numbered ones
_SHORTEST_MENU = 4  # links
_DATELINE = re.compile(
    r"[发發更](?:布|佈|表|新)(?:时间|時間|日期|于)|(?:来源|來源|[浏点]\w+数)\s*[:：]"
)


def find_article(blocks: list[Block]) -> list[Block]:
    """The same blocks, with menus and the dateline set aside, and the title as a heading."""
    blocks = blocks.copy()
    _set_menus_aside(blocks)
    _find_title(blocks)
    _set_menu_headings_aside(blocks)
    return blocks


def _set_menus_aside(blocks: list[Block]) -> None:
    """A menu is a run of links that no colon leads into."""
    for _, group in itertools.groupby(range(len(blocks)), lambda n: blocks[n].links > 0):
        run = list(group)
        is_list = run[0] > 0 and blocks[run[0] - 1].text.endswith((":", "："))
        if sum(blocks[n].links for n in run) >= _SHORTEST_MENU and not is_list:
            for number in run:
                blocks[number] = blocks[number]._replace(is_aside=True)


def _find_title(blocks: list[Block]) -> None:
    """Before the first sentence or table: the line over the dateline, or the first bold one."""
    main = (n for n, block in enumerate(blocks) if not block.is_aside)
    top = list(itertools.takewhile(lambda n: _is_label(blocks[n]), main))
    titles = [n for n in top if blocks[n].kind == Kind.HEADING and blocks[n].level == UNNUMBERED]
    dated = [
        n for n in top if blocks[n].kind == Kind.PARAGRAPH and _DATELINE.search(blocks[n].text)
    ]
    if dated:
        titles = [n for n in top if n < dated[0] and not blocks[n].links][-1:]
    for number in dated:
        blocks[number] = blocks[number]._replace(is_aside=True)
    for number in titles[:1]:
        title = blocks[number]
        level = title.level if title.kind == Kind.HEADING else TITLE_LEVEL
        blocks[number] = title._replace(kind=Kind.HEADING, level=min(level, TITLE_LEVEL))


def _is_label(block: Block) -> bool:
    return block.kind != Kind.ROW and len(block.text) <= LONGEST_LABEL and "。" not in block.text


def _set_menu_headings_aside(blocks: list[Block]) -> None:
    """Or a sidebar's heading would stand over the article that follows it."""
    main = [n for n, block in enumerate(blocks) if not block.is_aside]
    for number, after in itertools.pairwise(main):
        heading, title = blocks[number], blocks[after]
        is_over_menu = after > number + 1 and blocks[number + 1].links and heading.level > 1
        if (
            is_over_menu
            and heading.kind == title.kind == Kind.HEADING
            and title.level == TITLE_LEVEL
        ):
            blocks[number] = heading._replace(is_aside=True)
