"""The settings that tell some runs or rows apart."""

from collections.abc import Sequence

from pipeline.experiment.config import Config
from pipeline.experiment.settings import Settings, flatten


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
