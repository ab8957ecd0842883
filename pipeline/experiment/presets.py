"""Finds presets and grids: the built-in ones by name, the user's by path."""

import math
import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from a3net.errors import InputError, suggest
from pipeline.experiment.dose import DOSE, dose_grid
from pipeline.experiment.grids import Grid, read_grid
from pipeline.experiment.settings import Assignments, Recipe, Settings, flatten, parse_overrides
from pipeline.experiment.yaml_files import read_yaml
from pipeline.storage import S3, Location

_HERE = Path(__file__).parents[1]
PAPER_GRIDS = ("main", "ablation", "targets", "eps")

# One value, several, or texts that hold several between commas.
Listed = str | float | Iterable[str | float]
# Built-in names or files.
GridNames = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def load_recipe(
    preset: str | os.PathLike[str] | None,
    assignments: Assignments = (),
    init: Location | None = None,
) -> Recipe:
    """`init` is the folder of a model to fine-tune. Without a preset, one that suits is taken."""
    if init:
        from pipeline.experiment.finetuning import start_from  # which loads torch

        return start_from(init, lambda default: load_recipe(preset or default, assignments))
    path = _find("preset", str(preset or "paper"))
    settings = _preset(path)
    try:
        own, baselines = _take_baselines(settings)
        Recipe(path.stem, own).resolve()
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return Recipe(path.stem, own, parse_overrides(assignments), baselines, stated=_stated(path))


def _stated(path: Path) -> frozenset[str]:
    if path.parent == _HERE / "presets":
        return frozenset()
    content = read_yaml(path)
    parent = content.pop("extends", None)
    inherited = () if parent is None else _stated(_find("preset", str(parent), path.parent))
    return frozenset([*inherited, *flatten(content)])


def _take_baselines(preset: Settings) -> tuple[Settings, dict[str, Settings]]:
    """A preset's own settings, and the baselines' with its `baselines` section applied."""
    own, baselines = {}, read_yaml(_HERE / "baselines.yaml")
    for baseline in baselines.values():
        for name, keys in baseline.pop("from_preset", {}).items():
            theirs = _preset(_find("preset", name))
            baseline |= {key: theirs[key] for key in keys}
    for key, value in preset.items():
        if not key.startswith("baselines."):
            own[key] = value
            continue
        kind, _, setting = key.removeprefix("baselines.").partition(".")
        if kind not in baselines:
            raise InputError(f"'{kind}' is not a baseline. {suggest(kind, list(baselines))}")
        baselines[kind] = baselines[kind] | {setting: value}
    return own, baselines


def load_grids(
    chosen: GridNames,
    targets: Listed | None = None,
    epsilons: Listed | None = None,
    recipe: Recipe | None = None,
) -> list[Grid]:
    """`targets` and `epsilons` replace those of a grid's sweep. `dose` has `recipe`'s method."""
    given = [str(chosen)] if isinstance(chosen, str | os.PathLike) else list(map(str, chosen))
    if not given:
        raise InputError("Name at least one grid, such as main.")
    names = dict.fromkeys(n for name in given for n in (PAPER_GRIDS if name == "all" else [name]))
    own_targets, own_epsilons = _listed(targets), parse_epsilons(epsilons)
    grids = [
        dose_grid(recipe or load_recipe(None), own_targets, own_epsilons)
        if name == DOSE
        else read_grid(_find("grid", name, also=(DOSE, "all")), own_targets, own_epsilons)
        for name in names
    ]
    name, uses = Counter(grid.name for grid in grids).most_common(1)[0]
    if uses > 1:
        raise InputError(f"Two of the grids are called '{name}'. Rename one of them.")
    if (own_targets or own_epsilons) and not any(grid.sweeps_epsilon for grid in grids):
        raise InputError(f"The grid '{given[0]}' has no sweep for --target and --epsilon. Try eps.")
    return grids


def parse_epsilons(values: Listed | None) -> list[float]:
    try:
        numbers = [float(value) for value in _listed(values)]
    except ValueError as error:
        raise InputError(f"--epsilon takes numbers such as 1e-3,1e-2: {error}.") from None
    if not all(0 <= number < math.inf for number in numbers):
        raise InputError("--epsilon takes finite numbers of at least 0.")
    return numbers


def _listed(values: Listed | None) -> list[str]:
    if isinstance(values, str | float | int):
        values = [values]
    return ",".join(map(str, () if values is None else values)).replace(",", " ").split()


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


def built_in_presets() -> list[str]:
    return [path.stem for path in (_HERE / "presets").glob("*.yaml")]


def _find(kind: str, name: str, beside: Path = Path(), also: Iterable[str] = ()) -> Path:
    built_in = {path.stem: path for path in sorted((_HERE / f"{kind}s").glob("*.yaml"))}
    if name in built_in:
        return built_in[name]
    if name.startswith(S3) and Location(name).is_file():  # as a search writes its best settings
        return Location(name).cached()
    path = beside / Path(name).expanduser()
    if path.is_file():
        return path.resolve()
    advice = suggest(name, [*built_in, *also])
    raise InputError(f"'{name}' is neither a built-in {kind} nor a file. {advice}")
