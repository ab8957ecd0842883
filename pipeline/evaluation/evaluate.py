"""The `evaluate` stage for one model: `predict` and `score` in one, with the errors analysed."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from a3net.scoring.metrics import METRICS
from a3net.scoring.official import Script
from pipeline.answering import load_documents
from pipeline.evaluation.error_analysis import analyse
from pipeline.evaluation.gold import read_gold
from pipeline.evaluation.predict import predict_all
from pipeline.evaluation.prediction_files import Prediction
from pipeline.evaluation.score import Mode, score_questions
from pipeline.experiment.model_folders import find_model, open_model
from pipeline.ingest import ReadOptions
from pipeline.storage import Location


def evaluate_model(
    workspace: Location,
    model: str,
    file: Path,
    *,
    metric: Script | None = None,
    lexicon: Path | None = None,
    mode: Mode = "pair",
    documents: Sequence[Path] = (),
    index: Path | None = None,
    abstain: bool = False,
    split: str | None = None,
    options: ReadOptions | None = None,
    device: str = "auto",
) -> dict[str, Any]:
    """The result of `score`, and `errors`."""
    loaded = open_model(find_model(workspace, model), device)
    gold, log = read_gold(file, split, lexicon, options, need_passages=not documents)
    encoding = options.encoding if options else None
    library = load_documents(documents, encoding, index) if documents else None
    given = {
        line["id"]: Prediction(
            tuple(line["answers"]),
            tuple(line["question_answers"]) if "question_answers" in line else None,
        )
        for line in predict_all(loaded, gold.questions, abstain, library)
    }
    result, answered = score_questions(gold, log, given, "the model", mode, metric)
    by = METRICS[result.get("metric", "fuzzy")]
    return result | {"errors": analyse(answered, by, gold.lexicon)}
