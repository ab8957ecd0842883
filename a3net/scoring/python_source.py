"""The string literals in the release's Python 2 files, which are tokenised and never executed."""

import ast
import io
import itertools
import re
import tokenize
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from a3net.errors import InputError

# Python 3's tokenisers split or refuse `ur'…'`, so it is rewritten as a marker and a raw string.
_UR = re.compile(r"""\bur(?=['"])""")
_MARKER = "__python2_unicode__"
_ESCAPE = re.compile(r"\\\\|\\(u[0-9a-fA-F]{4}|U000[0-9a-fA-F]{5})")


class PythonSource:
    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        try:
            self._tokens = list(_python3_tokens(text))
        except tokenize.TokenError as error:
            raise self._refusal(error.args[1][0], error.args[0]) from None
        except (SyntaxError, ValueError) as error:
            raise self._refusal(getattr(error, "lineno", 1), error.args[0]) from None

    def strings(self, name: str, depth: int = 1) -> list[Any]:
        """The value of `name = ('a', 'b')`, or at depth 2 of `name = [['a', 'b'], ['c']]`."""
        for position, (token, following) in enumerate(itertools.pairwise(self._tokens)):
            if (token.string, following.string) == (name, "="):
                rest = self._tokens[position + 2 :]
                statement = itertools.takewhile(lambda t: t.type != tokenize.NEWLINE, rest)
                value = self._literal(token.start[0], " ".join(t.string for t in statement))
                if not _holds_strings(value, depth):
                    raise self._refusal(token.start[0], f"{name} holds something besides strings")
                return list(value)
        raise InputError(f"{self._path} does not define {name}. Copy it from the release again.")

    def long_strings(self) -> list[tuple[int, str]]:
        """Each triple-quoted string, after the number of the line that it starts on."""
        return [
            (token.start[0], str(self._literal(token.start[0], token.string)))
            for token in self._tokens
            if token.type == tokenize.STRING and token.string.endswith(('"""', "'''"))
        ]

    def _literal(self, line: int, source: str) -> Any:
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.literal_eval(source)
        except SyntaxError as error:
            raise self._refusal(line + (error.lineno or 1) - 1, error.msg) from None
        except (ValueError, TypeError, RecursionError, MemoryError):
            raise self._refusal(line, "the value is not a plain list of strings") from None

    def _refusal(self, line: int, cause: str) -> InputError:
        return InputError(f"{self._path}, line {line}: {cause}. Copy it from the release again.")


def _python3_tokens(text: str) -> Iterator[tokenize.TokenInfo]:
    # Python 2 let tabs and spaces mix in indentation, and 3.12's tokeniser does not.
    text = re.sub(r"(?m)^[ \t]+", lambda indent: indent[0].expandtabs(), text)
    marked = False
    for token in tokenize.generate_tokens(io.StringIO(_UR.sub(f"{_MARKER} r", text)).readline):
        if token.string != _MARKER:
            source = token.string.replace(f"{_MARKER} r", "ur")
            # `ur'…'` keeps its backslashes, but still reads `\u4e00`.
            yield token._replace(string=_ESCAPE.sub(_character, source) if marked else source)
        marked = token.string == _MARKER


def _character(escape: re.Match[str]) -> str:
    return chr(int(escape[1][1:], 16)) if escape[1] else escape[0]


def _holds_strings(value: Any, depth: int) -> bool:
    if depth == 0:
        return isinstance(value, str)
    return isinstance(value, list | tuple) and all(_holds_strings(v, depth - 1) for v in value)
