"""The `evaluate` stage for one model: `predict` and `score` in one, with the errors analysed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from a3net.scoring.metrics import METRICS
from pipeline.console import say
from pipeline.evaluation.abstention import abstains_on
from pipeline.evaluation.error_analysis import analyse
from pipeline.evaluation.gold import Gold, StrPath, read_gold
from pipeline.evaluation.predict import open_documents, paths_of, predict_all
from pipeline.evaluation.prediction_files import Prediction
from pipeline.evaluation.score import Mode, metric_for, score_questions
from pipeline.experiment.model_folders import find_model, open_model
from pipeline.ingest import ReadOptions
from pipeline.storage import Location


def evaluate_model(
    workspace: Location,
    model: StrPath,
    file: StrPath,
    *,
    metric: str | None = None,
    lexicon: StrPath | None = None,
    mode: Mode = "pair",
    documents: StrPath | Sequence[StrPath] = (),
    index: StrPath | None = None,
    as_answer: bool = False,
    abstain: bool | None = None,
    split: str | None = None,
    options: ReadOptions | None = None,
    device: str = "auto",
) -> dict[str, Any]:
    """The result of `score`, and `errors`. By default, a model that can abstain does so on data
    with unanswerable questions."""
    loaded, paths = open_model(find_model(workspace, model), device), paths_of(documents)
    gold, log = read_gold(file, split, lexicon, options, need_passages=not paths)
    measure = metric_for(gold, metric)
    if abstain is None and abstains_on(measure, _as_scored(gold, mode)):
        abstain = loaded.config.can_abstain
        outcome = "may abstain" if abstain else "has not learned to abstain"
        say(f"The file has unanswerable questions, and the model {outcome}.")
    library = open_documents(paths, options, index)
    given = {
        line["id"]: Prediction(
            tuple(line["answers"]),
            tuple(line["question_answers"]) if "question_answers" in line else None,
        )
        for line in predict_all(loaded, gold.questions, bool(abstain), library, as_answer)
    }
    result, answered = score_questions(gold, log, given, "the model", mode, metric)
    by = METRICS[result.get("metric", "fuzzy")]
    return result | {"errors": analyse(answered, by, gold.lexicon)}


def _as_scored(gold: Gold, mode: Mode) -> Gold:
    """Scored as a whole, a question is answerable if one of its passages has the answer."""
    if mode == "pair":
        return gold
    questions = [
        replace(question, passages=(max(question.passages, key=lambda p: p.kind == "positive"),))
        for question in gold.questions
    ]
    return replace(gold, questions=questions)
