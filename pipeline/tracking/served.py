"""The source of a served model. MLflow stores this file as it is, and runs it to load the model."""

from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel, PythonModelContext

from a3net import Answer, InputError, Reader
from a3net.plugins import load_plugin

_NO_ANSWER = {"text": "", "score": 0.0, "passage": -1, "start": -1, "end": -1}
_QUESTION, _PASSAGE = "谁写了这本书？", "这本书是王小明写的。"


class ServedReader(PythonModel):
    _skip_type_hint_validation = True  # the signature is stated when the model is logged

    def load_context(self, context: PythonModelContext) -> None:
        for name, path in sorted(context.artifacts.items()):
            if name.startswith("plugin"):
                load_plugin(path)
        self.reader = Reader.load(context.artifacts["model"])
        # Loads the dictionaries and compiles any kernels, before the server reports ready.
        self.reader.answer_many([(_QUESTION, [_PASSAGE]), (_QUESTION, [_PASSAGE * 20] * 50)])

    def predict(
        self,
        context: PythonModelContext,
        model_input: pd.DataFrame,
        params: dict[str, Any] | None = None,
    ) -> pd.DataFrame:
        """A row for each row. It has `answers` if top_k is over 1, and `error` if any row fails."""
        params = params or {}
        options: dict[str, Any] = {"top_k": int(params.get("top_k", 1))}
        options["abstain"] = bool(params.get("abstain"))
        try:
            self.reader.answer_many([], **options)
        except InputError as error:  # a fault of the whole request
            raise MlflowException.invalid_parameter_value(str(error)) from None
        results = self._answer(model_input.to_dict("records"), options)
        failed = any(isinstance(result, str) for result in results)
        rows = []
        for result in results:
            answers = [] if isinstance(result, str) else [_described(a) for a in result]
            row = dict(answers[0] if answers else _NO_ANSWER)
            if options["top_k"] > 1:
                row["answers"] = answers
            if failed:
                row["error"] = result if isinstance(result, str) else ""
            rows.append(row)
        return pd.DataFrame(rows)

    def _answer(self, rows: list[Any], options: dict[str, Any]) -> list[list[Answer] | str]:
        """Each row's answers or its error. A batch that fails is halved, to find the bad rows."""
        try:
            return [*self.reader.answer_many([_pair(row) for row in rows], **options)]
        except InputError as error:
            if len(rows) == 1:
                return [str(error)]
        half = len(rows) // 2
        return self._answer(rows[:half], options) + self._answer(rows[half:], options)


def _pair(row: dict[str, Any]) -> tuple[str, str | list[str]]:
    question, passages = row.get("question"), row.get("passages")
    if not isinstance(question, str) or not isinstance(passages, str | list | np.ndarray):
        raise InputError("A row needs `question`, a string, and `passages`, a list of strings.")
    return question, passages if isinstance(passages, str) else list(passages)


def _described(answer: Answer) -> dict[str, Any]:
    return {key: getattr(answer, key) for key in _NO_ANSWER}


set_model(ServedReader())
