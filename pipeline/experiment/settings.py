"""From a preset, `--set` and a grid's row to one checked `Config`."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

from pydantic import ValidationError

from a3net.config import KINDS, ModelConfig, config_class
from a3net.errors import InputError, suggest
from a3net.objectives.config import METHODS
from a3net.scoring.metrics import Metric
from pipeline.experiment.config import Config
from pipeline.experiment.yaml_files import parse_value

if TYPE_CHECKING:
    from pipeline.data.dataset import Dataset

# Dotted keys, such as {"model.hidden": 100}.
Settings = dict[str, Any]
# A mapping, or KEY=VALUE texts as on the command line.
Assignments = Mapping[str, Any] | Sequence[str]

_EPSILON, _OPTIONS, _KIND = "adversarial.epsilon", "adversarial.options", "model.kind"
_OFF = "off", "no", "false", "none", "{}"


@dataclass(frozen=True)
class InitialModel:
    """A trained model that runs start from."""

    files: dict[str, bytes] = field(repr=False)
    hash: str
    settings: Settings  # they replace the preset's
    check: Callable[[Config], None]  # refuses settings that its weights do not fit


@dataclass(frozen=True)
class Recipe:
    """What the user asked for, before any grid's row."""

    name: str
    preset: Settings
    overrides: Settings = field(default_factory=dict)
    baselines: Mapping[str, Settings] = field(default_factory=dict)  # by model kind
    init: InitialModel | None = None
    stated: frozenset[str] = frozenset()  # the preset's keys that the user's own files give
    for_data: Settings = field(default_factory=dict)  # what the data asks of a built-in preset

    @property
    def init_hash(self) -> str | None:
        return self.init.hash if self.init else None

    @property
    def init_files(self) -> dict[str, bytes]:
        return self.init.files if self.init else {}

    def metric_on(self, dataset: "Dataset") -> Metric:
        name = (self.preset | self.overrides).get("train.metric")
        return _checked({"train.metric": name}).train.metric_on(dataset)

    def changed(self, values: Settings) -> Self:
        """As if `values` were given last with --set."""
        return replace(self, overrides=self.overrides | flatten(values))

    def resolve(self, row: Settings | None = None) -> Config:
        config = _checked(self.settings(row))
        if self.init:
            self.init.check(config)
        return config

    def settings(self, row: Settings | None = None) -> Settings:
        """Apply the preset, a baseline's own, the data's, the initial model's, the overrides and
        then the row.

        A row replaces the whole adversarial section. Another kind of model than the preset's takes
        only those of its settings and targets that it has.
        """
        own_kind = self.preset.get(_KIND, "a3net")
        overrides = (self.init.settings if self.init else {}) | self.overrides
        kind = (overrides | (row or {})).get(_KIND, own_kind)
        preset, baseline = self.preset, {}
        lacking = set(_keys()) - set(_keys([config_class(kind)]))
        for_data = {k: v for k, v in self.for_data.items() if k not in lacking | self.stated}
        if kind != own_kind:
            preset = {key: value for key, value in preset.items() if key not in lacking}
            baseline = self.baselines.get(str(kind), {})
        settings: Settings = {}
        for layer in preset, baseline, for_data, overrides:
            settings = _apply(settings, layer)
        if row is not None:
            kept = {k: v for k, v in settings.items() if not k.startswith("adversarial.")}
            settings = _apply(kept, row)
        return settings


def flatten(nested: Mapping[Any, Any], prefix: str = "") -> Settings:
    return dict(_leaves(nested, prefix))


