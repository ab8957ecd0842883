"""The `evaluate` stage: `predict` and `score` in one, with the errors analysed."""

from typing import Any

from a3net import Documents
from a3net.models.base import Model
from a3net.scoring import Lexicon
from a3net.scoring.official import Metric
from pipeline.evaluation.error_analysis import analyse
from pipeline.evaluation.predict import predict_all
from pipeline.evaluation.prediction_files import Prediction
from pipeline.evaluation.score import Mode, report_reading, require_labels, score_questions
from pipeline.ingest import DataFile, ReadLog, read_questions


def evaluate_file(
    model: Model,
    file: DataFile,
    lexicon: Lexicon,
    *,
    mode: Mode = "pair",
    metric: Metric | None = None,
    abstain: bool = False,
    documents: Documents | None = None,
) -> dict[str, Any]:
    log = ReadLog()
    questions = list(read_questions(file, log, need_passages=documents is None))
    report_reading(log)
    require_labels(questions, file)
    given = {
        line["id"]: Prediction(
            tuple(line["answers"]),
            tuple(line["question_answers"]) if "question_answers" in line else None,
        )
        for line in predict_all(model, questions, abstain, documents)
    }
    result, examples = score_questions(questions, log, given, "the model", lexicon, mode, metric)
    return result | {"errors": analyse(examples, lexicon)}
