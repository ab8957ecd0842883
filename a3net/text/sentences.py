"""Where a text's sentences are."""

import re

# A longer stretch with no stop ends at its last comma or space, or else at the limit.
_LONGEST = 150
_STOPS = r"。！？!?；;\n"
_SENTENCE = re.compile(
    rf"(?=\S)(?:[^{_STOPS}]{{0,{_LONGEST}}}(?:[{_STOPS}]{{1,9}}[”’」』）]{{0,3}}|\Z)"
    rf"|.{{1,{_LONGEST}}}[，,\s]|.{{1,{_LONGEST}}})"
)

Bounds = tuple[int, int]


def sentence_bounds(string: str) -> list[Bounds]:
    """Each sentence's start and end. Between them they hold all but whitespace."""
    return [match.span() for match in _SENTENCE.finditer(string)]
