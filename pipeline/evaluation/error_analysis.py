"""Where a model goes wrong: scores by question word and by answer length, and errors by kind."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from a3net.scoring import Lexicon, judge, normalise
from a3net.scoring.matching import NO_ANSWER
from pipeline.data.occurrences import find_occurrences
from pipeline.evaluation.score import Answered

KINDS = ("boundary", "other_span", "no_answer", "false_answer")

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


def analyse(examples: Sequence[Answered], lexicon: Lexicon) -> dict[str, Any]:
    verdicts = [judge(each.golds, each.answers, lexicon) for each in examples]
    wrong: dict[str, list[Answered]] = {kind: [] for kind in KINDS}
    for example, (strict, _) in zip(examples, verdicts, strict=True):
        if not strict and (kind := _kind(example)):
            wrong[kind].append(example)

    def scores_by(group_of: Callable[[Answered], str], order: Iterable[str]) -> dict[str, Any]:
        groups = defaultdict(list)
        for example, verdict in zip(examples, verdicts, strict=True):
            groups[group_of(example)].append(verdict)
        return {name: _scores(groups[name]) for name in order if name in groups}

    return {
        "by_question_word": scores_by(_question_word, [*_QUESTION_WORDS, "other"]),
        "by_answer_length": scores_by(_answer_length, [*_LENGTHS, "17+", "no answer"]),
        "by_kind": {kind: len(found) for kind, found in wrong.items()},
        "examples": {
            kind: [
                {"id": e.id, "question": e.question, "gold": e.golds, "answers": e.answers}
                for e in found[:_EXAMPLES_OF_EACH_KIND]
            ]
            for kind, found in wrong.items()
        },
    }


def _scores(verdicts: list[tuple[bool, bool]]) -> dict[str, float]:
    strict, fuzzy = (100 * sum(column) / len(verdicts) for column in zip(*verdicts, strict=True))
    return {"total": len(verdicts), "strict": strict, "fuzzy": fuzzy}


def _question_word(example: Answered) -> str:
    text = example.question.lower()
    return next(
        (name for name, words in _QUESTION_WORDS.items() if re.search(words, text)), "other"
    )


def _answer_length(example: Answered) -> str:
    if example.golds[0] == NO_ANSWER:
        return "no answer"
    length = len(normalise(example.golds[0]))
    return next((name for name, longest in _LENGTHS.items() if length <= longest), "17+")


def _kind(example: Answered) -> str | None:
    """Of an example that Strict counts as wrong. None if it rightly has no answer."""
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
