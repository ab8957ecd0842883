"""Options that several commands share."""

from pathlib import Path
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
Force = Annotated[
    bool,
    typer.Option("--force", help="Replace files at the output that this program did not write."),
]
Data = Annotated[
    str | None,
    typer.Option(
        "--data", metavar="NAME", help="A data set in the workspace. Default: the latest."
    ),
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
Lexicon = Annotated[
    Path | None,
    typer.Option(
        "--lexicon",
        metavar="FOLDER",
        help="Word lists for the Fuzzy score. Default: evaluation/ beside the data.",
    ),
]
Split = Annotated[
    str | None,
    typer.Option("--split", metavar="NAME", help="Which split of a folder or zip. Default: test."),
]
Model = Annotated[str, typer.Argument(metavar="MODEL", help="A model folder, or a run's id.")]
Device = Annotated[
    str, typer.Option("--device", metavar="auto|cpu|cuda", help="auto takes a GPU if there is one.")
]
Abstain = Annotated[
    bool, typer.Option("--abstain", help="Give no answer from passages that seem to hold none.")
]

# Training.
Preset = Annotated[
    str,
    typer.Option(
        "--preset", metavar="NAME|FILE", help="paper, quick, plus, reader, bert, or a YAML file."
    ),
]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting, such as train.epochs=5."),
]
Workers = Annotated[
    int, typer.Option("--workers", min=1, metavar="N", help="Data-parallel workers for each run.")
]
Rerun = Annotated[
    bool,
    typer.Option(
        "--rerun", help="Train afresh. An old result stays until its replacement is complete."
    ),
]
Reuse = Annotated[
    bool,
    typer.Option(
        "--reuse", help="Accept, from now on, runs from a different version of the training code."
    ),
]
CheckpointSeconds = Annotated[
    float,
    typer.Option(
        "--checkpoint-seconds", min=0, metavar="S", help="Time between checkpoints within an epoch."
    ),
]
DEFAULT_CHECKPOINT_SECONDS = 60.0

# Grids.
Grid = Annotated[
    str,
    typer.Option(
        "--grid",
        metavar="NAME|FILE",
        help="main, ablation, targets, eps, all, plus, methods, or a YAML file.",
    ),
]
Seeds = Annotated[int, typer.Option("--seeds", min=1, metavar="N", help="Runs for each row.")]
Targets = Annotated[
    list[str] | None,
    typer.Option("--target", metavar="NAMES", help="The targets to sweep, such as w_p,u_p."),
]
Epsilons = Annotated[
    list[str] | None,
    typer.Option(
        "--epsilon", metavar="VALUES", help="The values of ε to sweep, such as 1e-3,1e-2."
    ),
]
TrialsPerGpu = Annotated[
    int, typer.Option("--trials-per-gpu", min=1, metavar="N", help="Runs that share each GPU.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="List the runs, and train nothing.")]
