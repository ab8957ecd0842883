"""MLflow's web interface, for this machine only."""

import json
import os
import socket
import sys
from typing import NoReturn

from a3net.errors import InputError
from a3net.scoring.metrics import METRICS
from pipeline.tracking.store import Store

HOST = "127.0.0.1"

_VIEW = "scores"


def runs_page(store: Store) -> str:
    """The path of the table of runs. MLflow shows no score there unless a saved view names it."""
    used = [record.metric for record in store.records().values()] or [METRICS["fuzzy"]]
    names = dict.fromkeys(each.name for metric in used for each in metric.family)
    scores = [f"metrics.`{split}_{name}`" for split in ("validation", "test") for name in names]
    columns = ["attributes.`Dataset`", *scores]
    view = json.dumps({"selectedColumns": columns})
    store.client.set_experiment_tag(store.experiment, f"mlflow.sharedViewState.{_VIEW}", view)
    query = f"workflowType=machine_learning&viewStateShareKey={_VIEW}"
    return f"/#/experiments/{store.experiment}/runs?{query}"


def check_port(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise InputError(f"Cannot use port {port}: {cause}. Choose another with --port.") from None


def serve(store: Store, port: int) -> NoReturn:
    """Become MLflow's server, so that Ctrl-C and signals reach it directly."""
    artifacts = store.artifacts.as_uri()
    command = [
        *(sys.executable, "-m", "mlflow", "server", "--host", HOST, "--port", str(port)),
        *("--workers", "1", "--uvicorn-opts", "--log-level warning"),
        *("--no-serve-artifacts", "--default-artifact-root", artifacts),
    ]
    environment = {
        # Not on the command line, where every user of the machine could read a password.
        "MLFLOW_BACKEND_STORE_URI": store.uri,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # several processes that we have no use for
    }
    sys.stdout.flush()
    os.execve(sys.executable, command, os.environ | environment)
