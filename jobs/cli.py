"""The `a3net-pipeline` command."""

import io
import sys
from typing import Annotated

import typer

from a3net import __version__
from a3net.errors import InputError
from jobs.commands import COMMANDS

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
