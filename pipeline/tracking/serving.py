"""Logs a model to MLflow as a pyfunc model, for `mlflow models serve`."""

import os
import re
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import a3net
from a3net.errors import InputError
from a3net.plugins import loaded_plugins
from pipeline.experiment.model_folders import export_model, open_model
from pipeline.experiment.runs import RunFolder
from pipeline.storage import Location
from pipeline.system_errors import explain
from pipeline.tracking.store import Store, cause_of, synced_store, without_password

# All that `a3net` needs to read. Its own code travels with the model.
_REQUIREMENTS = (
    *("numpy", "pandas", "pydantic", "safetensors"),
    *("jieba", "opencc", "regex", "faust-cchardet"),
)
_TORCH = "torch", "numba", "scipy"  # for plugins, and for any model but A3Net
_NAME = "reader"


def check_name(name: str) -> None:
    """A registered model's name must fit in a URI such as models:/NAME/1."""
    if not re.fullmatch(r"\w[\w .-]{0,199}", name):
        raise InputError(
            f"'{name}' cannot name a registered model. Use up to 200 letters, digits, spaces, "
            "dots, hyphens and underscores."
        )


def log_model(
    workspace: Location, uri: str | None, folder: Location, register: str | None
) -> dict[str, Any]:
    """A run's own model is linked to that run's record."""
    config = open_model(folder).config
    needs_torch = config.kind != "a3net" or loaded_plugins()
    requirements = [*_REQUIREMENTS, *(_TORCH if needs_torch else ()), *config.REQUIRES]
    store = synced_store(workspace, uri, create=True)
    if store.is_temporary:
        raise InputError(
            f"{store.workspace} is read-only. Log the model's folder to another --workspace, "
            "or to a --tracking-uri."
        )
    records = store.records().values()
    record = next((r for r in records if RunFolder.at(store.workspace, r.id).model == folder), None)
    key = record.key if record else None
    with _new_model(store, key) as model:
        _log(store, folder, model.model_id, key, requirements)
        registered = _register(store, register, model, key) if register else None
    store.back_up_models()
    return {
        "run": record and record.id,
        "uri": model.model_uri,
        "tracking_uri": without_password(store.uri),
        "registered": registered,
    }


@contextmanager
def _new_model(store: Store, run_key: str | None) -> Iterator[Any]:
    """A logged model that is withdrawn, with its files, unless the block completes."""
    model = None
    try:
        model = store.client.create_logged_model(store.experiment, _NAME, run_key)
        yield model
    except BaseException as error:  # MLflow passes on those of the disk, SQLAlchemy and requests
        if model:
            if store.is_own:
                shutil.rmtree(store.artifacts / "models" / model.model_id, ignore_errors=True)
            with suppress(Exception):
                store.client.delete_logged_model(model.model_id)
        if isinstance(error, InputError) or not isinstance(error, Exception):
            raise
        cause = explain(error) or f"{cause_of(error)}."
        raise InputError(f"The model was not logged. {cause}") from error


def _log(store: Store, folder: Location, id: str, run_key: str | None, needs: list[str]) -> None:
    import mlflow

    with (
        patch.dict(os.environ),  # MLflow exports the store and experiment that are set
        tempfile.TemporaryDirectory() as scratch,
        redirect_stdout(sys.stderr),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", ".*input example")  # the signature says it all
        export_model(folder, Location(scratch) / "model")
        artifacts = {"model": f"{scratch}/model"}
        for number, plugin in enumerate(loaded_plugins()):
            artifacts[f"plugin{number}"] = file = f"{scratch}/plugin{number}.py"
            Path(file).write_text(plugin.source, "utf-8")
        mlflow.set_tracking_uri(store.uri)
        mlflow.set_experiment(experiment_id=store.experiment)
        mlflow.models.Model.log(
            artifact_path=None,
            name=_NAME,
            flavor=SimpleNamespace(save_model=_save_without_paths),
            run_id=run_key,
            model_id=id,
            python_model=str(Path(__file__).with_name("served.py")),
            artifacts=artifacts,
            code_paths=[str(Path(a3net.__file__).parent)],
            signature=_signature(),
            pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in needs],
        )


def _save_without_paths(path: str, mlflow_model: Any, **options: Any) -> None:
    """MLflow notes where each file came from and goes to. Loading needs none of that."""
    import mlflow

    mlflow.pyfunc.save_model(path, mlflow_model=mlflow_model, **options)
    flavor = mlflow_model.flavors[mlflow.pyfunc.FLAVOR_NAME]
    flavor["model_code_path"] = Path(flavor["model_code_path"]).name
    for artifact in flavor["artifacts"].values():
        artifact["uri"] = artifact["path"]
    mlflow_model.artifact_path = _NAME
    mlflow_model.save(os.path.join(path, "MLmodel"))


def _register(store: Store, name: str, model: Any, run_key: str | None) -> dict[str, Any]:
    client = store.client
    if not client.search_registered_models(f"name = '{name}'"):
        client.create_registered_model(name)
    added = client.create_model_version(name, model.model_uri, run_key, model_id=model.model_id)
    return {"name": name, "version": int(added.version), "uri": f"models:/{name}/{added.version}"}


def _signature() -> Any:
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
    from mlflow.types.schema import AnyType

    places = [ColSpec("long", name) for name in ("passage", "start", "end")]
    extras = [ColSpec(AnyType(), "answers", False), ColSpec("string", "error", False)]
    return ModelSignature(
        # With exact types, MLflow would refuse a whole request for one bad row.
        inputs=Schema([ColSpec(AnyType(), name) for name in ("question", "passages")]),
        outputs=Schema([ColSpec("string", "text"), ColSpec("double", "score"), *places, *extras]),
        params=ParamSchema([ParamSpec("abstain", "boolean", False), ParamSpec("top_k", "long", 1)]),
    )
