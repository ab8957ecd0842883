"""Python source as it counts for a result: what it imports, and a form without its layout."""

import ast
import importlib.util
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from a3net.errors import InputError

_TRAINING = "pipeline/training"
# Training imports these modules, but they cannot change a result. What only they import is left
# out with them. Any other module counts, so one that is added or moved is never missed.
_NOT_TRAINING = (
    *("a3net", "a3net.errors", "a3net.plugins"),
    "a3net.models.a3net_numpy",  # training reads with torch
    *("pipeline", "pipeline.console", "pipeline.storage"),
    *("pipeline.experiment.runs", "pipeline.experiment.task"),
    # They read, name and list data. A data set's id is a hash of its content.
    *("pipeline.ingest", "pipeline.data.catalogue", "pipeline.data.manifest"),
    *("a3net.scoring.lexicon_files", "pipeline.evaluation.prediction_files"),
)
_DEFERRED_IMPORT = re.compile(r"([\w.]+):\w+")  # as `pkgutil.resolve_name` takes it


class Module(NamedTuple):
    form: str
    imports: frozenset[str]


@lru_cache(maxsize=1024)
def parse(source: str | bytes, package: str = "") -> Module:
    """The form is the same whatever the comments, docstrings, formatting and version of Python."""
    tree = ast.parse(source)
    return Module(_form(tree), frozenset(_with_parents(_imports(tree, package))))


def reached(names: Iterable[str], locate: Callable[[str], Path | None]) -> dict[str, str]:
    """The forms of these modules and of all that they import, as far as `locate` finds files."""
    forms, waiting = {}, list(names)
    seen = set(waiting)
    while waiting:
        if file := locate(name := waiting.pop()):
            package = name if file.stem == "__init__" else name.rpartition(".")[0]
            try:
                forms[name], imports = parse(file.read_bytes(), package)
            except SyntaxError as error:
                raise InputError(f"{file}, line {error.lineno}: {error.msg}.") from error
            waiting += imports - seen
            seen |= imports
    return forms


def training_code(root: Path) -> dict[str, str]:
    """By module: the training package, and all that it imports."""

    def locate(name: str) -> Path | None:
        is_ours = name.partition(".")[0] in ("a3net", "pipeline")
        is_left_out = name in _NOT_TRAINING or name.startswith("pipeline.ingest.")
        return module_file(root, name) if is_ours and not is_left_out else None

    files = (file.relative_to(root) for file in (root / _TRAINING).rglob("*.py"))
    names = (".".join(file.with_suffix("").parts).removesuffix(".__init__") for file in files)
    return reached(names, locate)


def module_file(root: Path, name: str) -> Path | None:
    stem = root.joinpath(*name.split("."))
    return next((f for f in (stem / "__init__.py", stem.with_suffix(".py")) if f.is_file()), None)


def users_module_file(name: str) -> Path | None:
    """The file of a module that is no part of Python, of an installed package or of this one."""
    top = name.partition(".")[0]
    if top in sys.stdlib_module_names or top in ("a3net", "pipeline", "jobs", "__main__"):
        return None
    spec = sys.modules[top].__spec__ if top in sys.modules else importlib.util.find_spec(top)
    places = spec and (spec.submodule_search_locations or [spec.origin or ""])
    for place in map(Path, filter(None, places or ())):
        is_installed = {"site-packages", "dist-packages"} & set(place.parts)
        if not is_installed and (file := module_file(place.parent, name)):
            return file
    return None


def _form(node: object) -> str:
    """Unlike `ast.dump`, it leaves out empty fields, which new versions of Python add."""
    if isinstance(node, list):
        return f"[{','.join(_form(item) for item in node if not _does_nothing(item))}]"
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.JoinedStr):  # Python 3.12 pads some with empty strings
        return "f" + _form([part for part in node.values if getattr(part, "value", None) != ""])
    if isinstance(node, ast.AST):
        fields = sorted(item for item in ast.iter_fields(node) if item[1] not in (None, []))
        return f"{type(node).__name__}({','.join(f'{k}={_form(v)}' for k, v in fields)})"
    return ascii(node)


def _does_nothing(node: object) -> bool:
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_docstring or isinstance(node, ast.Pass)


def _imports(node: ast.AST, package: str) -> Iterator[str]:
    """Also those within functions. Not every name is a module's."""
    match node:
        case ast.Import(names):
            yield from (alias.name for alias in names)
        case ast.ImportFrom(module, names, level) if package or not level:
            origin = importlib.util.resolve_name("." * level + (module or ""), package)
            yield from (f"{origin}.{alias.name}" for alias in names)
        case ast.Constant(str(text)) if deferred := _DEFERRED_IMPORT.fullmatch(text):
            yield deferred[1]
        case ast.Call(
            ast.Name("import_module") | ast.Attribute(_, "import_module"),
            [ast.Constant(str(text)), *_],
        ):
            yield text
        case ast.If(ast.Name("TYPE_CHECKING"), _, otherwise):
            for child in otherwise:
                yield from _imports(child, package)
        case _:
            for part in ast.iter_child_nodes(node):
                yield from _imports(part, package)


def _with_parents(names: Iterable[str]) -> Iterator[str]:
    for name in names:
        while name and not name.startswith("."):
            yield name
            name = name.rpartition(".")[0]
