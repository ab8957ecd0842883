"""Finds presets and grids: the built-in ones by name, the user's by path."""

import math
from collections.abc import Sequence
from pathlib import Path

from a3net.errors import InputError, suggest
from pipeline.experiment.grids import Grid
from pipeline.experiment.settings import Recipe, Settings, flatten, parse_overrides
from pipeline.experiment.yaml_files import read_yaml
from pipeline.storage import S3, Location

_HERE = Path(__file__).parents[1]
PAPER_GRIDS = ("main", "ablation", "targets", "eps")


def load_recipe(preset: str, assignments: Sequence[str] = ()) -> Recipe:
    path = _find("preset", preset)
    settings = _preset(path)
    try:
        own, baselines = _take_baselines(settings)
        Recipe(path.stem, own).resolve()
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return Recipe(path.stem, own, parse_overrides(assignments), baselines)


def _take_baselines(preset: Settings) -> tuple[Settings, dict[str, Settings]]:
    """A preset's own settings, and the baselines' with its `baselines` section applied."""
    own, baselines = {}, read_yaml(_HERE / "baselines.yaml")
    for key, value in preset.items():
        if not key.startswith("baselines."):
            own[key] = value
            continue
        kind, _, setting = key.removeprefix("baselines.").partition(".")
        if kind not in baselines:
            raise InputError(f"'{kind}' is not a baseline. {suggest(kind, list(baselines))}")
        baselines[kind] = baselines[kind] | {setting: value}
    return own, baselines


def parse_epsilons(values: Sequence[str] | None) -> list[float]:
    try:
        numbers = [float(value) for value in listed(values)]
    except ValueError as error:
        raise InputError(f"--epsilon takes numbers such as 1e-3,1e-2: {error}.") from None
    if not all(0 <= number < math.inf for number in numbers):
        raise InputError("--epsilon takes finite numbers of at least 0.")
    return numbers


def listed(values: Sequence[str] | None) -> list[str]:
    """The values of an option that may be repeated, or hold several between commas."""
    return ",".join(values or ()).replace(",", " ").split()


def load_grids(name: str) -> list[Grid]:
    names = PAPER_GRIDS if name == "all" else [name]
    return [Grid.read(_find("grid", name, also="all")) for name in names]


def _preset(path: Path, extended: tuple[Path, ...] = ()) -> Settings:
    if path in extended:
        raise InputError(f"{path} extends itself.")
    content = read_yaml(path)
    parent = content.pop("extends", None)
    inherited: Settings = {}
    if parent is not None:
        inherited = _preset(_find("preset", str(parent), path.parent), (*extended, path))
    own = flatten(content)
    # Later entries win, so the file's own must come last.
    return {key: value for key, value in inherited.items() if key not in own} | own


def _find(kind: str, name: str, beside: Path = Path(), also: str | None = None) -> Path:
    built_in = {path.stem: path for path in sorted((_HERE / f"{kind}s").glob("*.yaml"))}
    if name in built_in:
        return built_in[name]
    if name.startswith(S3) and Location(name).is_file():  # as a search writes its best settings
        return Location(name).cached()
    path = beside / Path(name).expanduser()
    if path.is_file():
        return path.resolve()
    advice = suggest(name, [*built_in, *filter(None, [also])])
    raise InputError(f"'{name}' is neither a built-in {kind} nor a file. {advice}")
