"""Finds presets and grids: the built-in ones by name, the user's by path."""

from collections.abc import Sequence
from pathlib import Path

from a3net.errors import InputError, suggest
from pipeline.grids import Grid
from pipeline.settings import Recipe, Settings, flatten, parse_overrides, read_yaml

_HERE = Path(__file__).parent
PAPER_GRIDS = ("main", "ablation", "targets", "eps")


def load_recipe(preset: str, assignments: Sequence[str] = ()) -> Recipe:
    baselines = read_yaml(_HERE / "baselines.yaml")
    path = _find("preset", preset)
    recipe = Recipe(path.stem, _preset(path), parse_overrides(assignments), baselines)
    try:
        Recipe(recipe.name, recipe.preset).resolve()
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return recipe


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
    path = beside / Path(name).expanduser()
    if path.is_file():
        return path.resolve()
    advice = suggest(name, [*built_in, *filter(None, [also])])
    raise InputError(f"'{name}' is neither a built-in {kind} nor a file. {advice}")
