"""The string literals in the release's Python files, read as text and never executed.

`ast` cannot do this: Python 2's `ur'…'` is a syntax error to it.
"""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, NoReturn

from a3net.errors import InputError

_TOKEN = re.compile(
    r"""
      (?P<blank> \s+ | \#[^\n]* | \\\n )
    | (?P<prefix> [uU]?[rR]? )
      (?: (?P<fence> '{3} | "{3} ) (?P<long> (?: \\. | [^\\] )*? ) (?P=fence)
        | (?! '{3} | "{3} ) (?P<quote> ['"] ) (?P<short> (?: \\. | [^\\\n] )*? ) (?P=quote) )
    | (?P<code> \w+ | . )
    """,
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|U000[0-9a-fA-F]{5}|.)", re.DOTALL)
_PLAIN_ESCAPES = {"\n": "", "\\": "\\", "'": "'", '"': '"', "n": "\n", "t": "\t"}
_CLOSERS = {"[": "]", "(": ")"}


class _Token(NamedTuple):
    line: int
    kind: str  # "short" or "long" (triple-quoted) for a string, else "code"
    text: str

    def is_code(self, *texts: str) -> bool:
        return self.kind == "code" and self.text in texts


class PythonSource:
    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._tokens = list(self._tokenise(text))
        self._position = 0

    def strings(self, name: str) -> list[str]:
        """The value of `name = ('a', 'b')`."""
        self._seek(name)
        return [self._string() for _ in self._items()]

    def rows(self, name: str) -> list[list[str]]:
        """The value of `name = [['a', 'b'], ['c', 'd']]`."""
        self._seek(name)
        return [[self._string() for _ in self._items()] for _ in self._items()]

    def long_strings(self) -> list[tuple[int, str]]:
        """Each triple-quoted string, after the number of the line that it starts on."""
        return [(token.line, token.text) for token in self._tokens if token.kind == "long"]

    def _tokenise(self, text: str) -> Iterator[_Token]:
        line = 1
        for match in _TOKEN.finditer(text):
            if match["code"] in ("'", '"'):
                self._refuse(line, "a string is never closed")
            if match["code"]:
                yield _Token(line, "code", match["code"])
            elif not match["blank"]:
                kind = "long" if match["fence"] else "short"
                yield _Token(line, kind, _unescape(match[kind], match["prefix"].lower()))
            line += match[0].count("\n")
        yield _Token(line, "code", "")

    def _seek(self, name: str) -> None:
        for position, (token, following) in enumerate(itertools.pairwise(self._tokens)):
            if token.is_code(name) and following.is_code("="):
                self._position = position + 2
                return
        raise InputError(f"{self._path} does not define {name}. Copy it from the release again.")

    def _items(self) -> Iterator[None]:
        """Step through a list or tuple, pausing at each item for the caller to read it."""
        closer = _CLOSERS[self._take(*_CLOSERS)]
        while not self._next.is_code(closer):
            yield
            if not self._next.is_code(closer):
                self._take(",")
        self._take(closer)

    def _string(self) -> str:
        if self._next.kind == "code":
            self._expected("a string")
        # Where a comma was forgotten, Python joins the neighbours, and so the scorer saw them.
        pieces = []
        while self._next.kind != "code":
            pieces.append(self._next.text)
            self._position += 1
        return "".join(pieces)

    @property
    def _next(self) -> _Token:
        return self._tokens[self._position]

    def _take(self, *symbols: str) -> str:
        token = self._next
        if not token.is_code(*symbols):
            self._expected(" or ".join(map(repr, symbols)))
        self._position += 1
        return token.text

    def _expected(self, wanted: str) -> NoReturn:
        found = "the end of the file" if self._next.is_code("") else repr(self._next.text[:40])
        self._refuse(self._next.line, f"expected {wanted}, found {found}")

    def _refuse(self, line: int, cause: str) -> NoReturn:
        raise InputError(f"{self._path}, line {line}: {cause}. Copy it from the release again.")


def _unescape(body: str, prefix: str) -> str:
    r"""A raw literal keeps its backslashes, except that `ur'…'` still reads `\u4e00`."""

    def replace(escape: re.Match[str]) -> str:
        if len(escape[1]) > 1 and prefix != "r":
            return chr(int(escape[1][1:], 16))
        return escape[0] if "r" in prefix else _PLAIN_ESCAPES.get(escape[1], escape[0])

    return _ESCAPE.sub(replace, body)
