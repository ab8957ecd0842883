"""The user's own models and training methods, from a Python file. See docs/extending.md.

The names in `__all__` are the public interface.
"""

import hashlib
import linecache
import os
import pkgutil
import sys
import tokenize
import traceback
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

from a3net.config import KINDS, Kind, ModelConfig
from a3net.errors import InputError
from a3net.objectives.config import METHODS

if TYPE_CHECKING:
    from a3net.inference.model import Decoded, Span
    from a3net.models.base import Model
    from a3net.models.inputs import Inputs
    from a3net.nn.batch import Batch
    from a3net.objectives.method import Attack, Method

__all__ = [
    "Attack",
    "Batch",
    "Decoded",
    "Inputs",
    "Method",
    "Model",
    "ModelConfig",
    "Span",
    "load_plugin",
    "register_method",
    "register_model",
]

# Imported at first use, as they need torch.
_HOMES = {
    **dict.fromkeys(["Decoded", "Span"], "inference.model"),
    "Model": "models.base",
    **dict.fromkeys(["Attack", "Method"], "objectives.method"),
    "Inputs": "models.inputs",
    "Batch": "nn.batch",
}
_BUILT_IN_MODELS, _BUILT_IN_METHODS = frozenset(KINDS), frozenset(METHODS)


class Plugin(NamedTuple):
    """A plugin as it travels to other processes, which need not see its file."""

    path: str
    source: str
    supplies: frozenset[tuple[str, str]] = frozenset()  # such as ("model.kind", "convolution")


_loaded: list[Plugin] = []
_registrations: set[tuple[str, str]] = set()  # by the plugin that is being run


def register_model(kind: str, config: type[ModelConfig], model: "type[Model]") -> None:
    """Make `model.kind=KIND` build `model`, with the fields of `config` as its settings."""
    from a3net.models.base import Model

    _check(kind, _BUILT_IN_MODELS, {ModelConfig: config, Model: model})
    if not config.model_fields["kind"].is_required():  # run ids leave defaults out
        raise InputError(f"{config.__name__} must not give `kind` a default.")
    KINDS[kind] = Kind(config, model)
    _registrations.add(("model.kind", kind))


def register_method(kind: str, method: "type[Method]") -> None:
    """Make `adversarial.kind=KIND` and `Adversary(…, kind=KIND)` train with `method`."""
    from a3net.objectives.method import Method

    _check(kind, _BUILT_IN_METHODS, {Method: method})
    METHODS[kind] = method
    _registrations.add(("adversarial.kind", kind))


def load_plugin(path: str | os.PathLike[str]) -> None:
    """Run a Python file that registers models or methods. It is code: load only what you trust."""
    file = Path(path).expanduser()
    try:
        with tokenize.open(file) as text:
            source = text.read()
    except OSError as error:
        raise InputError(f"Cannot read the plugin {path}: {error.strerror}.") from error
    except (SyntaxError, UnicodeError) as error:
        raise InputError(f"The plugin {path} is not Python source in UTF-8.") from error
    install_plugins([Plugin(str(file), source)])


def loaded_plugins() -> tuple[Plugin, ...]:
    return tuple(_loaded)


def install_plugins(plugins: Iterable[Plugin]) -> None:
    """Run those of `plugins` that this process has not run yet."""
    for plugin in plugins:
        if all(plugin.source != other.source for other in _loaded):
            supplies = _run(plugin)
            # An edited plugin takes the place of its earlier version.
            _loaded[:] = [other for other in _loaded if not other.supplies <= supplies]
            _loaded.append(plugin._replace(supplies=supplies))


def supplier(setting: str, kind: str) -> Plugin | None:
    """The plugin that registered this value of `model.kind` or `adversarial.kind`."""
    return next((each for each in reversed(_loaded) if (setting, kind) in each.supplies), None)


def _run(plugin: Plugin) -> frozenset[tuple[str, str]]:
    """Returns what it supplies."""
    path, source, _ = plugin
    module = ModuleType(f"a3net_plugin_{hashlib.sha256(source.encode()).hexdigest()[:12]}")
    module.__file__ = path
    sys.modules[module.__name__] = module  # where dataclasses, pydantic and pickle look for it
    linecache.cache[path] = len(source), None, source.splitlines(keepends=True), path
    _registrations.clear()
    try:
        exec(compile(source, path, "exec"), vars(module))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f" at line {frame.lineno}" for frame in frames if frame.filename == path]
        raise InputError(
            f"The plugin {path} failed{''.join(lines[-1:])}: {type(error).__name__}: {error}"
        ) from error
    if not _registrations:
        raise InputError(
            f"The plugin {path} registers nothing. Call register_model or register_method in it."
        )
    return frozenset(_registrations)


def _check(kind: str, built_in: frozenset[str], classes: Mapping[type, object]) -> None:
    if not isinstance(kind, str) or not kind.isidentifier():
        raise InputError(f"A kind is a name of letters, digits and underscores, not {kind!r}.")
    if kind in built_in:
        raise InputError(f"The kind '{kind}' is built in. Choose another name.")
    for base, given in classes.items():
        if not (isinstance(given, type) and issubclass(given, base)):
            raise InputError(f"'{kind}' needs a subclass of {base.__name__}, not {given!r}.")
        if missing := sorted(getattr(given, "__abstractmethods__", ())):
            raise InputError(f"{given.__name__} must define {', '.join(missing)}.")


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'a3net.plugins' has no attribute '{name}'")
    return pkgutil.resolve_name(f"a3net.{_HOMES[name]}:{name}")
