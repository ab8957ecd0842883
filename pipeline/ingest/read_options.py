"""What the user says about how to read a data file: `--columns` and `--encoding`."""

import codecs
import re
from collections import Counter
from dataclasses import dataclass
from typing import Self

from a3net.errors import InputError, suggest

_REPEATABLE = ("answer", "answer_start", "answer_end")
_FIELDS = ("question", "passage", *_REPEATABLE, "is_impossible", "id", "question_id", "passage_id")
_EXAMPLE = "such as question=Q,passage=data.text,answer=labels.0.text"
# A column's name may hold a comma too.
_BETWEEN_ENTRIES = re.compile(r"[,，](?=[^,，=]*=)")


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
            None if encoding is None else _codec(encoding),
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


def _codec(name: str) -> str:
    try:
        "text".encode(name)
    except (LookupError, ValueError):
        raise InputError(
            f"--encoding {name!r} is no text encoding. Try utf-8, gb18030, big5 or utf-16-le."
        ) from None
    return codecs.lookup(name).name
