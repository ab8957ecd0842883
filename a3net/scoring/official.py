"""Exact match and F1 as the official scripts of SQuAD and CMRC 2018 compute them."""

import difflib
import re
import string
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from a3net.scoring.matching import NO_ANSWER, NO_RESULT

Script = Literal["squad", "cmrc"]

_ASCII_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(a|an|the)\b")
# The script also lists "……", which never matches, because it compares single characters.
_CMRC_PUNCTUATION = str.maketrans("", "", "-:_*^/\\~`+=，。：？！“”；’《》·、「」（）－～『』")
_CHINESE = re.compile("([\u4e00-\u9fa5])")
# The script gives other text to NLTK. These are the tokens that its Treebank rules split off.
_SPLIT_OFF = re.compile(
    r"""
      [;@\#$%&?!()\[\]{}<>"«»‘„\u2012-\u2015] | \.{2,} | ,(?!\d) | \.(?=[\])}>"'»\s]*$)
    | (?<=[^'\s])(?:n't|'(?:s|m|d|ll|re|ve)?)(?![\w'])
    """,
    re.VERBOSE,
)


def score_answer(golds: Sequence[str], answer: str, script: Script) -> tuple[float, float]:
    """One answer's exact match and F1, from 0 to 1, each against its nearest gold answer.

    "" is the answer that there is none.
    """
    answer = "" if answer in (NO_ANSWER, NO_RESULT) else answer
    return _SCRIPTS[script]([gold for gold in golds if gold != NO_ANSWER], answer)


def _squad(golds: list[str], answer: str) -> tuple[float, float]:
    targets, words = [words for gold in golds if (words := _words(gold))], _words(answer)
    if not targets:
        return float(not words), float(not words)
    f1 = max(_f1((Counter(gold) & Counter(words)).total(), gold, words) for gold in targets)
    return float(words in targets), f1


def _words(text: str) -> list[str]:
    return _ARTICLES.sub(" ", text.lower().translate(_ASCII_PUNCTUATION)).split()


def _cmrc(golds: list[str], answer: str) -> tuple[float, float]:
    plain, *targets = (t.lower().strip().translate(_CMRC_PUNCTUATION) for t in (answer, *golds))
    if not targets:  # CMRC has no such questions: they count as in SQuAD 2
        return float(not plain), float(not plain)
    tokens = _tokens(plain)
    f1 = max(_f1(_longest_run(gold, tokens), gold, tokens) for gold in map(_tokens, targets))
    return float(plain in targets), f1


def _tokens(text: str) -> list[str]:
    return [t for run in _CHINESE.split(text) for t in _SPLIT_OFF.sub(r" \g<0> ", run).split()]


def _longest_run(one: list[str], other: list[str]) -> int:
    return difflib.SequenceMatcher(None, one, other, autojunk=False).find_longest_match().size


def _f1(shared: int, gold: list[str], answer: list[str]) -> float:
    return 2 * shared / (len(gold) + len(answer)) if shared else 0.0


_SCRIPTS = {"squad": _squad, "cmrc": _cmrc}
