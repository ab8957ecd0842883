"""Traditional characters as simplified ones, one for one, so that offsets are kept."""

import functools
from typing import Any

from a3net.text.segmentation import Text, segment


class _Table(dict[int, int]):
    """For `str.translate`. OpenCC is asked about each character once."""

    def __missing__(self, code: int) -> int:
        is_han = 0x3400 <= code <= 0x9FFF or 0x20000 <= code <= 0x323AF
        converted = _opencc().convert(chr(code)) if is_han else ""
        self[code] = ord(converted) if len(converted) == 1 else code
        return self[code]


_TABLE = _Table()
# Large enough for the open data's traditional texts, which each epoch meets in another order.
_segment = functools.lru_cache(maxsize=16384)(segment)


def to_simplified(string: str) -> str:
    return string.translate(_TABLE)


def simplified(text: Text) -> Text:
    """Segmented anew if it changed, as the dictionary knows only simplified words."""
    string = to_simplified(text.string)
    return text if string == text.string else _segment(string, text.segmentation or "jieba")


@functools.cache
def _opencc() -> Any:
    import opencc

    return opencc.OpenCC("t2s")
