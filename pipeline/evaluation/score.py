"""The `score` stage: anyone's predictions against gold answers."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from a3net.errors import InputError
from a3net.scoring import question_gold, vote
from a3net.scoring.matching import NO_ANSWER
from a3net.scoring.metrics import METRICS, Metric, default_metric, find_metric
from pipeline.console import warn
from pipeline.evaluation.gold import Gold, StrPath, read_gold
from pipeline.evaluation.prediction_files import Prediction, read_predictions
from pipeline.ingest import Question, ReadLog, ReadOptions

# Each pair by itself; or each question, by its passages' vote or by the model's own combination.
Mode = Literal["pair", "vote", "combined"]


class Answered(NamedTuple):
    """What is scored: a pair, or a question with all its passages."""

    id: str
    question: str
    passages: Sequence[str]
    golds: Sequence[str]
    answers: Sequence[str]
    predicted: bool


def score_file(
    gold: StrPath,
    predictions: StrPath,
    *,
    lexicon: StrPath | None = None,
    mode: Mode = "pair",
    split: str | None = None,
    metric: str | None = None,
    options: ReadOptions | None = None,
) -> dict[str, Any]:
    """The result of `a3net.scoring.score`, and counts of whatever did not line up."""
    given = read_predictions(Path(predictions).expanduser())
    labelled, log = read_gold(gold, split, lexicon, options, need_passages=False)
    return score_questions(labelled, log, given, predictions, mode, metric)[0]


def choose_mode(vote: bool, combined: bool) -> Mode:
    if vote and combined:
        raise InputError("--vote and --combined are two ways to answer a question. Choose one.")
    return "vote" if vote else "combined" if combined else "pair"


def metric_for(gold: Gold, name: str | None) -> Metric:
    return find_metric(name or default_metric(gold.text))


def score_questions(
    gold: Gold,
    log: ReadLog,
    given: Mapping[str, Prediction],
    origin: object,
    mode: Mode,
    name: str | None,
) -> tuple[dict[str, Any], list[Answered]]:
    """The scores, and the answers behind them. `origin` names the predictions in errors, and
    `name` the metric."""
    gaps = _check_coverage(gold, given, log.file, origin)
    scored = [each for each in _answered(gold.questions, given, mode, origin) if each.golds]
    metric = metric_for(gold, name)
    abstained = any(e.predicted and NO_ANSWER in e.golds and not e.answers for e in scored)
    if abstained and not name and not metric.credit([NO_ANSWER], [], gold.lexicon):
        metric = METRICS["cmrc"]  # it credits a rightly empty answer

    def scores(items: Sequence[Answered]) -> dict[str, Any]:
        answers = [each.answers if each.predicted else None for each in items]
        found = metric.scores([each.golds for each in items], answers, gold.lexicon)
        if metric in METRICS["fuzzy"].family:  # which every result has
            return found
        own = found.pop(metric.path[0])
        return found | {"metric": metric.name, **own}

    result, labelled = scores(scored), gold.labelled()
    if labelled.originals and mode == "pair":
        worst = labelled.worst_variants(metric.family[-1], [e.answers for e in scored])
        result["worst_case"] = scores([scored[pair] for pair in worst])
    result |= {"mode": mode, "gold": log.file, "lexicon": gold.lexicon.fingerprint, **gaps}
    return result | {"skipped": dict(log.skipped), "columns": log.columns}, scored


def _answered(
    questions: Sequence[Question], given: Mapping[str, Prediction], mode: Mode, origin: object
) -> Iterator[Answered]:
    for question in questions:
        found = {p.id: given[p.id] for p in question.passages if p.id in given}
        if mode == "pair":
            for p in question.passages:
                answers = found.get(p.id, Prediction()).answers
                yield Answered(p.id, question.text, [p.text], p.answers, answers, p.id in found)
        else:
            yield Answered(
                question.id,
                question.text,
                [passage.text for passage in question.passages],
                question_gold(passage.answers for passage in question.passages),
                _question_answers(question, found, mode, origin),
                bool(found),
            )


def _check_coverage(
    gold: Gold, given: Mapping[str, Prediction], file: str, origin: object
) -> dict[str, int]:
    """Refuse files with nothing to score, and tell of each kind of id that only one side has."""
    golds = {passage.id: passage.answers for _, passage in gold.pairs}
    if not golds.keys() & given.keys():
        raise InputError(
            f"No id in {origin} is in {file}: one has ids like {next(iter(given))!r}, the "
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
