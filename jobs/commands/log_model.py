"""`log-model`: make a run's model servable."""

import shlex
from typing import Annotated

import typer

from jobs import options
from jobs.output import print_json, show


def log_model(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A finished run's id.")],
    workspace: options.Workspace = options.DEFAULT_WORKSPACE,
    tracking_uri: options.TrackingUri = None,
    as_json: options.Json = False,
) -> None:
    """Log a run's model to MLflow, so that `mlflow models serve` can answer over HTTP."""
    from pipeline.experiment.runs import find_run
    from pipeline.storage import Location
    from pipeline.tracking import serving, synced_store

    found = find_run(Location(workspace), run)
    logged = serving.log_model(synced_store(Location(workspace), tracking_uri), found)
    if as_json:
        print_json(logged)
        return
    show(f"Logged {logged['uri']}. Serve it with:")
    show(
        f"MLFLOW_TRACKING_URI={shlex.quote(logged['tracking_uri'])} "
        f"mlflow models serve -m {logged['uri']} --env-manager local"
    )
