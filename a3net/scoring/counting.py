"""Scores over many pairs, and the vote that turns a question's pairs into one."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from a3net.scoring.lexicon import Lexicon
from a3net.scoring.matching import NO_ANSWER, NO_RESULT, judge, normalise, without_whitespace


def score(
    golds: Sequence[Sequence[str]], answers: Sequence[Sequence[str]], lexicon: Lexicon
) -> dict[str, Any]:
    """Strict, Fuzzy and character F1 in percent. Both arguments hold a list of texts a pair."""
    pairs = list(zip(golds, answers, strict=True))
    if any(isinstance(texts, str) for pair in pairs for texts in pair):
        raise TypeError("Each pair needs a list of answers, not one string.")
    judged = [judge(gold, given, lexicon) for gold, given in pairs]
    produced, total = sum(map(len, answers)), len(pairs)
    return {
        "strict": _rates(sum(strict for strict, _ in judged), produced, total),
        "fuzzy": _rates(sum(fuzzy for _, fuzzy in judged), produced, total),
        "character_f1": _percent(sum(_character_f1(*pair) for pair in pairs), total),
        "comparable": lexicon.official,
    }


def vote(answers_by_passage: Iterable[Sequence[str]]) -> list[str]:
    """A question's most frequent answers; if none is given twice, the first passage's."""
    ballots = [list(map(without_whitespace, answers)) for answers in answers_by_passage if answers]
    counts = Counter(answer for ballot in ballots for answer in ballot)
    top = max(counts.values(), default=0)
    if top == 1:
        return ballots[0]
    return [answer for answer, count in counts.items() if count == top]


def question_gold(golds_by_passage: Iterable[Sequence[str]]) -> Sequence[str]:
    """The gold answers of a question's first passage that has any besides `no_answer`."""
    labelled = [golds for golds in golds_by_passage if golds]
    answered = [golds for golds in labelled if list(golds) != [NO_ANSWER]]
    return (answered or labelled or [()])[0]


def _rates(correct: int, produced: int, total: int) -> dict[str, float]:
    return {
        "precision": _percent(correct, produced),
        "recall": _percent(correct, total),
        "f1": _percent(2 * correct, produced + total),
        "correct": correct,
        "produced": produced,
        "total": total,
    }


def _percent(part: float, whole: int) -> float:
    return 100 * part / whole if whole else 0.0


def _character_f1(golds: Sequence[str], answers: Sequence[str]) -> float:
    """How well the first answer overlaps its nearest gold one. More guesses earn nothing."""
    answer = normalise(answers[0]) if answers else ""
    targets = set(map(normalise, golds)) - {""}
    if answer in ("", NO_ANSWER, NO_RESULT):
        return float(NO_ANSWER in targets)
    if answer in targets:
        return 1.0
    return max((_overlap(gold, answer) for gold in targets - {NO_ANSWER}), default=0.0)


def _overlap(gold: str, answer: str) -> float:
    gold, answer = _without_punctuation(gold), _without_punctuation(answer)
    shared = sum(min(gold.count(c), answer.count(c)) for c in set(gold) & set(answer))
    return 2 * shared / (len(gold) + len(answer)) if shared else 0.0


def _without_punctuation(text: str) -> str:
    return "".join([c for c in text if unicodedata.category(c)[0] != "P"])
