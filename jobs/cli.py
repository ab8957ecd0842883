"""The `a3net-pipeline` command."""

import io
import sys
from typing import Annotated

import typer

from a3net import __version__
from a3net.errors import InputError
from jobs.commands.answer import answer
from jobs.commands.download import download
from jobs.commands.log_model import log_model
from jobs.commands.predict import predict
from jobs.commands.preprocess import preprocess
from jobs.commands.report import report
from jobs.commands.reproduce import reproduce
from jobs.commands.runs import runs
from jobs.commands.score import score
from jobs.commands.stress import stress
from jobs.commands.submit import logs, submit
from jobs.commands.train import train
from jobs.commands.tune import tune
from jobs.commands.ui import ui

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"a3net-pipeline {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Train, study and use A3Net, a small Chinese reader with adversarial training."""


# In the order of `--help`.
COMMANDS: list = [
    download,
    preprocess,
    train,
    tune,
    reproduce,
    predict,
    answer,
    stress,
    log_model,
    score,
    report,
    runs,
    ui,
    submit,
    logs,
]
for command in COMMANDS:
    app.command()(command)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may have no Chinese
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="a3net-pipeline")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
