"""Hold questions out in connected groups, so that no question or passage is on two sides."""

import functools
import unicodedata
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np


def text_key(text: str) -> str:
    """Equal for texts that differ only in punctuation, spacing, width or case."""
    plain = "".join(unicodedata.normalize("NFKC", text).lower().split())
    return plain.translate(_punctuation()) or plain


@functools.cache
def _punctuation() -> list[int | None]:
    """A table for `str.translate` that deletes it. Unicode's higher planes have none."""
    return [None if unicodedata.category(chr(n))[0] == "P" else n for n in range(0x20000)]


def numbered(keys: Iterable[Hashable]) -> np.ndarray:
    """0, 1, 0, 2...: the same number for equal keys."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)


@dataclass(frozen=True)
class Links:
    """For each question-passage pair: its question's and its passage's number, which equal texts
    share, the record that it came in, and whether the passage holds the answer."""

    questions: np.ndarray
    passages: np.ndarray
    records: np.ndarray
    positive: np.ndarray

    def __getitem__(self, pairs: np.ndarray) -> "Links":
        return Links(*(column[pairs] for column in vars(self).values()))

    def hold_out(self, order: np.ndarray, size: int, parts: int = 1) -> np.ndarray | None:
        """Each pair's side: 0 for training, 1 to `parts` for the held-out parts, -1 for none.

        Each part gets about `size` of the questions in `order`, in whole groups. If common passages
        join too many questions for that, a record stays with its rarest positive passage, and any
        other passage is kept on one side alone. None if even so a part would be under half full.
        """
        for binding in np.arange(len(self.questions)), self._rarest_passages():
            groups = self._groups(binding)
            if (of_groups := _fill(groups, order, size, parts)) is not None:
                sides = of_groups[groups[self.questions]]
                homes = np.full(self.passages.max() + 1, parts)
                np.minimum.at(homes, self.passages, sides)
                homes[self.passages[binding]] = sides[binding]
                return np.where(homes[self.passages] == sides, sides, -1)
        return None

    def _groups(self, pairs: np.ndarray) -> np.ndarray:
        """Each question's connected group, in the graph whose edges are these pairs."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        questions = self.questions.max() + 1
        nodes = questions + self.passages.max() + 1
        edges = self.questions[pairs], questions + self.passages[pairs]
        graph = coo_array((np.ones(len(pairs), bool), edges), shape=(nodes, nodes))
        return connected_components(graph, directed=False)[1][:questions]

    def _rarest_passages(self) -> np.ndarray:
        """One pair of each record: that of its least shared passage, a positive if it has any."""
        uses = np.bincount(self.passages)[self.passages]
        ranked = np.lexsort((uses, ~self.positive))
        return ranked[np.unique(self.records[ranked], return_index=True)[1]]


def _fill(groups: np.ndarray, order: np.ndarray, size: int, parts: int) -> np.ndarray | None:
    """Each group's side. The largest group always stays in training."""
    counts = np.bincount(groups[order], minlength=groups.max() + 1)
    # A group queues where its lowest question does, so a large one is no likelier to be drawn.
    ascending = np.sort(order)
    lowest = ascending[np.unique(groups[ascending], return_index=True)[1]]
    queue = groups[order[np.isin(order, lowest)]].tolist()
    queue.remove(max(reversed(queue), key=counts.__getitem__))
    sides = np.zeros(len(counts), np.int64)
    for part in range(1, parts + 1):
        room = size
        for group in queue:
            if not sides[group] and counts[group] < 2 * room:  # it brings the part nearer its size
                sides[group], room = part, room - counts[group]
        if 2 * room > size:
            if not (left := [group for group in queue if not sides[group]]):
                return None
            sides[min(left, key=counts.__getitem__)] = part
    return sides
