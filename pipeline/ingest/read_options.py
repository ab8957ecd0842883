"""What the user says about how to read a data file."""

import codecs
from dataclasses import dataclass
from typing import Self

from a3net.errors import InputError


@dataclass(frozen=True)
class ReadOptions:
    # A codec's name, or None to detect it.
    encoding: str | None = None

    @classmethod
    def parse(cls, encoding: str | None = None) -> Self:
        return cls(None if encoding is None else _codec(encoding))


def _codec(name: str) -> str:
    try:
        "text".encode(name)
    except (LookupError, ValueError):
        raise InputError(
            f"--encoding {name!r} is no text encoding. Try utf-8, gb18030, big5 or utf-16-le."
        ) from None
    return codecs.lookup(name).name
