"""Which passages to read for a question, and how much each counts."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from a3net.documents.blocks import LONGEST_LABEL
from a3net.documents.cues import Cues
from a3net.documents.passages import DocumentPassage
from a3net.documents.tables import HEADER_ROW
from a3net.text.ranking import Index, Terms, distinct, terms_of

MOST_READ = 4
SHARE_OF_BEST = 0.6  # the least score that is worth reading

# Of files' passages. They repeat their titles and headers, so a term counts little more for being
# said again, and counts for something however many passages have it.
_K1, _FLOOR = 0.3, 1.0
_NAME_WEIGHT = 2.5  # in a coverage, against another word
_TYPE_WEIGHT = 4.0  # in terms
_MOST_READ_OF_FILES = 6
_LOOKED_AT = 60  # passages whose labels are compared with the question
_WITH_COPIES = 2000
_NAMING = 0.6  # what a term adds to BM25, at most, for being in a label that the question names
_SHARPNESS = 8  # a passage's weight is its share of the best score, to this power
_ROW_SHARPNESS = 1.5  # in log-odds between two rows, for a score that differs by one term's weight
_LEAST_WEIGHT = 0.03
_ASIDE = 0.7  # the share of its score that a menu, sidebar or footer keeps
_HEADER_ROW_ODDS = 0.2


class Found(NamedTuple):
    passage: DocumentPassage
    weight: float = 1.0  # 1 for the best passage
    coverage: float = 1.0  # the share of the question's words that it has; rare ones count more


PassageAt = Callable[[int], DocumentPassage]


def retrieve_texts(cues: Cues, index: Index, passage_at: PassageAt) -> dict[int, Found]:
    """The best few passages by their numbers. There is at least one."""
    scores = index.scores(distinct(terms_of([cues.subject])))
    near = np.flatnonzero(scores >= SHARE_OF_BEST * scores.max())
    best = near[np.argsort(-scores[near], kind="stable")[:MOST_READ]]
    return {number: Found(passage_at(number)) for number in best.tolist()}


def retrieve_from_files(
    cues: Cues, index: Index, passage_at: PassageAt, digests: np.ndarray
) -> dict[int, Found]:
    """The same, by headings and cells too. Of passages with equal `digests`, the best counts."""
    asked = distinct(terms_of([f"{cues.subject}\n{cues.type_term}"]))
    asked.weights[np.isin(asked.hashes, terms_of([cues.type_term]).hashes)] = _TYPE_WEIGHT
    scores = index.scores(asked, _K1, _FLOOR)
    numbers = _best(scores, digests, _LOOKED_AT)
    passages = [passage_at(number) for number in numbers]
    scores = scores[numbers] + _NAMING * _naming(index, asked, passages)
    weights = _weights(index, asked, passages, scores)
    order = np.argsort(-weights, kind="stable")[:_MOST_READ_OF_FILES]
    order = order[weights[order] >= _LEAST_WEIGHT * weights.max()]
    coverages = _coverage(index, cues, [passages[n] for n in order])
    return {
        numbers[n]: Found(passages[n], float(weights[n]), coverage)
        for n, coverage in zip(order, coverages.tolist(), strict=True)
    }


def _weights(
    index: Index, asked: Terms, passages: Sequence[DocumentPassage], scores: np.ndarray
) -> np.ndarray:
    """Passages of prose can each add evidence. Rows are rivals, of which at most one is meant, so
    they share the weight of the best."""
    if not scores.any():
        return np.full(len(scores), 1 / len(scores))
    blocks = [passage.block for passage in passages]
    rows = np.array([bool(block.cells) for block in blocks])
    scores = scores * np.where([block.is_aside for block in blocks] & ~rows, _ASIDE, 1)
    weights = (scores / scores.max()) ** _SHARPNESS
    if rows.any():
        term = np.median(index.weights(asked, _FLOOR)[index.has(asked)])
        odds = np.exp(_ROW_SHARPNESS * (scores[rows] - scores[rows].max()) / term)
        odds[[block.level == HEADER_ROW for block in blocks if block.cells]] *= _HEADER_ROW_ODDS
        weights[rows] = weights[rows].max() * odds / odds.sum()
    return weights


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
    weights, is_asked = index.weights(terms, _FLOOR), np.isin(terms.hashes, asked.hashes)
    totals = np.bincount(terms.owners, weights, len(numbers))
    named = np.bincount(terms.owners, weights * is_asked, len(numbers)) / np.maximum(totals, 1e-9)
    owners, columns = terms.owners[is_asked], asked.hashes.searchsorted(terms.hashes[is_asked])
    gains = np.zeros((len(numbers), len(asked.hashes)))
    gains[owners, columns] = named[owners] * weights[is_asked]
    return np.array([gains[labels].max(0, initial=0).sum() for labels in owned])


def _coverage(index: Index, cues: Cues, passages: Sequence[DocumentPassage]) -> np.ndarray:
    # A pair of characters across two words is rare, but means little.
    words, names = cues.words()
    asked = distinct(terms_of([words]))
    weights = index.weights(asked, _FLOOR)
    weights[np.isin(asked.hashes, terms_of([names]).hashes)] *= _NAME_WEIGHT
    terms = terms_of([passage.ranked_string for passage in passages])
    has = [np.isin(asked.hashes, terms.hashes[terms.owners == n]) for n in range(len(passages))]
    return np.array(has) @ weights / (weights.sum() or 1)
