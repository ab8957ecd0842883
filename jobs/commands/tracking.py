"""`ui` and `log-model`: MLflow's web interface, and models that it can serve."""

import shlex
from typing import Annotated

import typer

from jobs import options
from jobs.options import DEFAULT_WORKSPACE, Plugins, TrackingUri, Workspace
from jobs.output import print_json, show


def ui(
    port: Annotated[int, typer.Option(min=1, max=65535, help="A port on 127.0.0.1.")] = 5000,
    workspace: Workspace = DEFAULT_WORKSPACE,
    tracking_uri: TrackingUri = None,
) -> None:
    """Serve MLflow's web interface for the runs, to this machine only."""
    from pipeline.report import publish_studies
    from pipeline.storage import Location
    from pipeline.tracking import synced_store
    from pipeline.tracking.store import without_password
    from pipeline.tracking.ui import HOST, check_port, runs_page, serve

    store = synced_store(Location(workspace), tracking_uri)
    publish_studies(store)
    page = runs_page(store)
    if store.uri.startswith(("http://", "https://")):
        show(f"The runs are at {without_password(store.uri).rstrip('/')}{page}")
        return
    check_port(port)
    show(f"In a few seconds, the runs are at http://{HOST}:{port}{page}\nCtrl-C stops the server.")
    serve(store, port)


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
