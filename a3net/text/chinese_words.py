"""jieba's default segmentation, from jieba's own tables, in a fraction of its time.

It gives exactly the words of `jieba.cut`. The gain comes from taking logarithms once and from
finding the best path without building a graph. No result is remembered between calls. It also never
touches `jieba.cache`, which jieba would load, unchecked, from the shared temporary folder.
"""

import bisect
import functools
import math
import operator
import re
import sys
import warnings
from collections.abc import Mapping
from importlib.resources import files
from typing import NamedTuple

_RUN = re.compile(r"([\u4e00-\u9fd5a-zA-Z0-9+#&._%-]+)")
_CHINESE = re.compile(r"([\u4e00-\u9fd5]+)")
_LATIN = re.compile(r"([a-zA-Z0-9]+(?:\.\d+)?%?)")
_IMPOSSIBLE = -3.14e100  # jieba's logarithm of zero
_ONLY_A_PREFIX = -math.inf


class Dictionary(NamedTuple):
    words: list[str]
    counts: list[int]
    parts_of_speech: list[str]


@functools.cache
def dictionary() -> Dictionary:
    """jieba's, in the order of its file."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fields = files("jieba").joinpath("dict.txt").read_text(encoding="utf-8").split()
    # Interned, or looking at each word's tag would be a trip to memory.
    return Dictionary(
        fields[::3], list(map(int, fields[1::3])), list(map(sys.intern, fields[2::3]))
    )


class Segmenter:
    """A word enters its tables when a text first has the word's first character. Filling them with
    the whole dictionary would take longer than all the rest of an answer."""

    def __init__(self) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            from jieba.finalseg import emit_P, start_P, trans_P

        words, counts, _ = dictionary()
        self._order = sorted(range(len(words)), key=words.__getitem__)
        self._unknown = -math.log(sum(counts))
        self._seen: set[str] = set()
        self._scores: dict[str, float] = {}
        self._parts_of_speech: dict[str, str] = {}

        # The hidden Markov model's states: a character Begins, is in the Middle of or Ends a word,
        # or is a Single word.
        self._start = [start_P[state] for state in "BMES"]
        self._moves = [trans_P[a][b] for a, b in ("EB", "SB", "BM", "MM", "BE", "ME", "ES", "SS")]
        self._emitted = [emit_P[state] for state in "BMES"]
        self._emissions: dict[str, tuple[float, ...]] = {}

    def parts_of_speech(self, text: str) -> Mapping[str, str]:
        """By word, for at least the dictionary's words that are in `text`."""
        self._prepare(text)
        return self._parts_of_speech

    def cut(self, text: str) -> list[str]:
        """The words of a text that holds no whitespace."""
        self._prepare(text)
        words: list[str] = []
        for number, part in enumerate(_RUN.split(text)):
            if number % 2:
                self._cut_run(part, words)
            else:
                words.extend(part)
        return words

    def _prepare(self, text: str) -> None:
        """Threads may do this at once: they write the same values, and mark a character last."""
        if self._seen.issuperset(text):
            return
        words, counts, parts = dictionary()
        for character in set(text) - self._seen:
            first, stop = (
                find(self._order, character, key=lambda number: words[number][0])
                for find in (bisect.bisect_left, bisect.bisect_right)
            )
            own = self._order[first:stop]
            scores = {
                words[n][:end]: _ONLY_A_PREFIX for n in own for end in range(1, len(words[n]))
            }
            scores |= {words[n]: math.log(counts[n]) + self._unknown for n in own}
            self._scores.update(scores)
            self._parts_of_speech.update({words[n]: parts[n] for n in own})
            self._emissions[character] = tuple(e.get(character, _IMPOSSIBLE) for e in self._emitted)
            self._seen.add(character)

    def _cut_run(self, run: str, words: list[str]) -> None:
        """Add the likeliest sequence of dictionary words."""
        score_of, size = self._scores.get, len(run)
        best = [0.0] * (size + 1)  # the score of the rest of the run, from each place
        ends = list(range(1, size + 1))  # where the word that starts there ends
        for start in range(size - 1, -1, -1):
            top, end, score = _IMPOSSIBLE, start + 1, score_of(run[start])
            while score is not None:
                score += best[end]
                if score >= top:
                    top, ends[start] = score, end
                if end == size:
                    break
                end += 1
                score = score_of(run[start:end])
            best[start] = top if top > _IMPOSSIBLE else self._unknown + best[start + 1]

        start = loose = 0  # run[loose:start] is characters that joined no word
        while start < size:
            end = ends[start]
            if end - start > 1:
                if loose < start:
                    self._cut_loose(run[loose:start], words)
                words.append(run[start:end])
                loose = end
            start = end
        if loose < size:
            self._cut_loose(run[loose:], words)

    def _cut_loose(self, characters: str, words: list[str]) -> None:
        if len(characters) == 1 or characters in self._parts_of_speech:
            words.extend(characters)
            return
        for number, part in enumerate(_CHINESE.split(characters)):
            if number % 2:
                words.extend(self._guess_words(part))
            elif part:
                words.extend(filter(None, _LATIN.split(part)))

    def _guess_words(self, characters: str) -> list[str]:
        """Viterbi's algorithm, with jieba's order of additions and its way of breaking ties."""
        emissions = self._emissions
        eb, sb, bm, mm, be, me, es, ss = self._moves
        b, m, e, s = map(operator.add, self._start, emissions[characters[0]])
        # The best text that ends in each state, with spaces between its words.
        text_b = text_m = text_e = text_s = characters[0]
        for character in characters[1:]:
            emit_b, emit_m, emit_e, emit_s = emissions[character]
            e_b, s_b = e + eb + emit_b, s + sb + emit_b
            b_m, m_m = b + bm + emit_m, m + mm + emit_m
            b_e, m_e = b + be + emit_e, m + me + emit_e
            e_s, s_s = e + es + emit_s, s + ss + emit_s
            b, before_b = (s_b, text_s) if s_b >= e_b else (e_b, text_e)
            m, before_m = (m_m, text_m) if m_m >= b_m else (b_m, text_b)
            e, before_e = (m_e, text_m) if m_e >= b_e else (b_e, text_b)
            s, before_s = (s_s, text_s) if s_s >= e_s else (e_s, text_e)
            text_b, text_s = f"{before_b} {character}", f"{before_s} {character}"
            text_m, text_e = before_m + character, before_e + character
        return (text_s if s >= e else text_e).split()
