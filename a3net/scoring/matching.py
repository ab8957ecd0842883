"""Whether an answer matches a gold answer, and why."""

from collections.abc import Sequence
from typing import Literal

from a3net.scoring.affixes import differ_by_affix
from a3net.scoring.lexicon import Lexicon

# The three in the middle are the reasons why only Fuzzy accepts an answer.
Verdict = Literal["strict", "rule", "place", "synonym", "wrong"]

NO_ANSWER = "no_answer"
NO_RESULT = "no_result"


def without_whitespace(text: str) -> str:
    # The official scorer runs on Python 2, to which U+180E is whitespace too.
    return "".join(text.split()).replace("\u180e", "")


def normalise(text: str) -> str:
    """An answer as it is compared: in lower case, with no whitespace."""
    # Python 2 lowers each character alone: İ gains no dot, and Σ has no final form.
    return without_whitespace(text).replace("İ", "i").replace("Σ", "σ").lower()


def verdict(gold: str, prediction: str, lexicon: Lexicon) -> Verdict:
    """The first reason to accept `prediction` for `gold`, or "wrong"."""
    gold, prediction = normalise(gold), normalise(prediction)
    if not gold or not prediction:
        return "wrong"
    if gold == prediction or (gold, prediction) == (NO_ANSWER, NO_RESULT):
        return "strict"
    if differ_by_affix(gold, prediction, lexicon):
        return "rule"
    if lexicon.gazetteer.same_place(gold, prediction):
        return "place"
    if lexicon.are_synonyms(gold, prediction):
        return "synonym"
    return "wrong"


def judge(golds: Sequence[str], answers: Sequence[str], lexicon: Lexicon) -> tuple[bool, bool]:
    """Whether any of one pair's answers matches any of its gold answers: (Strict, Fuzzy)."""
    verdicts = {verdict(gold, answer, lexicon) for gold in golds for answer in answers}
    return "strict" in verdicts, bool(verdicts - {"wrong"})
