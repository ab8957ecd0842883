"""Words that mean the same in a team's documents, and the wordings that they give a question."""

import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Self

from a3net.errors import InputError
from a3net.text.encoding import decode
from a3net.text.script import to_simplified

_MOST_WORDINGS = 16
_SEPARATOR = re.compile(r"=>|->|[,，、;；=＝|\t]")
_LATIN = re.compile("[a-z0-9_]{2}")


class Synonyms:
    def __init__(self, groups: Iterable[Sequence[str]] = ()) -> None:
        self._others: dict[str, dict[str, None]] = {}
        for group in groups:
            for word in group:
                self._others.setdefault(_key(word), {}).update(dict.fromkeys(group))
        self._longest = max(map(len, self._others), default=0)

    @classmethod
    def read(cls, path: Path) -> Self:
        """A group a line. Words are parted by commas or, on a line with none, by spaces."""
        try:
            text = decode(path.read_bytes(), path, None)
        except OSError as error:
            raise InputError(f"The synonyms {path} cannot be read: {error.strerror}.") from None
        groups = []
        for number, line in enumerate(text.splitlines(), 1):
            line = re.sub(r"(?:^|\s)#.*", "", line).strip()
            parts = _SEPARATOR.split(line) if _SEPARATOR.search(line) else line.split()
            words = [word for part in parts if (word := part.strip().strip('"'))]
            if len(words) == 1:
                raise InputError(
                    f"{path}, line {number}: '{words[0][:60]}' has no synonym. Put the words that "
                    "mean the same on one line, with commas or spaces between them."
                )
            groups.append(words)
        return cls(groups)

    def wordings(self, question: str, is_known: Callable[[str], bool]) -> list[str]:
        """The question, and its rewordings with the synonyms that `is_known` accepts. Where there
        are too many, those that change fewer words are left out first."""
        key, choices, done, start = _key(question), [], 0, 0
        while self._others and start < len(key):
            end = self._word_end(key, start)
            if end > start:
                others = [w for w in self._others[key[start:end]] if _key(w) != key[start:end]]
                choices += [
                    [question[done:start]],
                    [*filter(is_known, others), question[start:end]],
                ]
                done = end
            start = max(end, start + 1)
        reworded = map("".join, itertools.product(*choices, [question[done:]]))
        return list(dict.fromkeys([question, *itertools.islice(reworded, _MOST_WORDINGS)]))

    def _word_end(self, key: str, start: int) -> int:
        """Of the longest listed word at `start`. A Latin word only matches whole."""

        def is_edge(at: int) -> bool:
            return not (at and _LATIN.match(key, at - 1))

        ends = range(min(len(key), start + self._longest), start, -1) if is_edge(start) else ()
        return next((e for e in ends if key[start:e] in self._others and is_edge(e)), start)


def _key(text: str) -> str:
    """It has the text's length."""
    return re.sub("[A-Z]+", lambda match: match[0].lower(), to_simplified(text))
