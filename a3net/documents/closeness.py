"""How much of a question stands near each place in a passage.

A word counts less for each stop between it and the place. So of two conditions in one sentence,
the one that the question quotes is closer to its own consequence than to the other's.
"""

import re
from collections.abc import Sequence

import numpy as np

from a3net.documents.cues import NUMERAL, Cues
from a3net.documents.passages import DocumentPassage
from a3net.documents.retrieval import rarity
from a3net.text.ranking import Index, distinct, terms_of

_PHRASE = re.compile(r"[^，、：；;。！？\n]+[，、：；;。！？\n]*")
_NEGATED = re.compile(rf"[不未非无]\w(?: ?{NUMERAL}+ ?\w)?")
_ENDS = re.compile(r"[。！？]|(?<![：:；;\n])\n")
# The share that a word keeps
_ACROSS, _ACROSS_OTHERS = {"、": 0.9, "，": 0.8, "：": 0.9}, 0.5  # across each stop,
_AFTER = 0.55  # for coming after the place,
_FAR = 0.3  # at any distance,
_IN_A_LABEL = 0.7  # and in a heading or lead-in.
_NAME_WEIGHT = 2.0  # against another keyword
_SLIGHT = 0.015  # a difference in closeness that means little


class Closeness:
    """`lacking` is the share of the keywords that the passage has not got, and `missing_name` the
    rarity, up to 1, of the rarest name or number among them. Rare words count more throughout."""

    def __init__(self, index: Index, cues: Cues, passage: DocumentPassage) -> None:
        if cells := passage.cells:  # a row's values describe each other, and a header only its own
            self._starts = [*(start for start, _ in passage.cell_bounds), passage.end]
            texts = [*(header for header, _ in cells), "\n".join(passage.block.empty)]
        else:
            phrases = list(_PHRASE.finditer(passage.document.text, passage.start, passage.end))
            self._starts, texts = [p.start() for p in phrases], [p[0] for p in phrases]
        kept = [_ACROSS.get(text[-1:], _ACROSS_OTHERS) for text in texts]
        self._distances = -np.log([1, *kept[:-1]]).cumsum()
        # What a sentence says before its colon holds for all that follows in the sentence.
        self._sentences = np.cumsum([0, *(bool(_ENDS.search(text)) for text in texts[:-1])])
        self._colons = np.flatnonzero(["：" in text or ":\n" in text for text in texts])

        # 不满八年 does not say 满八年.
        texts = [_NEGATED.sub(lambda m: m[0] if m[0][:2] in cues.text else "\n", t) for t in texts]
        asked = distinct(terms_of([cues.subject]))
        own = terms_of([*texts, "\n".join([*passage.labels, *(value for _, value in cells)])])
        has, is_asked = (
            np.zeros((len(texts) + 1, len(asked.hashes))),
            np.isin(own.hashes, asked.hashes),
        )
        has[own.owners[is_asked], asked.hashes.searchsorted(own.hashes[is_asked])] = 1
        self._has, self._in_labels = has[:-1], has[-1] * (1 if cells else _IN_A_LABEL)

        words = terms_of([word for word, _ in cues.keywords])
        is_name = np.array([name for _, name in cues.keywords], bool)
        weights = rarity(index, asked)
        keywords = weights * np.isin(asked.hashes, words.hashes)
        keywords[np.isin(asked.hashes, words.hashes[is_name[words.owners]])] *= _NAME_WEIGHT
        self._wording, self._keywords = (w / (w.sum() or 1) for w in (weights, keywords))

        rare, lacks = np.zeros(len(is_name)), np.zeros(len(is_name), bool)
        np.maximum.at(rare, words.owners, rarity(index, words) / words.weights)
        lacks[words.owners[~np.isin(words.hashes, own.hashes)]] = True
        rarest = np.log(2 * len(index.lengths) + 2) + 1
        self.lacking = float(rare @ lacks / (rare.sum() or 1))
        self.missing_name = float(rare[lacks & is_name].max(initial=0) / rarest)

    def at(self, offset: int) -> float:
        """The share of the keywords that stand near."""
        return float(self._keywords @ np.maximum(self._nearness(offset), self._in_labels))

    def outmatched(self, offset: int, rivals: Sequence[int]) -> float:
        """Up to 1, if all the question's wording that tells a rival from this place is nearer to
        the rival."""
        own = self._nearness(offset)
        leads = (self._wording * (self._nearness(rival) - own) for rival in rivals)
        return max([0.0, *(float(d.sum() / (np.abs(d).sum() + _SLIGHT)) for d in leads)]) ** 2

    def _nearness(self, offset: int) -> np.ndarray:
        """Of each of the question's terms."""
        if (own := int(np.searchsorted(self._starts, offset, "right")) - 1) < 0:
            return np.zeros(len(self._wording))
        kept = np.exp(-np.abs(self._distances - self._distances[own]))
        kept[own + 1 :] *= _AFTER
        first = np.searchsorted(self._sentences, self._sentences[own])
        if len(colons := self._colons[(first <= self._colons) & (self._colons < own)]):
            kept[first : colons[0] + 1] = 1
        return (self._has.T * np.maximum(kept, _FAR)).max(1)
