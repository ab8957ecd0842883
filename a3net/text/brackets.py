"""An answer without the brackets and quotation marks that are no part of it."""

from a3net.text.sentences import Bounds

_OPENING, _CLOSING = '《〈「『【“‘（(["', '》〉」』】”’）)]"'
_CLOSER = dict(zip(_OPENING, _CLOSING, strict=True))
_OPENER = dict(zip(_CLOSING, _OPENING, strict=True))


def trim_brackets(text: str, start: int, end: int) -> Bounds:
    """Drop the marks at a span's ends that enclose all of it, or lack their partner in it."""
    while end - start > 1:
        first, inner, last = text[start], text[start + 1 : end - 1], text[end - 1]
        if _CLOSER.get(first) == last and inner.strip() and last not in inner:
            start, end = start + 1, end - 1
        elif first in _CLOSER and _CLOSER[first] not in inner + last:
            start += 1
        elif last in _OPENER and _OPENER[last] not in first + inner:
            end -= 1
        else:
            break
        kept = text[start:end]
        start, end = end - len(kept.lstrip()), start + len(kept.rstrip())
    return start, end
