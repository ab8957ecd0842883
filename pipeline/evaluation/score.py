"""Read anyone's predictions file, and score it against gold answers."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from a3net.errors import InputError, check_format, suggest
from a3net.scoring import Lexicon, question_gold, score, vote
from pipeline.console import say, warn
from pipeline.ingest import DataFile, ReadLog, Source, find_source, open_text, read_questions

FORMAT = 1

# Each pair by itself; or each question, by its passages' vote or by the model's own combination.
Mode = Literal["pair", "vote", "combined"]

# A question's passages: the gold answers under each id, empty for a passage with no label.
_Golds = Mapping[str, Sequence[str]]

_EXAMPLE = 'Each line should be like {"id": "passage id", "answers": ["text"]}.'
_ORDER = "The gold file comes first on the command line."
_NOT_BLANK = re.compile(r"\S")


@dataclass(frozen=True, slots=True)
class Prediction:
    """The answers found in one passage, and perhaps those for its question as a whole."""

    answers: tuple[str, ...] = ()
    question_answers: tuple[str, ...] | None = None


def read_predictions(path: Path) -> dict[str, Prediction]:
    """Predictions by passage id, from JSON lines, a JSON list, or SQuAD's {id: answer} object."""
    with open_text(path) as file:
        text = file.read()
    predictions: dict[str, Prediction] = {}
    places: dict[str, str] = {}
    for place, record in _records(text, path):
        key, prediction = _parse(record, f"{path}, {place}")
        if key in places:
            raise InputError(
                f"{path}, {place}: the id {key!r} was already used at {places[key]}. "
                "Give each passage one line, with all of its answers."
            )
        predictions[key], places[key] = prediction, place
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


def _records(text: str, path: Path) -> list[tuple[str, Any]]:
    """Each record, after its place in the file."""
    match list(_json_values(text, path)):
        case [(_, list(records))]:
            return [(f"record {n}", record) for n, record in enumerate(records, start=1)]
        case [(_, dict(answers))] if not answers.keys() & {"id", "answers"}:
            return [(f"at {key!r}", {"id": key, "answers": answers[key]}) for key in answers]
        case values:
            return [(f"line {line}", record) for line, record in values]


def _json_values(text: str, path: Path) -> Iterator[tuple[int, Any]]:
    """Each JSON value in `text` with its first line. Numbers stay as written: 3.10 is not 3.1."""

    def without_repeats(items: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in items:
            if key in found:
                raise InputError(f"{path}, line {line}: {key!r} is given twice. Keep one of them.")
            found[key] = value
        return found

    decoder = json.JSONDecoder(parse_int=str, parse_float=str, object_pairs_hook=without_repeats)
    line, start, end = 1, 0, 0
    while next_value := _NOT_BLANK.search(text, end):
        line += text.count("\n", start, next_value.start())
        start = next_value.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            lines = f"lines {line}-{error.lineno}" if error.lineno > line else f"line {line}"
            raise InputError(
                f"{path}, {lines}: cut short, or not JSON ({error.msg}). {_EXAMPLE}"
            ) from None
        except RecursionError:
            raise InputError(f"{path}, line {line}: nested too deeply. {_EXAMPLE}") from None
        yield line, value


def _parse(record: Any, place: str) -> tuple[str, Prediction]:
    if not isinstance(record, dict):
        raise InputError(f"{place}: not a JSON object. {_EXAMPLE}")
    version = str(record.get("format", FORMAT))
    check_format(int(version) if re.fullmatch("[0-9]{1,9}", version) else None, FORMAT, place)
    if not isinstance(record.get("id"), str):
        raise InputError(f'{place}: no "id". {_EXAMPLE} {_ORDER}')
    if "answers" not in record:
        raise InputError(f'{place}: no "answers". {_EXAMPLE} {_ORDER}')
    combined = record.get("question_answers")
    return record["id"], Prediction(
        _texts(record["answers"], place), None if combined is None else _texts(combined, place)
    )


def _texts(value: Any, place: str) -> tuple[str, ...]:
    if value in (None, ""):
        return ()
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise InputError(f"{place}: an answer is not text. {_EXAMPLE} {_ORDER}")
    return tuple(items)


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
