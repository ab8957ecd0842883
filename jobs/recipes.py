"""Finds presets and grids: the built-in ones by name, the user's by path."""

import math
from collections.abc import Sequence
from pathlib import Path

from a3net.errors import InputError, suggest
from pipeline.experiment.grids import Grid
from pipeline.experiment.settings import Recipe, Settings, flatten, parse_overrides
from pipeline.experiment.spaces import parse_search, parse_sweep
from pipeline.experiment.yaml_files import read_yaml
from pipeline.storage import S3, Location
from pipeline.tuning.grid_search import Request
from pipeline.tuning.search import SearchRequest

_HERE = Path(__file__).parent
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


def load_request(
    grid: str,
    seeds: int,
    targets: Sequence[str] | None,
    epsilons: Sequence[str] | None,
    preset: str,
    assignments: Sequence[str] | None,
) -> Request:
    """What `tune`'s flags ask for, with every row's settings checked."""
    recipe = load_recipe(preset, assignments or ())
    grids = [each.sweeping(_listed(targets), parse_epsilons(epsilons)) for each in load_grids(grid)]
    if (targets or epsilons) and not any(each.sweep for each in grids):
        raise InputError(f"The grid '{grid}' has no sweep for --target and --epsilon. Try eps.")
    if any(key.split(".")[0] == "adversarial" for key in recipe.overrides):
        raise InputError(
            "--set adversarial… would change nothing, since each row of a grid states its whole "
            "adversarial section. Use --target and --epsilon, or a grid file of your own."
        )
    names = {each.name for each in grids}
    others = [each for each in load_grids("all") if each.name not in names]
    request = Request(recipe, grids, seeds, others)
    request.plan(data_id="")
    return request


def load_sweep(
    sweeps: Sequence[str], seeds: int, preset: str, assignments: Sequence[str] | None
) -> Request:
    """What `tune --sweep` asks for, with every row's settings checked."""
    recipe = load_recipe(preset, assignments or ())
    request = Request(recipe, [], seeds, axes=parse_sweep(sweeps, recipe))
    request.plan(data_id="")
    return request


def load_search(
    searches: Sequence[str], trials: int, preset: str, assignments: Sequence[str] | None
) -> SearchRequest:
    recipe = load_recipe(preset, assignments or ())
    return SearchRequest(recipe, parse_search(searches, recipe), trials)


def parse_epsilons(values: Sequence[str] | None) -> list[float]:
    try:
        numbers = [float(value) for value in _listed(values)]
    except ValueError as error:
        raise InputError(f"--epsilon takes numbers such as 1e-3,1e-2: {error}.") from None
    if not all(0 <= number < math.inf for number in numbers):
        raise InputError("--epsilon takes finite numbers of at least 0.")
    return numbers


def _listed(values: Sequence[str] | None) -> list[str]:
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