def _leaves(nested: Mapping[Any, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in nested.items():
        if isinstance(value, Mapping) and value:
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def plain(value: Any) -> Any:
    """A value from Python as YAML would give it: no tuples, paths or NumPy numbers."""

    def convert(other: Any) -> Any:
        if isinstance(other, range):
            return list(other)
        return other.tolist() if hasattr(other, "tolist") else str(other)

    return json.loads(json.dumps(value, default=convert))


def parse_overrides(assignments: Assignments) -> Settings:
    """The values of `--set KEY=VALUE`, read as YAML, or of a mapping."""
    if isinstance(assignments, Mapping):
        return flatten(plain(dict(assignments)))
    overrides: Settings = {}
    for assignment in [assignments] if isinstance(assignments, str) else assignments:
        key, equals, value = assignment.partition("=")
        if not equals or not value.strip():
            raise InputError(f"--set takes KEY=VALUE, such as train.epochs=5, not '{assignment}'.")
        overrides |= flatten({key.strip(): parse_value(value, f"--set {assignment}")})
    return overrides


def _apply(settings: Settings, layer: Settings) -> Settings:
    settings, targets = dict(settings), [key for key in _keys() if key.startswith(_EPSILON)]
    for key, value in layer.items():
        is_off = str(value).lower() in _OFF
        if is_off and (f"{_EPSILON}.".startswith(f"{key}.") or key in targets):
            settings = {k: v for k, v in settings.items() if not f"{k}.".startswith(f"{key}.")}
        elif not (is_off and key in Config.model_fields):  # an empty section says nothing
            settings[key] = value
    return settings


def _keys(models: Sequence[type[ModelConfig]] = ()) -> list[str]:
    """The settings of these kinds of model, by default of all."""
    keys = [key for key in flatten(Config().model_dump(exclude={"model"})) if key != _EPSILON]
    for model in models or [kind.config for kind in KINDS.values()]:
        keys += [f"model.{name}" for name in model.model_fields]
        keys += [f"{_EPSILON}.{target}" for target in model.TARGETS]
    for method in METHODS.values():
        keys += [f"{_OPTIONS}.{name}" for name in getattr(method, "options", ())]
    return list(dict.fromkeys(keys))


def _checked(settings: Settings) -> Config:
    nested: dict[str, Any] = {}
    known = _keys()
    for key, value in settings.items():
        if key == _OPTIONS and value == {}:
            continue
        if key not in known and key.rpartition(".")[0] != _OPTIONS:  # the method checks those
            same_name = [name for name in known if name.endswith(f".{key.split('.')[-1]}")]
            advice = f"Did you mean '{same_name[0]}'?" if same_name else suggest(key, known)
            raise InputError(f"There is no setting '{key}'. {advice}")
        *sections, name = key.split(".")
        section = nested
        for part in sections:
            section = section.setdefault(part, {})
        section[name] = value
    try:
        config = Config(**nested)
    except ValidationError as error:
        raise InputError(_explain(error, known)) from None
    return config.model_copy(update={"adversarial": config.adversarial.with_all_options()})


def _explain(error: ValidationError, known: list[str]) -> str:
    problem = error.errors()[0]
    if problem["type"] == "value_error":
        return problem["msg"].removeprefix("Value error, ")
    place = ".".join(map(str, problem["loc"]))
    key = next((key for key in known if f"{place}.".startswith(f"{key}.")), place)
    message = f"{key} cannot be {problem['input']!r}. {problem['msg']}."
    if problem["type"] == "literal_error":
        choices = problem["ctx"]["expected"].split("'")[1::2]
        return f"{key} cannot be {problem['input']!r}. {suggest(str(problem['input']), choices)}"
    return message


def varied_settings(configs: Sequence[Config]) -> list[Settings]:
    """For each config, its value of every setting that differs among them. None if it lacks one."""
    every = [_flat(config) for config in configs]
    # A default that only another kind of model or method lacks is no difference.
    changed = dict.fromkeys(key for config in configs for key in _flat(config, changed_only=True))
    changed |= dict.fromkeys(["model.kind", "adversarial.kind"])
    keys = [key for key in changed if any(own.get(key) != every[0].get(key) for own in every)]
    return [{key: own.get(key) for key in keys} for own in every]


def _flat(config: Config, changed_only: bool = False) -> Settings:
    settings = flatten(config.model_dump(mode="json", exclude_defaults=changed_only))
    return {key: value for key, value in settings.items() if value != {}}
