"""YAML 1.2, as presets, grids and `--set` write it."""

import itertools
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from a3net.errors import InputError
from a3net.text.encoding import SAVE_AS_UTF8, decode

_LARGEST_FILE = 1 << 20
# Counted with aliases written out, as nested ones multiply.
_MOST_VALUES = 100_000


class _Constructor(SafeConstructor):
    """Leaves dates as text: no setting is one, but a title may be."""


_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if len(data) > _LARGEST_FILE:
        raise InputError(f"{path} is over the limit of 1 MiB for a preset or a grid.")
    content = parse_value(decode(data, path, way_out=SAVE_AS_UTF8), str(path))
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold a mapping of `key: value` lines.")
    return content


def parse_value(text: str, where: str) -> Any:
    """`where` names the text in an error."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    try:
        with warnings.catch_warnings(action="ignore"):
            if (root := yaml.compose(text)) is None:
                return None
            if next(itertools.islice(_walk(root, where, "", {}, ()), _MOST_VALUES, None), None):
                raise InputError(f"{where} holds more than the limit of {_MOST_VALUES:,} values.")
            return yaml.constructor.construct_document(root)
    except InputError:
        raise
    except RecursionError:
        raise InputError(f"{where} is nested too deeply.") from None
    except (YAMLError, ValueError, TypeError, KeyError, AssertionError) as error:
        problem = str(getattr(error, "problem", None) or error).partition("\n")[0]
        if "'\\t'" in problem:
            problem += "; indent with spaces, not tabs"
        if (mark := getattr(error, "problem_mark", None)) and "\n" in text:
            # With the line before, as the fault is often there, and invisible.
            near = "\n".join(text.split("\n")[max(0, mark.line - 1) : mark.line + 1])
            where, problem = f"{where}, line {mark.line + 1}", f"{problem}, near {near[-80:]!r}"
        raise InputError(f"{where}: not valid YAML ({problem}).") from None


def _walk(
    node: Node, where: str, prefix: str, lines: dict[str, int], above: tuple[Node, ...]
) -> Iterator[Node]:
    """Every node. Refuses an alias inside its own anchor, and a key that is given twice, also
    as `a.b` and `a: {b}`. `lines` has the line of each dotted key so far."""
    if node in above:
        raise InputError(
            f"{where}, line {node.start_mark.line + 1}: the anchor &{node.anchor} holds an alias "
            "of itself. Remove that recursive alias."
        )
    yield node
    if isinstance(node, SequenceNode):
        for item in node.value:
            yield from _walk(item, where, "", {}, (*above, node))
    elif isinstance(node, MappingNode):
        own: dict[str, int] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, ScalarNode):
                raise InputError(f"{where}, line {line}: a key must be a name.")
            name = f"{prefix}{key.value}"
            seen = own if isinstance(value, MappingNode) else lines
            if earlier := own.get(name) or seen.get(name):
                raise InputError(
                    f"{where}: the key '{name}' is repeated, on line {earlier} and line {line}. "
                    "Merge the two, or remove one."
                )
            own[name] = seen[name] = line
            # Keys that `<<` merges in are there to be overridden.
            inner = {} if key.value == "<<" else lines
            yield from _walk(value, where, f"{name}.", inner, (*above, node))
