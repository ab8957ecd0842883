"""BM25 on characters and their bigrams, which needs no segmentation."""

import logging
import operator
import re
import unicodedata
from collections.abc import Iterable

import numpy as np

from a3net.text.script import to_simplified

MOST_READ = 4
SHARE_OF_BEST = 0.6  # the least score that is worth reading
_WORD = re.compile(r"\w+")


class Index:
    def __init__(self, strings: Iterable[str]) -> None:
        import bm25s

        logging.getLogger("bm25s").setLevel(logging.WARNING)  # it sets itself to DEBUG
        ids = self._ids = {"": 0}  # every passage and question has this term, so none is empty
        corpus = [[ids.setdefault(term, len(ids)) for term in _terms(s)] for s in strings]
        self._bm25 = bm25s.BM25(k1=0.9, b=0.4)
        self._bm25.index((corpus, ids), show_progress=False)

    def search(self, question: str) -> list[int]:
        """The numbers of the best few strings, best first. There is at least one."""
        known = [self._ids[term] for term in dict.fromkeys(_terms(question)) if term in self._ids]
        scores = self._bm25.get_scores_from_ids(known)
        near = np.flatnonzero(scores >= SHARE_OF_BEST * scores.max())
        return near[np.argsort(-scores[near], kind="stable")[:MOST_READ]].tolist()


def _terms(string: str) -> list[str]:
    terms = [""]
    for run in _WORD.findall(to_simplified(unicodedata.normalize("NFKC", string)).lower()):
        terms += run
        terms += map(operator.add, run, run[1:])
    return terms
