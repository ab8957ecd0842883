"""`log-model`: make a model servable."""

import shlex
from typing import Annotated

import typer

from jobs import options
from jobs.options import Plugins
from jobs.output import print_json, show


def log_model(
    model: options.Model,
    register: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Also add it to MLflow's registry, as a new version."),
    ] = None,
    plugins: Plugins = None,
    workspace: options.Workspace = options.DEFAULT_WORKSPACE,
    tracking_uri: options.TrackingUri = None,
    as_json: options.Json = False,
) -> None:
    """Log a model to MLflow, so that `mlflow models serve` can answer over HTTP."""
    from pipeline.experiment.model_folders import find_model
    from pipeline.storage import Location
    from pipeline.tracking import serving

    if register is not None:
        serving.check_name(register)
    place = Location(workspace)
    logged = serving.log_model(place, tracking_uri, find_model(place, model), register)
    if as_json:
        print_json(logged)
        return
    uri = logged["uri"]
    show(f"Logged {uri}.")
    if registered := logged["registered"]:
        uri = registered["uri"]
        show(f"Registered it as version {registered['version']} of {register}.")
    show(
        f"Serve it with:\nMLFLOW_TRACKING_URI={shlex.quote(logged['tracking_uri'])} "
        f"mlflow models serve -m {shlex.quote(uri)} --env-manager local"
    )
