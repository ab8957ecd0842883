"""`--columns`: parse it, take fields from the paths that it names, and suggest one."""

import functools
import itertools
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

from a3net.errors import InputError, suggest
from a3net.text.encoding import codec_name
from pipeline.ingest.names import field_of, fold
from pipeline.ingest.read_log import quoted
from pipeline.ingest.records import RawRecord, parse_literal

_REPEATABLE = ("answer", "answer_start", "answer_end")
_FIELDS = ("question", "passage", *_REPEATABLE, "is_impossible", "id", "question_id", "passage_id")
_EXAMPLE = "such as question=Q,passage=data.text,answer=labels.0.text"
# A column's name may hold a comma too.
_BETWEEN_ENTRIES = re.compile(r"[,，](?=[^,，=]*=)")

_MISSING = object()
_EACH = "*"
# The recognised fields that a named one replaces, besides itself.
_REPLACES = {
    "question": ("question_tokens", "qas"),
    "passage": ("passages", "qas"),
    "answer_end": ("answer",),
}
# By this record, a path to the question or the passage that has led nowhere is a mistake.
_PATIENCE = 100

Steps = tuple[str, ...]

_SHOWN = 40
_DEPTH = 12
_ITEMS = 3


@dataclass(frozen=True)
class ReadOptions:
    # (field, column or path). A second answer's field is "answer 2"; an empty path means none.
    columns: tuple[tuple[str, str], ...] = ()
    # A codec's name, or None to detect it.
    encoding: str | None = None

    @classmethod
    def parse(cls, columns: str | None = None, encoding: str | None = None) -> Self:
        return cls(
            () if columns is None else _columns(columns),
            None if encoding is None else codec_name(encoding),
        )


def _columns(text: str) -> tuple[tuple[str, str], ...]:
    paths: dict[str, str] = {}
    seen: Counter[str] = Counter()
    for entry in _BETWEEN_ENTRIES.split(text.strip(",， ")):
        field, equals, path = (part.strip() for part in entry.partition("="))
        if not equals or (not path and field in ("question", "passage")):
            raise InputError(f"--columns takes FIELD=NAME, {_EXAMPLE}, not {entry!r}.")
        if field not in _FIELDS:
            raise InputError(
                f"--columns has no field {field!r}. {suggest(field, _FIELDS)} "
                f"The field comes first, {_EXAMPLE}."
            )
        seen[field] += 1
        if seen[field] > 1 and field not in _REPEATABLE:
            raise InputError(f"--columns names the {field} twice. Keep one.")
        paths[field if seen[field] == 1 else f"{field} {seen[field]}"] = path
    return tuple(sorted(paths.items()))


