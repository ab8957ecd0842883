"""Options that several commands share."""

from typing import Annotated

import typer

DEFAULT_WORKSPACE = "a3net-work"

Workspace = Annotated[
    str,
    typer.Option(
        "--workspace",
        envvar="A3NET_WORKSPACE",
        metavar="FOLDER",
        help="Where data sets, runs and results are kept: a folder, or s3://bucket/prefix.",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Data = Annotated[
    str | None,
    typer.Option("--data", metavar="NAME", help="A data set in the workspace. Default: the latest."),
]
Address = Annotated[
    str | None,
    typer.Option(
        "--address",
        envvar="A3NET_ADDRESS",
        metavar="ADDRESS",
        help="A running Ray cluster, such as 'auto'. Default: a private Ray on this machine.",
    ),
]
TrackingUri = Annotated[
    str | None,
    typer.Option(
        "--tracking-uri",
        envvar="MLFLOW_TRACKING_URI",
        metavar="URI",
        help="An MLflow server. Default: a SQLite file in the workspace.",
    ),
]
