"""Score predictions against gold answers."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from a3net.errors import InputError, suggest
from a3net.scoring import Lexicon, question_gold, score, vote
from a3net.scoring.matching import NO_ANSWER
from a3net.scoring.official import Metric, official_score
from pipeline.console import say, warn
from pipeline.evaluation.prediction_files import Prediction, read_predictions
from pipeline.ingest import (
    DataFile,
    Question,
    ReadLog,
    ReadOptions,
    Source,
    find_source,
    read_questions,
)

# Each pair by itself; or each question, by its passages' vote or by the model's own combination.
Mode = Literal["pair", "vote", "combined"]


class Example(NamedTuple):
    """What is scored: a pair, or a question with all its passages."""

    id: str
    question: str
    passages: Sequence[str]
    golds: Sequence[str]
    answers: Sequence[str]
    predicted: bool


def score_file(
    gold: Path,
    predictions: Path,
    *,
    lexicon: Path | None = None,
    mode: Mode = "pair",
    split: str | None = None,
    metric: Metric | None = None,
    options: ReadOptions | None = None,
) -> dict[str, Any]:
    """The result of `a3net.scoring.score`, and counts of whatever did not line up."""
    given = read_predictions(predictions)
    source = find_source(gold, options)
    word_lists = find_lexicon(lexicon, gold, source)
    log = ReadLog()
    questions = list(read_questions(choose_split(source, split, gold), log, need_passages=False))
    report_reading(log)
    return score_questions(questions, log, given, predictions, word_lists, mode, metric)[0]


def score_questions(
    questions: Sequence[Question],
    log: ReadLog,
    given: Mapping[str, Prediction],
    origin: object,
    lexicon: Lexicon,
    mode: Mode,
    metric: Metric | None,
) -> tuple[dict[str, Any], list[Example]]:
    """The scores, and the examples behind them. `origin` names the predictions in errors."""
    gaps = _check_coverage(questions, given, log.file, origin)
    examples = [each for each in _examples(questions, given, mode, origin) if each.golds]
    golds = [each.golds for each in examples]
    result = score(golds, [each.answers for each in examples], lexicon)
    if metric:
        firsts = [(*each.answers, "")[0] if each.predicted else None for each in examples]
        result |= {"metric": metric, **official_score(golds, firsts, metric)}
    elif count := sum(
        each.predicted and NO_ANSWER in each.golds and not each.answers for each in examples
    ):
        warn(
            f"{count:,} empty predictions are for questions that have no answer, and WebQA's "
            "measures give them no credit. --metric squad does."
        )
    result |= {"mode": mode, "gold": log.file, "lexicon": lexicon.fingerprint, **gaps}
    return result | {"skipped": dict(log.skipped), "columns": log.columns}, examples


def report_reading(log: ReadLog) -> None:
    say(f"Read {log.summary()}")
    for message in log.warnings():
        warn(message)


def choose_split(source: Source, split: str | None, gold: Path) -> DataFile:
    if split is None and len(source.splits) == 1:
        return next(iter(source.splits.values()))
    if "all" in source.splits:
        raise InputError(f"{gold} has no splits. Leave out --split.")
    split = split or "test"
    if split not in source.splits:
        raise InputError(f"{gold} has no '{split}' for --split. {suggest(split, source.splits)}")
    say(f"Reading {source.splits[split]}")
    return source.splits[split]


def find_lexicon(named: Path | None, gold: Path, source: Source) -> Lexicon:
    if named:
        return Lexicon.load(named)
    with source.evaluation_folder() as beside:
        if beside:
            say(f"Using the lexicon in evaluation/ beside {gold}")
            return Lexicon.load(beside)
    return Lexicon.builtin()


def require_labels(questions: Sequence[Question], file: object) -> None:
    if not any(passage.answers for question in questions for passage in question.passages):
        raise InputError(
            f"{file} has no gold answers to score against. Give a labelled file, or name its "
            "answers with --columns."
        )


def _examples(
    questions: Sequence[Question], given: Mapping[str, Prediction], mode: Mode, origin: object
) -> Iterator[Example]:
    for question in questions:
        found = {p.id: given[p.id] for p in question.passages if p.id in given}
        if mode == "pair":
            for p in question.passages:
                answers = found.get(p.id, Prediction()).answers
                yield Example(p.id, question.text, [p.text], p.answers, answers, p.id in found)
        else:
            yield Example(
                question.id,
                question.text,
                [passage.text for passage in question.passages],
                question_gold(passage.answers for passage in question.passages),
                _question_answers(question, found, mode, origin),
                bool(found),
            )


def _check_coverage(
    questions: Sequence[Question], given: Mapping[str, Prediction], gold: str, origin: object
) -> dict[str, int]:
    """Refuse files with nothing to score, and tell of each kind of id that only one side has."""
    require_labels(questions, gold)
    golds = {passage.id: passage.answers for question in questions for passage in question.passages}
    if not golds.keys() & given.keys():
        raise InputError(
            f"No id in {origin} is in {gold}: one has ids like {next(iter(given))!r}, the "
            f"other like {next(iter(golds))!r}. Use the ids of the passages in that gold file."
        )
    gaps = {
        "missing": [key for key, answers in golds.items() if answers and key not in given],
        "unknown": [key for key in given if key not in golds],
        "unlabelled": [key for key, answers in golds.items() if not answers],
    }
    meanings = {
        "missing": "Pairs with no prediction, counted as unanswered",
        "unknown": "Predictions whose id is not in the gold file, left out",
        "unlabelled": "Pairs with no gold answer, left out",
    }
    for name, keys in gaps.items():
        if keys:
            examples = ", ".join(map(repr, keys[:3])) + ", ..." * (len(keys) > 3)
            warn(f"{meanings[name]}: {len(keys):,} ({examples}).")
    return {name: len(keys) for name, keys in gaps.items()}


def _question_answers(
    question: Question, found: Mapping[str, Prediction], mode: Mode, origin: object
) -> Sequence[str]:
    if mode == "vote":
        return vote(prediction.answers for prediction in found.values())
    stated = {p.question_answers for p in found.values() if p.question_answers is not None}
    if len(stated) == 1:
        return stated.pop()
    if not found:
        return ()
    first = next(iter(found))
    if len(question.passages) == 1:
        return found[first].answers
    fault = "disagree on" if stated else "have no"
    raise InputError(
        f'{origin}: the lines for the question of {first!r} {fault} "question_answers". '
        "Use --vote, or a file that `predict` wrote."
    )
