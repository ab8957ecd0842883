"""For a record in no known layout: its paths, and a `--columns` line to start from."""

import itertools
import re
import shlex
from collections.abc import Iterator
from typing import Any

from pipeline.ingest.names import field_of
from pipeline.ingest.read_log import quoted
from pipeline.ingest.values import parse_literal

_SHOWN = 40
_DEPTH = 12
_ITEMS = 3


def describe(value: Any) -> str:
    leaves = dict(itertools.islice(_leaves(value, ()), 1000))
    if not leaves or "" in leaves:
        return f"The first record is {quoted(value)}, which has no fields for --columns to name."
    lines = [f"  {path} = {quoted(leaf)}" for path, leaf in leaves.items()]
    if len(lines) > _SHOWN:
        lines[_SHOWN:] = ["  ..."]
    columns = ",".join(f"{field}={path}" for field, path in _guess(leaves).items())
    return "\n".join(
        [
            "The first record has these paths:",
            *lines,
            f"Name the ones to read, starting from: --columns {shlex.quote(columns)}",
        ]
    )


def _leaves(value: Any, path: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
    if isinstance(value, str) and (opened := parse_literal(value)):
        value = opened
    if isinstance(value, dict | list) and value and len(path) < _DEPTH:
        items = value.items() if isinstance(value, dict) else enumerate(value[:_ITEMS])
        for key, item in items:
            if key != "" and str(key).isprintable() and len(str(key)) < 100:
                yield from _leaves(item, (*path, str(key)))
    else:
        yield ".".join(path), value


def _guess(leaves: dict[str, Any]) -> dict[str, str]:
    """By name where one is known, and otherwise by what questions and answers look like."""
    texts = {path: leaf.strip() for path, leaf in leaves.items() if isinstance(leaf, str)}

    def named(path: str, field: str) -> bool:
        return field_of(path.rpartition(".")[2]) == field

    def take(field: str, rank: Any) -> tuple[str, str]:
        path = max(texts, key=rank, default=field.upper())
        return path, texts.pop(path, "")

    question, _ = take("question", lambda p: (named(p, "question"), texts[p].endswith(("?", "？"))))
    passage, text = take("passage", lambda p: (named(p, "passage"), len(texts[p])))
    texts = {path: leaf for path, leaf in texts.items() if leaf and leaf in text and leaf != text}
    if {"a", "b"} <= set(map(str.lower, leaves)):  # choices: which is right differs by record
        texts = {}
    answer, _ = take("answer", lambda p: (named(p, "answer"), len(texts[p])))
    paths = {"question": question, "passage": passage, "answer": answer}
    # The other items of a list of questions or of passages are wanted too.
    for field in ("question", "passage"):
        while item := re.match(r"(.+?\.)\d+\.", paths[field]):
            other = paths["passage" if field == "question" else "question"]
            if re.match(rf"{re.escape(item[1])}\d", other) and not other.startswith(item[0]):
                break  # they are two items of one list, as in a dialogue
            paths = {
                name: f"{item[1]}*.{path[item.end() :]}" if path.startswith(item[0]) else path
                for name, path in paths.items()
            }
    return paths
