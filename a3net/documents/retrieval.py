"""Which passages to read for a question, and how much each counts."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from a3net.documents.blocks import LONGEST_LABEL
from a3net.documents.passages import DocumentPassage
from a3net.documents.ranking import Index, Terms, distinct, subject_of, terms_of

MOST_READ = 4
MOST_READ_OF_FILES = 6
SHARE_OF_BEST = 0.6  # the least score that is worth reading
_LOOKED_AT = 60  # passages whose labels are compared with the question
_WITH_COPIES = 2000
_NAMING = 0.5  # what a term adds to BM25, at most, for being in a label that the question names
_SHARPNESS = 6


class Found(NamedTuple):
    passage: DocumentPassage
    weight: float = 1.0  # 1 for the best passage
    coverage: float = 1.0  # the share of the question, by its terms' weights, that the passage has


def retrieve(
    question: str,
    index: Index,
    digests: np.ndarray,
    passage_at: Callable[[int], DocumentPassage],
    is_structured: bool,
) -> dict[int, Found]:
    """The best few passages by their numbers, best first. There is at least one. Of those with
    equal `digests`, only the best counts."""
    asked = distinct(terms_of([subject_of(question)]))
    scores = index.scores(asked)
    numbers = _best(scores, digests, _LOOKED_AT if is_structured else MOST_READ)
    passages, scores = [passage_at(number) for number in numbers], scores[numbers]
    if is_structured:
        scores = scores + _NAMING * _naming(index, asked, passages)
    shares = scores / scores.max() if scores.any() else np.ones(len(scores))
    order = np.argsort(-shares, kind="stable")[:MOST_READ_OF_FILES]
    order = order[shares[order] >= SHARE_OF_BEST]
    weights = shares[order] ** (_SHARPNESS * is_structured)
    coverages = _coverage(index, asked, [passages[n] for n in order])
    return {
        numbers[n]: Found(passages[n], weight, coverage)
        for n, weight, coverage in zip(order, weights.tolist(), coverages.tolist(), strict=True)
    }


def _best(scores: np.ndarray, digests: np.ndarray, count: int) -> list[int]:
    near = np.flatnonzero(scores >= scores.max() / 4)
    near = near[np.argsort(-scores[near], kind="stable")[:_WITH_COPIES]]
    _, firsts = np.unique(digests[near], return_index=True)
    return near[np.sort(firsts)[:count]].tolist()


def _naming(index: Index, asked: Terms, passages: Sequence[DocumentPassage]) -> np.ndarray:
    """How well the question names each passage's headings and cells. A term counts by the share
    of its label that the question has: 保修 names the heading 保修, more than 保修以外的服务."""
    numbers: dict[str, int] = {}
    owned = [
        [
            numbers.setdefault(label, len(numbers))
            for label in [*passage.labels, *(text for cell in passage.cells for text in cell)]
            if len(label) <= LONGEST_LABEL
        ]
        for passage in passages
    ]
    terms = distinct(terms_of(list(numbers)))
    weights, is_asked = index.weights(terms), np.isin(terms.hashes, asked.hashes)
    totals = np.bincount(terms.owners, weights, len(numbers))
    named = np.bincount(terms.owners, weights * is_asked, len(numbers)) / np.maximum(totals, 1e-9)
    owners, columns = terms.owners[is_asked], asked.hashes.searchsorted(terms.hashes[is_asked])
    gains = np.zeros((len(numbers), len(asked.hashes)))
    gains[owners, columns] = named[owners] * weights[is_asked]
    return np.array([gains[labels].max(0, initial=0).sum() for labels in owned])


def _coverage(index: Index, asked: Terms, passages: Sequence[DocumentPassage]) -> np.ndarray:
    terms = distinct(terms_of([passage.ranked_string for passage in passages]))
    matched = Terms(*(values[np.isin(terms.hashes, asked.hashes)] for values in terms))
    total = index.weights(asked).sum() or 1.0
    return np.bincount(matched.owners, index.weights(matched), len(passages)) / total
