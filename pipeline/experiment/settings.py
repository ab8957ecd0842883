"""From a preset, `--set` and a grid's row to one checked `Config`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from a3net.errors import InputError, suggest
from pipeline.experiment.config import Config
from pipeline.experiment.yaml_files import parse_value

# Dotted keys, such as {"model.hidden": 100}.
Settings = dict[str, Any]

_EPSILON = "adversarial.epsilon"


@dataclass(frozen=True)
class Recipe:
    """What the user asked for, before any grid's row."""

    name: str
    preset: Settings
    overrides: Settings = field(default_factory=dict)
    baselines: Mapping[str, Settings] = field(default_factory=dict)  # by model kind

    def resolve(self, row: Settings | None = None) -> Config:
        """Apply the preset, a baseline's own settings, the overrides and then the row.

        A row replaces the whole adversarial section.
        """
        key = "model.kind"
        kind = (self.preset | self.overrides | (row or {})).get(key)
        baseline = self.baselines.get(str(kind), {}) if kind != self.preset.get(key) else {}
        settings: Settings = {}
        for layer in self.preset, baseline, self.overrides:
            settings = _apply(settings, layer)
        if row is not None:
            kept = {k: v for k, v in settings.items() if not k.startswith("adversarial.")}
            settings = _apply(kept, row)
        return _checked(settings)


def flatten(nested: Mapping[Any, Any], prefix: str = "") -> Settings:
    return dict(_leaves(nested, prefix))


def _leaves(nested: Mapping[Any, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in nested.items():
        if isinstance(value, Mapping) and value:
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def parse_overrides(assignments: Sequence[str]) -> Settings:
    """The values of `--set KEY=VALUE`, read as YAML."""
    overrides: Settings = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals or not value.strip():
            raise InputError(f"--set takes KEY=VALUE, such as train.epochs=5, not '{assignment}'.")
        overrides |= flatten({key.strip(): parse_value(value, f"--set {assignment}")})
    return overrides


def _apply(settings: Settings, layer: Settings) -> Settings:
    settings = dict(settings)
    for key, value in layer.items():
        is_off = value is None or value is False or value == {}
        if is_off and (f"{_EPSILON}.".startswith(f"{key}.") or key in _keys(_EPSILON)):
            settings = {k: v for k, v in settings.items() if not f"{k}.".startswith(f"{key}.")}
        elif not (is_off and key in Config.model_fields):  # an empty section says nothing
            settings[key] = value
    return settings


def _keys(prefix: str = "") -> list[str]:
    defaults = Config()
    keys = [key for key in flatten(defaults.model_dump()) if key != _EPSILON]
    keys += [f"{_EPSILON}.{target}" for target in defaults.model.targets]
    return [key for key in keys if key.startswith(prefix)]


def _checked(settings: Settings) -> Config:
    nested: dict[str, Any] = {}
    known = _keys()
    for key, value in settings.items():
        if key not in known:
            same_name = [name for name in known if name.endswith(f".{key.split('.')[-1]}")]
            advice = f"Did you mean '{same_name[0]}'?" if same_name else suggest(key, known)
            raise InputError(f"There is no setting '{key}'. {advice}")
        *sections, name = key.split(".")
        section = nested
        for part in sections:
            section = section.setdefault(part, {})
        section[name] = value
    try:
        return Config(**nested)
    except ValidationError as error:
        raise InputError(_explain(error, known)) from None


def _explain(error: ValidationError, known: list[str]) -> str:
    problem = error.errors()[0]
    if not problem["loc"]:
        return problem["msg"].removeprefix("Value error, ")
    place = ".".join(map(str, problem["loc"]))
    key = next(key for key in known if f"{place}.".startswith(f"{key}."))
    message = f"{key} cannot be {problem['input']!r}. {problem['msg']}."
    if problem["type"] == "literal_error":
        choices = problem["ctx"]["expected"].split("'")[1::2]
        return f"{key} cannot be {problem['input']!r}. {suggest(str(problem['input']), choices)}"
    return message
