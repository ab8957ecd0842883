"""Logs a run's model to MLflow as a pyfunc model, for `mlflow models serve`."""

import os
import sys
import tempfile
import warnings
from contextlib import redirect_stdout
from importlib.metadata import version
from pathlib import Path
from typing import Any
from unittest.mock import patch

import a3net
from pipeline.experiment.model_folders import export_model
from pipeline.experiment.runs import Run
from pipeline.storage import Location
from pipeline.tracking.store import Store, without_password

# All that `a3net` needs. Its own code travels with the model.
_REQUIREMENTS = "torch numpy numba pydantic safetensors jieba pandas"


def log_model(store: Store, run: Run) -> dict[str, str]:
    import mlflow

    with (
        patch.dict(os.environ),  # MLflow exports the store and experiment that are set
        tempfile.TemporaryDirectory() as scratch,
        redirect_stdout(sys.stderr),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", ".*input example")  # the signature says it all
        export_model(run.model, Location(scratch) / "model")
        mlflow.set_tracking_uri(store.uri)
        mlflow.set_experiment(experiment_id=store.experiment)
        key = store.records()[run.id].key
        logged = mlflow.models.Model.log(
            artifact_path=None,
            name="reader",
            flavor=mlflow.pyfunc,
            run_id=key,
            python_model=str(Path(__file__).with_name("served.py")),
            artifacts={"model": f"{scratch}/model"},
            code_paths=[str(Path(a3net.__file__).parent)],
            signature=_signature(),
            pip_requirements=[
                f"{name}=={version(name).partition('+')[0]}" for name in _REQUIREMENTS.split()
            ],
        )
    return {"run": run.id, "uri": logged.model_uri, "tracking_uri": without_password(store.uri)}


def _signature() -> Any:
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, DataType, ParamSchema, ParamSpec, Schema
    from mlflow.types.schema import Array

    places = [ColSpec("long", name) for name in ("passage", "start", "end")]
    return ModelSignature(
        inputs=Schema([ColSpec("string", "question"), ColSpec(Array(DataType.string), "passages")]),
        outputs=Schema([ColSpec("string", "text"), ColSpec("double", "score"), *places]),
        params=ParamSchema([ParamSpec("abstain", "boolean", False)]),
    )
