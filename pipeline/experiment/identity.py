"""A run's id: a hash of its settings, in which plugins and local encoders count by content."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from a3net.config import KINDS
from a3net.errors import InputError
from a3net.models.pretrained_files import file_hash
from a3net.objectives.config import METHODS
from a3net.plugins import Plugin, supplier
from pipeline.experiment import source_code
from pipeline.experiment.config import Config
from pipeline.experiment.runs import digest

# Files in an encoder's folder that are never read: notes, and weights in other formats.
_UNREAD = (".md", ".bin", ".pt", ".pth", ".ckpt", ".h5", ".msgpack", ".ot", ".onnx")
_pinned: ContextVar[dict[tuple[str, str, Plugin | None], str]] = ContextVar("pinned")


def run_id(
    config: Config,
    seed: int,
    data_id: str,
    init: str | None = None,
    contents: Mapping[str, str] | None = None,
) -> str:
    """Settings at their defaults are left out, so that a new setting renames no run.

    `contents` is an earlier result of `contents_of(config)`.
    """
    settings = config.model_dump(mode="json", exclude_defaults=True)
    for key, content in (contents_of(config) if contents is None else contents).items():
        section, name = key.split(".")
        settings.setdefault(section, {})[name] = content
    return digest({"settings": settings, "seed": seed, "data": data_id, "init": init})


def contents_of(config: Config) -> dict[str, str]:
    """`by_content` of each setting that names a plugin's model or method, or a local encoder."""
    named = {"model.kind": config.model.kind, "adversarial.kind": config.adversarial.kind}
    named |= {f"model.{name}": getattr(config.model, name) for name in config.model.ENCODERS}
    found = {key: by_content(key, value) for key, value in named.items()}
    return {key: content for key, content in found.items() if content != named[key]}


def plugins_of(configs: Iterable[Config]) -> list[Plugin]:
    """The loaded plugins that these settings need."""
    found = [
        supplier(f"{section}.kind", getattr(config, section).kind)
        for config in configs
        for section in ("model", "adversarial")
    ]
    return list(dict.fromkeys(filter(None, found)))


def is_at_hand(config: Config) -> bool:
    """Whether the plugins that stored settings need are loaded, and their folders are there."""
    folders = filter(os.path.isabs, (getattr(config.model, name) for name in config.model.ENCODERS))
    is_known = config.model.kind in KINDS and config.adversarial.kind in METHODS
    return is_known and all(map(os.path.isdir, folders))


@contextmanager
def pinned_contents() -> Iterator[None]:
    """Around a command: its ids stay the same though a file is edited. Workers notice the edit."""
    token = _pinned.set({})
    try:
        yield
    finally:
        _pinned.reset(token)


def by_content(key: str, value: Any) -> Any:
    """A setting's value, or a hash of the plugin or the folder that it names."""
    if not value or not isinstance(value, str):
        return value
    pinned, name = _pinned.get({}), (key, value, supplier(key, value))
    if name not in pinned:
        pinned[name] = _content(*name)
    return pinned[name]


def _content(key: str, value: str, plugin: Plugin | None) -> str:
    if plugin:
        form, imports = source_code.parse(plugin.source)
        local = source_code.reached(imports, source_code.users_module_file)
        return f"{value}@{digest([form, local])}"
    encoders = {f"model.{name}" for kind in KINDS.values() for name in kind.config.ENCODERS}
    if key in encoders and os.path.isdir(folder := os.path.expanduser(value)):
        return f"folder@{_folder_hash(Path(folder))}"
    return value


def _folder_hash(folder: Path) -> str:
    hashes = {}
    try:
        for file in folder.iterdir():
            if file.is_file() and not file.name.startswith(".") and file.suffix not in _UNREAD:
                hashes[file.name] = file_hash(file)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error
    return digest(hashes)
