"""`--plugin`. A command needs only the parameter `plugins: Plugins = None`."""

from pathlib import Path
from typing import Annotated

import typer


def _load(paths: list[Path] | None) -> list[Path] | None:
    for path in paths or ():
        from a3net.plugins import load_plugin

        load_plugin(path)
    return paths


Plugins = Annotated[
    list[Path] | None,
    typer.Option(
        "--plugin",
        metavar="FILE.py",
        callback=_load,
        help="Run this file, which registers your own model or method. Repeat it for several.",
    ),
]
