"""A question and a passage: what a model reads, wherever it came from."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from a3net.text.segmentation import Text


@dataclass(frozen=True, slots=True)
class Pair:
    """One question with one passage. The optional arrays have a 0 or 1 for each passage word."""

    question: Text
    passage: Text
    # [occurrences, 2] int32: the start and end, in characters, of each place the answer stands.
    answers: np.ndarray = field(default_factory=lambda: np.zeros((0, 2), np.int32))
    # The data set's own "the word is in the question" feature, if it has one.
    in_question: np.ndarray | None = None
    # Alternative "the word is in another passage of this question" features.
    in_others: Sequence[np.ndarray] = ()
