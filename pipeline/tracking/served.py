"""The source of a served model. MLflow stores this file as it is, and runs it to load the model."""

from dataclasses import asdict
from typing import Any

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel, PythonModelContext

from a3net import Answer, Reader

_NO_ANSWER = Answer(text="", score=0.0, passage=-1, start=-1, end=-1)


class ServedReader(PythonModel):
    _skip_type_hint_validation = True  # the signature is stated when the model is logged

    def load_context(self, context: PythonModelContext) -> None:
        self.reader = Reader.load(context.artifacts["model"])

    def predict(
        self,
        context: PythonModelContext,
        model_input: pd.DataFrame,
        params: dict[str, Any] | None = None,
    ) -> pd.DataFrame:
        abstain = bool((params or {}).get("abstain"))
        rows = zip(model_input["question"], model_input["passages"], strict=True)
        found = (
            self.reader.answer(question, list(texts), abstain=abstain) for question, texts in rows
        )
        return pd.DataFrame([asdict(answers[0] if answers else _NO_ANSWER) for answers in found])


set_model(ServedReader())
