"""`ui`: MLflow's web interface."""

from typing import Annotated

import typer

from jobs.options import DEFAULT_WORKSPACE, TrackingUri, Workspace
from jobs.output import show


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
