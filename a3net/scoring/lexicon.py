"""The word lists that Fuzzy matching needs."""

import functools
import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from a3net.errors import InputError, check_format
from a3net.scoring import builtin_lists
from a3net.scoring.lexicon_files import WORD_LISTS, read_lists
from a3net.scoring.places import Gazetteer

_FORMAT = 1
_WEBQA_FINGERPRINT = "c9c45cace04a841a"


@dataclass(frozen=True, repr=False)
class Lexicon:
    """Make one with `load` or `builtin`. Order and repeats in the lists make no difference."""

    synonyms: frozenset[frozenset[str]]
    places: frozenset[tuple[str, str]]  # (code, full name)
    measure_words: frozenset[str]
    countries: frozenset[str]
    elements: frozenset[str]
    ethnic_groups: frozenset[str]

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        """Read WebQA's `evaluation/` folder, as text only, or a folder of plain files."""
        return cls._from_lists(read_lists(Path(folder)))

    @classmethod
    def builtin(cls) -> Self:
        """Small lists of our own. Their Fuzzy scores are not comparable with published ones."""
        return cls._from_lists(builtin_lists.lists())

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """The inverse of `to_json`."""
        check_format(stored.get("format"), _FORMAT, "The stored lexicon")
        try:
            return cls._from_lists(stored)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"The stored lexicon is damaged ({error!r}). Preprocess the data again."
            ) from None

    @classmethod
    def _from_lists(cls, lists: Mapping[str, Any]) -> Self:
        rows = (frozenset(row) - {""} for row in lists["synonyms"])
        return cls(
            synonyms=frozenset(row for row in rows if row),
            places=frozenset((code, name) for code, name in lists["places"]),
            **{name: frozenset(lists[name]) - {""} for name in WORD_LISTS},
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "format": _FORMAT,
            "synonyms": sorted(sorted(row) for row in self.synonyms),
            "places": sorted(list(place) for place in self.places),
            **{name: sorted(getattr(self, name)) for name in WORD_LISTS},
        }

    @functools.cached_property
    def fingerprint(self) -> str:
        """A hash of the lists, whichever form they were read from."""
        lists = {name: value for name, value in self.to_json().items() if name != "format"}
        return hashlib.sha256(json.dumps(lists, sort_keys=True).encode()).hexdigest()[:16]

    @property
    def official(self) -> bool:
        """Whether these are WebQA's lists, so that Fuzzy is comparable with published scores."""
        return self.fingerprint == _WEBQA_FINGERPRINT

    @functools.cached_property
    def gazetteer(self) -> Gazetteer:
        return Gazetteer(self.places, self.ethnic_groups)

    def are_synonyms(self, one: str, other: str) -> bool:
        return any(other in row for row in self._rows_by_word.get(one, ()))

    @functools.cached_property
    def _rows_by_word(self) -> dict[str, list[frozenset[str]]]:
        rows: dict[str, list[frozenset[str]]] = {}
        for row in self.synonyms:
            for word in row:
                rows.setdefault(word, []).append(row)
        return rows

    def __repr__(self) -> str:
        return f"Lexicon(fingerprint={self.fingerprint!r}, official={self.official})"
