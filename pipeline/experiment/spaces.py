"""The settings that `--sweep` and `--search` vary, and the values that each may take."""

import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from a3net.errors import InputError
from pipeline.experiment.config import Config
from pipeline.experiment.settings import Assignments, Recipe, Settings, flatten, plain
from pipeline.experiment.yaml_files import parse_value

_FORMS = {
    "--sweep": "KEY=A,B,…, such as model.hidden=32,64",
    "--search": "KEY=LOW:HIGH[:log] or KEY=A,B,…, such as train.learning_rate=1e-4:1e-1:log",
}
_MOST_COMBINATIONS_CHECKED = 200


@dataclass(frozen=True)
class Range:
    """Both ends are included."""

    low: float
    high: float
    log: bool
    whole: bool = False  # only whole numbers

    def rounded(self, value: float) -> float:
        """To three digits, so that the settings found are easy to read and to type."""
        return value if self.whole else min(max(float(f"{value:.3g}"), self.low), self.high)

    def holding(self, value: object) -> list[Any]:
        """`value` alone if it is in the range, and otherwise nothing."""
        return [value] if isinstance(value, int | float) and self.low <= value <= self.high else []


Space = dict[str, Range | list[Any]]


def parse_sweep(assignments: Assignments, recipe: Recipe) -> dict[str, list[Any]]:
    given = _by_key("--sweep", assignments, recipe)
    for key, values in given.items():
        if _is_range(values):
            raise InputError(f"--sweep {key}={values}: list the values. A range is for --search.")
    return {key: _choices("--sweep", key, values) for key, values in given.items()}


def parse_search(assignments: Assignments, recipe: Recipe) -> Space:
    """A tuple is a range. Refuses a range or a choice that its setting cannot take."""
    space: Space = {}
    for key, given in _by_key("--search", assignments, recipe).items():
        if isinstance(given, tuple):
            space[key] = _range(key, ":".join(map(str, given)))
        else:
            space[key] = (
                _range(key, given) if _is_range(given) else _choices("--search", key, given)
            )
    for key, values in space.items():
        configs = _extremes(recipe, space, key)
        if isinstance(values, Range):
            is_whole = isinstance(flatten(configs[-1].model_dump()).get(key), int)
            space[key] = replace(values, whole=is_whole)
    return space


def most_epochs(recipe: Recipe, space: Space) -> int:
    return max(config.train.epochs for config in extremes(recipe, space))


def extremes(recipe: Recipe, space: Space) -> list[Config]:
    return [config for key in space for config in _extremes(recipe, space, key)]


def combinations(choices: Mapping[str, Sequence[Any]]) -> Iterable[Settings]:
    return (dict(zip(choices, each, strict=True)) for each in itertools.product(*choices.values()))


def spell(values: Settings) -> str:
    return ", ".join(f"{key}={spell_value(value)}" for key, value in values.items())


def spell_value(value: Any) -> str:
    """As `--set` takes it."""
    if isinstance(value, list):
        return f"[{','.join(map(spell_value, value))}]"
    return {"None": "off", "True": "true", "False": "false"}.get(str(value), str(value))


def _by_key(flag: str, assignments: Assignments, recipe: Recipe) -> dict[str, Any]:
    if isinstance(assignments, Mapping):
        pairs = list(assignments.items())
    else:
        pairs = []
        for assignment in [assignments] if isinstance(assignments, str) else assignments:
            key, _, text = (part.strip() for part in assignment.partition("="))
            if not key or not text:
                raise InputError(f"{flag} takes {_FORMS[flag]}, not '{assignment}'.")
            pairs.append((key, text))
    keys = [*recipe.overrides, *(key for key, _ in pairs)]
    if twice := next((key for key in keys if keys.count(key) > 1), None):
        raise InputError(f"{twice} is given twice. Name it in one {flag}, and not in --set.")
    return dict(pairs)


def _is_range(given: Any) -> bool:
    return isinstance(given, str) and bool(re.fullmatch(r"[-+.\d][^,]*:.*|:.*", given))


def _choices(flag: str, key: str, given: Any) -> list[Any]:
    is_text = isinstance(given, str)
    values = parse_value(f"[{given}]", f"{flag} {key}={given}") if is_text else plain(given)
    if not isinstance(values, list) or not values:
        raise InputError(f"{flag} takes {_FORMS[flag]}, not '{key}={given}'.")
    return list({spell_value(value): value for value in values}.values())


def _range(key: str, text: str) -> Range:
    where = f"--search {key}={text}"
    try:
        low, high = map(float, text.removesuffix(":log").split(":"))
    except ValueError:
        raise InputError(f"{where}: a range is two numbers, LOW:HIGH or LOW:HIGH:log.") from None
    if not -math.inf < low < high < math.inf:
        raise InputError(f"{where}: LOW must be less than HIGH, and both finite.")
    if text.endswith(":log") and low <= 0:
        raise InputError(f"{where}: a log range must start above 0.")
    return Range(low, high, log=text.endswith(":log"))


def _extremes(recipe: Recipe, space: Space, key: str) -> list[Config]:
    """A config for each of one setting's choices, or for each end of its range."""
    corners = {k: [v.low, v.high] if isinstance(v, Range) else v for k, v in space.items()}
    return [_first_possible(recipe, corners | {key: [value]}) for value in corners[key]]


def _first_possible(recipe: Recipe, choices: Mapping[str, Sequence[Any]]) -> Config:
    """One setting's value may be possible only with some values of the others."""
    errors = []
    for values in itertools.islice(combinations(choices), _MOST_COMBINATIONS_CHECKED):
        try:
            return recipe.changed(values).resolve()
        except InputError as error:
            errors.append(error)
    raise InputError(f"--search: {errors[0]}")
