"""Read anyone's predictions file, and score it against gold answers."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from a3net.errors import InputError, check_format, suggest
from a3net.scoring import Lexicon, question_gold, score, vote
from pipeline.console import say, warn
from pipeline.ingest import DataFile, ReadLog, Source, find_source, open_text, read_questions
from pipeline.ingest.columns import Columns
from pipeline.ingest.json_records import json_records
from pipeline.ingest.read_log import BadRecord, Place
from pipeline.ingest.text_buffer import Window
from pipeline.ingest.values import list_of, pairs_of, text_of

FORMAT = 1

# Each pair by itself; or each question, by its passages' vote or by the model's own combination.
Mode = Literal["pair", "vote", "combined"]

# A question's passages: the gold answers under each id, empty for a passage with no label.
_Golds = Mapping[str, Sequence[str]]

_EXAMPLE = 'Each line should be like {"id": "passage id", "answers": ["text"]}.'
_ORDER = "The gold file comes first on the command line."


@dataclass(frozen=True, slots=True)
class Prediction:
    """The answers found in one passage, and perhaps those for its question as a whole."""

    answers: tuple[str, ...] = ()
    question_answers: tuple[str, ...] | None = None


def read_predictions(path: Path) -> dict[str, Prediction]:
    """Predictions by passage id, from JSON lines, a JSON list, or SQuAD's {id: answer} object."""
    predictions: dict[str, Prediction] = {}
    places: dict[str, str] = {}
    for place, record in _records(path):
        key, prediction = _parse(record, place)
        if key in places:
            raise place.error(
                f"the id {key!r} was already used at {places[key]}. "
                "Give each passage one line, with all of its answers."
            )
        predictions[key], places[key] = prediction, place.name
    if not predictions:
        raise InputError(f"{path} holds no predictions. {_EXAMPLE}")
    return predictions


def score_file(
    gold: Path,
    predictions: Path,
    *,
    lexicon: Path | None = None,
    mode: Mode = "pair",
    split: str | None = None,
) -> dict[str, Any]:
    """The result of `a3net.scoring.score`, and counts of whatever did not line up."""
    given = read_predictions(predictions)
    source = find_source(gold)
    word_lists = find_lexicon(lexicon, gold, source)
    file, log = choose_split(source, split, gold), ReadLog()
    questions = [
        {passage.id: passage.answers for passage in question.passages}
        for question in read_questions(file, log)
    ]
    for message in log.warnings():
        warn(message)
    gaps = _check_coverage(questions, given, file, predictions)

    units: list[tuple[Sequence[str], Sequence[str]]]
    if mode == "pair":
        units = [
            (golds, given.get(key, Prediction()).answers)
            for question in questions
            for key, golds in question.items()
        ]
    else:
        units = [
            (
                question_gold(question.values()),
                _question_answers(question, given, mode, predictions),
            )
            for question in questions
        ]
    labelled_golds, answers = zip(*(unit for unit in units if unit[0]), strict=True)
    return {
        **score(labelled_golds, answers, word_lists),
        "mode": mode,
        "gold": str(file),
        "lexicon": word_lists.fingerprint,
        **gaps,
        "skipped": dict(log.skipped),
    }


def _records(path: Path) -> Iterator[tuple[Place, Any]]:
    log = ReadLog(str(path))
    with open_text(path, lenient=True) as text:
        window = Window(text, log)
        records = list(json_records(window, window.first_lines(50), Columns()) or ())
    if log.bad:
        raise InputError(f"{path}, {': '.join(log.bad[0])}. {_EXAMPLE}")
    for record in records:
        value = record.value
        if len(records) == 1 and isinstance(value, dict) and not value.keys() & {"id", "answers"}:
            for key, answers in pairs_of(value):
                yield Place(log, f"at {key!r}"), {"id": key, "answers": answers}
        else:
            yield record.place, value


def _parse(record: Any, place: Place) -> tuple[str, Prediction]:
    def texts(value: Any) -> tuple[str, ...]:
        return tuple(text_of(item, "answer", place) for item in list_of(value) if value != "")

    try:
        if not isinstance(record, dict) or len(pairs_of(record)) > len(record):
            raise BadRecord("malformed", "not a JSON object with each key once")
        version = str(record.get("format", FORMAT))
        number = int(version) if re.fullmatch("[0-9]{1,9}", version) else None
        check_format(number, FORMAT, f"{place.log.file}, {place.name}")
        for key in ("id", "answers"):
            if key not in record:
                raise BadRecord("malformed", f'no "{key}"')
        combined = record.get("question_answers")
        return text_of(record["id"], "id", place), Prediction(
            texts(record["answers"]), None if combined is None else texts(combined)
        )
    except BadRecord as problem:
        raise place.error(f"{problem}. {_EXAMPLE} {_ORDER}") from None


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


def _check_coverage(
    questions: Sequence[_Golds], given: Mapping[str, Prediction], gold: DataFile, predictions: Path
) -> dict[str, int]:
    """Refuse files with nothing to score, and tell of each kind of id that only one side has."""
    golds = {key: answers for question in questions for key, answers in question.items()}
    if not any(golds.values()):
        raise InputError(f"{gold} has no gold answers to score against. Give a labelled file.")
    if not golds.keys() & given.keys():
        raise InputError(
            f"No id in {predictions} is in {gold}: one has ids like {next(iter(given))!r}, the "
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
    question: _Golds, given: Mapping[str, Prediction], mode: Mode, path: Path
) -> Sequence[str]:
    found = {key: given[key] for key in question if key in given}
    if mode == "vote":
        return vote(prediction.answers for prediction in found.values())
    stated = {p.question_answers for p in found.values() if p.question_answers is not None}
    if len(stated) == 1:
        return stated.pop()
    if not found:
        return ()
    first = next(iter(found))
    if len(question) == 1:
        return found[first].answers
    fault = "disagree on" if stated else "have no"
    raise InputError(
        f'{path}: the lines for the question of {first!r} {fault} "question_answers". '
        "Use --vote, or a file that `predict` wrote."
    )