class Columns:
    """A path has a step for each key or list index, between dots. `*` takes every item."""

    def __init__(self, paths: Iterable[tuple[str, str]] = ()) -> None:
        self.paths = dict(paths)
        self._steps = {field: tuple(path.split(".")) for field, path in self.paths.items() if path}
        self._named = {field.partition(" ")[0] for field in self.paths}
        self._replaced = self._named.union(*(_REPLACES.get(field, ()) for field in self._named))
        self.field_of = functools.lru_cache(256)(self._field_of)

    def _field_of(self, name: str) -> str | None:
        """The field that a column or top-level key holds, or leads to."""
        for field in sorted(self._steps, key=lambda field: field not in ("question", "passage")):
            if name and fold(name) in (fold(self.paths[field]), fold(self._steps[field][0])):
                return field
        known = field_of(name)
        return None if known in self._replaced else known

    def leads_into(self, name: str) -> bool:
        """Whether the user's path to the question or the passage starts with this key."""
        return self.field_of(name) in self._named & {"question", "passage"}

    def asks(self, name: str, value: Any) -> bool:
        """Whether this member makes its object a record."""
        field = self.field_of(name)
        if field == "question" and not isinstance(value, dict | list):
            return True
        return field in ("qas", "question_tokens") or bool(self.paths and self.leads_into(name))

    def names_all(self, fields: set[str], header: Iterable[str]) -> bool:
        """Whether a header has a column for each field. One column may lead to several."""
        names = [name.strip() for name in header]
        named = self._named if any(map(self.leads_into, names)) and len(names) > 1 else set()
        return fields - named <= set(map(self.field_of, names))

    def apply(self, records: Iterable[RawRecord]) -> Iterator[RawRecord]:
        """Records that have the named values under our names for the fields."""
        if not self.paths:
            yield from records
            return
        first, unseen = None, set(self._steps)
        for count, record in enumerate(records):
            first = first or record
            if count == _PATIENCE and unseen & {"question", "passage"}:
                break
            for steps in _rows(record.value, self._steps):
                row, missing = self._row(record, steps)
                unseen &= missing
                if "answer" in missing or "answer_end" in missing:
                    record.place.note("took a record with nothing at the answer's path as negative")
                yield row
        if first and unseen:
            field = min(unseen, key=lambda field: (field not in ("question", "passage"), field))
            raise first.place.error(
                f"--columns {field.partition(' ')[0]}={quoted(self.paths[field])} matches nothing. "
                f"{describe(first.value)}"
            )

    def _row(self, record: RawRecord, steps: dict[str, Steps]) -> tuple[RawRecord, set[str]]:
        row, key = {}, record.key
        # A record that becomes several rows cannot give its id to each.
        many_questions = steps.get("question") != self._steps.get("question")
        many = many_questions or steps.get("passage") != self._steps.get("passage")
        for name, value in record.value.items() if isinstance(record.value, dict) else ():
            field = self.field_of(name)
            is_id = field == "id" or (field == "question_id" and many_questions)
            if field and field.partition(" ")[0] not in self._named and not (many and is_id):
                row[name] = value
        found = {field: _follow(record.value, path) for field, path in steps.items()}
        missing = {field for field, value in found.items() if value is _MISSING}
        row |= {field: None if field in missing else value for field, value in found.items()}
        return RawRecord(record.place, row, None if many else key), missing


def _rows(value: Any, steps: dict[str, Steps]) -> Iterator[dict[str, Steps]]:
    """The paths of each row. A `*` in the question's or passage's path makes a row of each item,
    and stands for the same item in all paths that start alike."""
    for field in ("question", "passage"):
        if _EACH in (path := steps.get(field, ())):
            prefix = path[: path.index(_EACH) + 1]
            for key in _keys(_follow(value, prefix[:-1])) or ["0"]:
                bound = {
                    name: (*prefix[:-1], key, *each[len(prefix) :])
                    for name, each in steps.items()
                    if each[: len(prefix)] == prefix
                }
                yield from _rows(value, steps | bound)
            return
    yield steps


def _keys(value: Any) -> list[str]:
    value = _opened(value)
    keys = (
        range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ()
    )
    return [str(key) for key in keys if key != _EACH]


def _follow(value: Any, steps: Steps) -> Any:
    if not steps:
        return value
    value, step = _opened(value), steps[0]
    if step == _EACH:
        items = (_follow(value, (key, *steps[1:])) for key in _keys(value))
        lists = [item if isinstance(item, list) else [item] for item in items if item != _MISSING]
        return [each for item in lists for each in item] if lists else _MISSING
    if isinstance(value, list):
        index = int(step) if step.removeprefix("-").isdecimal() and len(step) < 10 else len(value)
        return _follow(value[index], steps[1:]) if -len(value) <= index < len(value) else _MISSING
    if not isinstance(value, dict):
        return _MISSING
    # A key may hold dots, as the columns of a flattened table do.
    names = [(".".join(steps[:taken]), taken) for taken in range(len(steps), 0, -1)]
    for name, taken in names:
        if name in value:
            return _follow(value[name], steps[taken:])
    for name, taken in names:
        alike = [key for key in value if fold(key) == fold(name)] if _EACH not in name else []
        if len(alike) == 1:
            return _follow(value[alike[0]], steps[taken:])
    return _MISSING


def _opened(value: Any) -> Any:
    """A path may go on into a cell that holds JSON."""
    return parse_literal(value) if isinstance(value, str) else value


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
