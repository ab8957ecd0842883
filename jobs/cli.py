"""The `a3net-pipeline` command, and how every command starts and ends."""

import io
import os
import re
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from types import FrameType
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand

from a3net import __version__
from a3net.errors import InputError, needs_full_install
from a3net.text.encoding import SURROGATE
from jobs.commands import COMMANDS
from pipeline.console import say, write_stdout
from pipeline.system_errors import explain

_PATH = re.compile("FILE|FOLDER|DIR|PATH|MODEL|SOURCE")

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


class _Command(TyperCommand):
    def invoke(self, context: Any) -> Any:
        """Refuse options that are not valid text. A path may hold any bytes."""
        for parameter in self.params:
            if parameter.param_type_name != "option" or _PATH.search(parameter.metavar or ""):
                continue
            value = context.params.get(parameter.name)
            for text in value if isinstance(value, list | tuple) else [value]:
                # Python keeps an argument's undecodable bytes as surrogates.
                if isinstance(text, str) and SURROGATE.search(text):
                    encoding = sys.getfilesystemencoding()
                    raise InputError(
                        f"The value of {parameter.opts[0]} is not valid {encoding} text: "
                        f"'{text[:60]}'. Set the terminal or script that gave it to {encoding}."
                    )
        try:
            return super().invoke(context)
        except KeyboardInterrupt:
            if "rerun" in context.params:  # it trains
                say("\nStopped. Start the same command to resume from the last checkpoint.")
            raise
        except ModuleNotFoundError as error:
            package = (error.name or __package__).partition(".")[0]
            if find_spec("ray") or find_spec(package):  # a fault, and not the slim install
                raise
            raise needs_full_install(f"`{self.name}`", package) from error


def _print_version(wanted: bool) -> None:
    if wanted:
        write_stdout(f"a3net-pipeline {__version__}\n")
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
    app.command(cls=_Command)(command)


def main() -> None:
    # Or each of NumPy's threads would spin for a tenth of a second at the start and after its work.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    try:
        with _standard_output(), _sigterm_as_ctrl_c():
            app(prog_name="a3net-pipeline")
    except Exception as error:
        _report(error)


def _report(error: Exception) -> NoReturn:
    """End with a message. Only a fault in the code gets a traceback."""
    message, status = explain(error), 2
    if message is None and isinstance(error, InputError):
        message = str(error)
    elif message is None and isinstance(error, OSError) and error.filename:
        message = f"Cannot use {error.filename}: {error.strerror}."
    elif message is None:
        if not find_spec("pyarrow"):  # the slim install has neither of these errors
            raise error
        from pipeline.launch.options import TrainingError
        from pipeline.storage import StorageUnavailable

        if not isinstance(error, StorageUnavailable | TrainingError):
            raise error
        message, status = str(error), 1
    say(f"Error: {message}")
    sys.exit(status)


@contextmanager
def _standard_output() -> Iterator[None]:
    if sys.stdout is None:
        # It is closed. Take its descriptor before a data file does, so that writing to it fails.
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may have no Chinese
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        yield
    finally:
        write_stdout("")  # flushes what others have printed, such as the help


@contextmanager
def _sigterm_as_ctrl_c() -> Iterator[None]:
    def interrupt(_: int, frame: FrameType | None) -> None:
        handler = signal.getsignal(signal.SIGINT)  # Ray Train and asyncio set their own
        (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, frame)

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous or signal.SIG_DFL)
