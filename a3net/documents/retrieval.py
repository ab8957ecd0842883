"""Which passages to read for a question, best first."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from a3net.documents.blocks import LONGEST_LABEL
from a3net.documents.cues import Cues
from a3net.documents.passages import DocumentPassage
from a3net.documents.tables import HEADER_ROW
from a3net.text.ranking import Index, Terms, distinct, subject_of, terms_of

MOST_READ = 4
SHARE_OF_BEST = 0.6  # the least score that is worth reading

# Of files' passages. They repeat their titles and headers, so a term counts little more for being
# said again, and counts for something however many passages have it.
_K1, _FLOOR = 0.6, 1.0
_TYPE_WEIGHT = 4.0  # in terms
_OUTSIDE_KEYWORDS = 0.6
_MOST_READ_OF_FILES = 6
_WITH_COPIES = 2000
_NAMING = 0.3  # what a term adds to BM25, at most, for being in a label that the question names
_ASIDE = 0.7  # the share of its score that a menu, sidebar or footer keeps
_HEADER_ROW = 0.8  # and that a table's header keeps


class Found(NamedTuple):
    passage: DocumentPassage
    cues: Cues  # of the question's wording that is nearest to the passage
    share: float = 1.0  # its score, as a share of the best passage's


PassageAt = Callable[[int], DocumentPassage]


def found_as(wordings: Sequence[Cues], passage: DocumentPassage, share: float = 1.0) -> Found:
    if len(wordings) == 1:
        return Found(passage, wordings[0], share)
    asked = distinct(terms_of([cues.text for cues in wordings]))
    has = np.isin(asked.hashes, terms_of([passage.ranked_string]).hashes)
    nearest = np.bincount(asked.owners, asked.weights * (has - 0.5), len(wordings)).argmax()
    return Found(passage, wordings[int(nearest)], share)


def best_texts(wordings: Sequence[Cues], index: Index) -> list[int]:
    """The numbers of the best few passages, by plain BM25. There is at least one."""
    each = (index.scores(distinct(terms_of([subject_of(cues.text)]))) for cues in wordings)
    scores = functools.reduce(np.maximum, each)
    near = np.flatnonzero(scores >= SHARE_OF_BEST * scores.max())
    return near[np.argsort(-scores[near], kind="stable")[:MOST_READ]].tolist()


def ranked(
    wordings: Sequence[Cues], index: Index, passage_at: PassageAt, digests: np.ndarray, count: int
) -> list[Found]:
    """By headings and cells too, best first. Of passages with equal `digests`, the best counts."""
    each = (index.scores(_asked([cues]), _K1, _FLOOR) for cues in wordings)
    scores = functools.reduce(np.maximum, each)
    numbers = _best(scores, digests, count)
    passages = [passage_at(number) for number in numbers]
    scores = scores[numbers] + _NAMING * _naming(index, _asked(wordings), passages)
    for n, block in enumerate(passage.block for passage in passages):
        is_header = block.cells and block.level == HEADER_ROW
        scores[n] *= (
            _HEADER_ROW if is_header else _ASIDE if block.is_aside and not block.cells else 1
        )
    shares = scores / (scores.max() or 1)
    order = np.argsort(-shares, kind="stable").tolist()
    return [found_as(wordings, passages[n], float(shares[n])) for n in order]


def worth_reading(found: Sequence[Found]) -> list[Found]:
    near = found[:_MOST_READ_OF_FILES]
    return [each for each in near if each.share >= SHARE_OF_BEST] or list(found[:1])


def rarity(index: Index, terms: Terms) -> np.ndarray:
    return index.weights(terms, _FLOOR)


def _asked(wordings: Sequence[Cues]) -> Terms:
    """A term that is not within a keyword counts less: a pair of characters across two words is
    rare, but means little."""
    types = "\n".join(cues.type_term for cues in wordings)
    asked = distinct(terms_of(["\n".join([*(cues.subject for cues in wordings), types])]))
    keywords = terms_of([word for cues in wordings for word, _ in cues.keywords])
    weights = asked.weights * np.where(np.isin(asked.hashes, keywords.hashes), 1, _OUTSIDE_KEYWORDS)
    weights[np.isin(asked.hashes, terms_of([types]).hashes)] = _TYPE_WEIGHT
    return asked._replace(weights=weights)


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
            for label in [*passage.labels, *(text for cell in passage.all_cells for text in cell)]
            if len(label) <= LONGEST_LABEL
        ]
        for passage in passages
    ]
    terms = distinct(terms_of(list(numbers)))
    weights, is_asked = rarity(index, terms), np.isin(terms.hashes, asked.hashes)
    totals = np.bincount(terms.owners, weights, len(numbers))
    named = np.bincount(terms.owners, weights * is_asked, len(numbers)) / np.maximum(totals, 1e-9)
    owners, columns = terms.owners[is_asked], asked.hashes.searchsorted(terms.hashes[is_asked])
    gains = np.zeros((len(numbers), len(asked.hashes)))
    gains[owners, columns] = named[owners] * weights[is_asked]
    return np.array([gains[labels].max(0, initial=0).sum() for labels in owned])
