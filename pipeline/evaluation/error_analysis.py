"""Where a model goes wrong: scores by question word and by answer length, and errors by kind."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from a3net.scoring import Lexicon, normalise
from a3net.scoring.matching import NO_ANSWER
from a3net.scoring.metrics import Metric
from pipeline.data.occurrences import find_occurrences
from pipeline.evaluation.score import Answered

KINDS = (
    "boundary",  # it overlaps a gold answer in the passage, or one contains the other
    "other_span",
    "no_answer",  # none was given, though there is one
    "false_answer",  # one was given, though there is none
)

# The first that matches, so 什么时候 comes before 什么.
_QUESTION_WORDS = {
    "why": r"[为為][什甚啥][么麼]?|[为為]何|\bwhy\b",
    "who": r"[谁誰]|哪一?位|何人|[什甚][么麼]人|\bwho(m|se)?\b",
    "when": r"[什甚][么麼][时時][候间間]|何[时時年]|哪一?[个個]?[年月天日]|[几幾][月号號点點]"
    r"|\bwhen\b",
    "where": r"哪[里裡裏儿兒]|在哪\W*$|何[处處地]|[什甚][么麼]地[方点點]|\bwhere\b",
    "how many": r"多[少大长長久高远遠重宽寬深]|[几幾](?!乎)|\bhow (many|much|long|old)\b",
    "which": r"哪|何[种種]|\bwhich\b",
    "how": r"怎[么麼样樣]|如何|\bhow\b",
    "what": r"[什甚][么麼]|啥|何|\bwhat\b",
    "yes or no": r"[吗嗎]\W*$|是否|是不是",
}
_LENGTHS = {"1": 1, "2": 2, "3-4": 4, "5-8": 8, "9-16": 16}
_EXAMPLES_OF_EACH_KIND = 5


def analyse(examples: Sequence[Answered], metric: Metric, lexicon: Lexicon) -> dict[str, Any]:
    credits = [
        {m: m.credit(e.golds, e.answers, lexicon) for m in metric.recorded} for e in examples
    ]
    wrong: dict[str, list[Answered]] = {kind: [] for kind in KINDS}
    for example, own in zip(examples, credits, strict=True):
        if not own[metric.family[0]] and (kind := _kind(example)):
            wrong[kind].append(example)

    def scores_by(group_of: Callable[[Answered], str], order: Iterable[str]) -> dict[str, Any]:
        groups = defaultdict(list)
        for example, own in zip(examples, credits, strict=True):
            groups[group_of(example)].append(own)
        return {name: _scores(groups[name]) for name in order if name in groups}

    length = partial(_answer_length, in_words=metric.name == "squad")
    return {
        "by_question_word": scores_by(_question_word, [*_QUESTION_WORDS, "other"]),
        "by_answer_length": scores_by(length, [*_LENGTHS, "17+", "no answer"]),
        "by_kind": {kind: len(found) for kind, found in wrong.items()},
        "examples": {
            kind: [
                {"id": e.id, "question": e.question, "gold": e.golds, "answers": e.answers}
                for e in found[:_EXAMPLES_OF_EACH_KIND]
            ]
            for kind, found in wrong.items()
        },
    }


def _scores(credits: list[dict[Metric, float]]) -> dict[str, float]:
    means = {m.name: 100 * sum(own[m] for own in credits) / len(credits) for m in credits[0]}
    return {"total": len(credits), **means}


def _question_word(example: Answered) -> str:
    text = example.question.lower()
    return next(
        (name for name, words in _QUESTION_WORDS.items() if re.search(words, text)), "other"
    )


def _answer_length(example: Answered, in_words: bool) -> str:
    if example.golds[0] == NO_ANSWER:
        return "no answer"
    length = len(example.golds[0].split() if in_words else normalise(example.golds[0]))
    return next((name for name, longest in _LENGTHS.items() if length <= longest), "17+")


def _kind(example: Answered) -> str | None:
    """Of an example that is not exactly right. None if it rightly has no answer."""
    golds = [gold for gold in example.golds if gold != NO_ANSWER]
    if not golds:
        return "false_answer" if example.answers else None
    if not example.answers:
        return "no_answer"
    # The answers are searched too, for one that contains the other.
    for text in (*example.passages, *golds, example.answers[0]):
        given = find_occurrences(text, example.answers[:1])
        if any(a < d and c < b for a, b in find_occurrences(text, golds) for c, d in given):
            return "boundary"
    return "other_span"
