"""YAML as presets, grids and `--set` write it."""

from pathlib import Path
from typing import Any

import yaml

from a3net.errors import InputError
from pipeline.ingest import open_text


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        with open_text(path) as file:
            content = yaml.safe_load(file.read())
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold a mapping of `key: value` lines.")
    return content


def parse_value(text: str, where: str) -> Any:
    """One value from the command line. `where` names it in an error."""
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise InputError(f"{where}: the value is not valid YAML.") from error
