"""`doctor`: a preflight check of this machine or a cluster."""

from typing import Annotated

import typer

from jobs import options
from jobs.output import print_json, show


def doctor(
    wait: Annotated[
        float,
        typer.Option(
            min=0,
            max=1440,
            metavar="MINUTES",
            help="How long to wait for an autoscaler to start two workers. 0 starts none.",
        ),
    ] = 20,
    workspace: options.Workspace = options.DEFAULT_WORKSPACE,
    address: options.Address = None,
    as_json: options.Json = False,
) -> None:
    """Check every node's versions, card, kernels, all-reduce and workspace."""
    from pipeline.cluster.session import ray_session
    from pipeline.console import printable
    from pipeline.storage import Location

    place = Location(workspace)
    with ray_session(None, address):
        from pipeline.doctor.preflight import preflight

        result = preflight(place, wait)
    if as_json:
        print_json(result)
    else:
        for node in dict.fromkeys(row["node"] for row in result["checks"]):
            show(node)
            for row in (row for row in result["checks"] if row["node"] == node):
                verdict = "ok" if row["ok"] else "PROBLEM"
                show(f"  {verdict:8}{row['check']:12}{printable(row['message'])}")
        show("Every check passed." if result["ok"] else "Some checks failed.")
    raise typer.Exit(0 if result["ok"] else 1)
