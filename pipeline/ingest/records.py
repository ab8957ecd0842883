"""What every reader yields, whatever the file's layout."""

from dataclasses import dataclass
from typing import Literal

# A hit negative holds the answer string without answering the question.
Kind = Literal["positive", "hit_negative", "negative", "unlabelled"]


# Not frozen, which would make these several times slower to build.
@dataclass(slots=True)
class Passage:
    """A passage with its labels. Where the file gives `words`, `text` is their concatenation."""

    id: str
    text: str
    kind: Kind
    # The gold answers as the scorer needs them: (NO_ANSWER,) if there is none, () if unlabelled.
    answers: tuple[str, ...] = ()
    words: tuple[str, ...] | None = None
    # Character spans that the file's word labels or answer offsets mark; None if it has neither.
    marked: tuple[tuple[int, int], ...] | None = None
    # The file's own features, a byte (0 or 1) for each of `words`. `in_others` has one entry for
    # each other passage of the question, never the passage's own.
    in_question: bytes | None = None
    in_others: tuple[bytes, ...] | None = None


@dataclass(slots=True)
class Question:
    """A question with its passages, in the file's order."""

    id: str
    text: str
    passages: tuple[Passage, ...]
    words: tuple[str, ...] | None = None
