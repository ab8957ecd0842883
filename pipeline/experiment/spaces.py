"""The settings that `--sweep` and `--search` vary, and the values that each may take."""

import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from a3net.errors import InputError
from pipeline.experiment.config import Config
from pipeline.experiment.settings import Recipe, Settings, flatten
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


def parse_sweep(assignments: Sequence[str], recipe: Recipe) -> dict[str, list[Any]]:
    texts = _by_key("--sweep", assignments, recipe)
    for key, text in texts.items():
        if _is_range(text):
            raise InputError(f"--sweep {key}={text}: list the values. A range is for --search.")
    return {key: _choices("--sweep", key, text) for key, text in texts.items()}


def parse_search(assignments: Sequence[str], recipe: Recipe) -> Space:
    """Refuses a range or a choice that its setting cannot take."""
    space: Space = {
        key: _range(key, text) if _is_range(text) else _choices("--search", key, text)
        for key, text in _by_key("--search", assignments, recipe).items()
    }
    for key, values in space.items():
        configs = _extremes(recipe, space, key)
        if isinstance(values, Range):
            is_whole = isinstance(flatten(configs[-1].model_dump()).get(key), int)
            space[key] = replace(values, whole=is_whole)
    return space


def most_epochs(recipe: Recipe, space: Space) -> int:
    return max(config.train.epochs for key in space for config in _extremes(recipe, space, key))


def combinations(choices: Mapping[str, Sequence[Any]]) -> Iterable[Settings]:
    return (dict(zip(choices, each, strict=True)) for each in itertools.product(*choices.values()))


def resolve(recipe: Recipe, values: Settings) -> Config:
    """As if `values` were given last with --set, so the preset's adversarial section stays."""
    return replace(recipe, overrides=recipe.overrides | flatten(values)).resolve()


def spell(values: Settings) -> str:
    return ", ".join(f"{key}={spell_value(value)}" for key, value in values.items())


def spell_value(value: Any) -> str:
    """As `--set` takes it."""
    if isinstance(value, list):
        return f"[{','.join(map(spell_value, value))}]"
    return {"None": "off", "True": "true", "False": "false"}.get(str(value), str(value))


def _by_key(flag: str, assignments: Sequence[str], recipe: Recipe) -> dict[str, str]:
    texts = {}
    for assignment in assignments:
        key, _, text = (part.strip() for part in assignment.partition("="))
        if not key or not text:
            raise InputError(f"{flag} takes {_FORMS[flag]}, not '{assignment}'.")
        if key in texts or key in recipe.overrides:
            raise InputError(f"{key} is given twice. Name it in one {flag}, and not in --set.")
        texts[key] = text
    return texts


def _is_range(text: str) -> bool:
    return bool(re.fullmatch(r"[-+.\d][^,]*:.*|:.*", text))


def _choices(flag: str, key: str, text: str) -> list[Any]:
    values = parse_value(f"[{text}]", f"{flag} {key}={text}")
    if not isinstance(values, list) or not values:
        raise InputError(f"{flag} takes {_FORMS[flag]}, not '{key}={text}'.")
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
            return resolve(recipe, values)
        except InputError as error:
            errors.append(error)
    raise InputError(f"--search: {errors[0]}")
