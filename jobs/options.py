"""Options that several commands share."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from a3net.errors import require_torch

if TYPE_CHECKING:
    import pipeline
    from pipeline.ingest import ReadOptions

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
Model = Annotated[
    str, typer.Argument(metavar="MODEL", help="A model folder, a run's id, or a hub name.")
]
Device = Annotated[
    str, typer.Option("--device", metavar="auto|cpu|cuda", help="auto takes a GPU if there is one.")
]
Abstain = Annotated[
    bool, typer.Option("--abstain", help="Give no answer from passages that seem to hold none.")
]

Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--columns",
        metavar="FIELD=NAME,...",
        help="Which column holds what, such as question=Q,passage=data.text,answer=labels.0.text.",
    ),
]
Encoding = Annotated[
    str | None,
    typer.Option(
        "--encoding",
        metavar="NAME",
        help="The data's encoding, such as gb18030. Default: detected.",
    ),
]


def read_options(columns: list[str] | None, encoding: str | None) -> "ReadOptions":
    from pipeline.ingest import ReadOptions

    return ReadOptions.parse(",".join(columns) if columns else None, encoding)


def _load_plugins(paths: list[Path] | None) -> list[Path] | None:
    for path in paths or ():
        from a3net.plugins import load_plugin

        require_torch("--plugin")
        load_plugin(path)
    return paths


Plugins = Annotated[
    list[Path] | None,
    typer.Option(
        "--plugin",
        metavar="FILE.py",
        callback=_load_plugins,
        help="Run this file, which registers your own model or method. Repeat it for several.",
    ),
]

# Training.
Preset = Annotated[
    str | None,
    typer.Option(
        metavar="NAME|FILE",
        help="A built-in preset, such as quick, or a YAML file. Default: paper; with --init, "
        "fine-tune or bert; with --sample, sample.",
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
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N")]
Init = Annotated[
    str | None, typer.Option(metavar="MODEL", help="Fine-tune this model folder, run or hub name.")
]

# Studies.
Name = Annotated[
    str | None,
    typer.Option("--name", metavar="NAME", help="The study's name."),
]
Grids = Annotated[
    list[str] | None,
    typer.Option(
        "--grid",
        metavar="NAME|FILE",
        help="main, ablation, targets, eps, all, plus, methods, dose, or a YAML file. "
        "Repeat it for several. For reproduce, the default is all.",
    ),
]
Seeds = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Runs for each row. Default: 3.")
]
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

_TRAINING: dict[str, tuple[Any, Any]] = {
    "plugin": (Plugins, None),
    "workers": (Workers, 1),
    "device": (Device, "auto"),
    "rerun": (Rerun, False),
    "reuse": (Reuse, False),
    "checkpoint_seconds": (CheckpointSeconds, 60.0),
    "workspace": (Workspace, DEFAULT_WORKSPACE),
    "address": (Address, None),
    "tracking_uri": (TrackingUri, None),
}


def trains(command: Callable[..., None]) -> Callable[..., None]:
    """Put the options of every command that trains in place of its last parameter, `**training`."""
    *own, _ = inspect.signature(command).parameters.values()
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)
        for name, (kind, default) in _TRAINING.items()
    ]
    command.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    return command


def workspace_and_keywords(context: typer.Context) -> "tuple[pipeline.Workspace, dict[str, Any]]":
    """For a command whose parameters are named as the keywords of the method that it calls."""
    import pipeline

    given = {name: value for name, value in context.params.items() if value not in (None, (), [])}
    given.pop("as_json")
    work = pipeline.Workspace(given.pop("workspace"), tracking_uri=given.pop("tracking_uri", None))
    return context.with_resource(work), given
