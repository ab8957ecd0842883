"""Reading a lexicon folder, in the release's form or as plain files."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from a3net.errors import InputError
from a3net.scoring.python_source import PythonSource
from a3net.text.encoding import SAVE_AS_UTF8, decode

# Each list's name in word_lists.json, and in the release's names.py.
WORD_LISTS = {
    "measure_words": "measure_names",
    "countries": "country_and_region_names",
    "elements": "chemical_element_names",
    "ethnic_groups": "ethnic_group_names",
}
_PLAIN_FILES = ("synonyms.tsv", "places.tsv", "word_lists.json")
_RELEASE_FILES = ("synsets.py", "state_names.py", "names.py")

_LARGEST_FILE = 32 * 2**20  # WebQA's largest is about 0.3 MiB
_PLACE = re.compile(r"\s*([0-9]{6})\s+(\S.*)")


def read_lists(folder: Path) -> dict[str, Any]:
    """Synonyms, places and the `WORD_LISTS`, from `folder` or from `evaluation/` inside it."""
    forms = ((_PLAIN_FILES, _read_plain), (_RELEASE_FILES, _read_release))
    incomplete = None
    try:
        for place in (folder, folder / "evaluation"):
            for names, read in forms:
                missing = [name for name in names if not (place / name).is_file()]
                if not missing:
                    return read(*(place / name for name in names))
                if len(missing) < len(names) and not incomplete:
                    incomplete = f"{place} lacks {' and '.join(missing)}"
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None
    cause = incomplete or f"{folder} {'holds no lexicon' if folder.is_dir() else 'is not a folder'}"
    raise InputError(
        f"{cause}. A lexicon is WebQA's evaluation/ folder ({', '.join(_RELEASE_FILES)}), "
        f"or a folder with {', '.join(_PLAIN_FILES)}."
    )


def _read_plain(synonyms: Path, places: Path, word_lists: Path) -> dict[str, Any]:
    # Entries keep their spaces and quotes: the official scorer does not tidy them either.
    rows = [line.split("\t") for line in _text(synonyms).split("\n") if line.strip()]
    if rows and all(len(row) == 1 for row in rows):
        raise InputError(f"{synonyms} has no tabs. Separate the synonyms of a row with tabs.")
    return {
        "synonyms": rows,
        "places": _places(places, enumerate(_text(places).split("\n"), start=1)),
        **_word_lists(word_lists),
    }


def _read_release(synsets: Path, state_names: Path, names: Path) -> dict[str, Any]:
    tables = [
        list(enumerate(text.split("\n"), start=line))
        for line, text in PythonSource(state_names, _text(state_names)).long_strings()
        if any(map(_PLACE.match, text.split("\n")))
    ]
    if not tables:
        raise InputError(
            f"{state_names} has no triple-quoted string with a place a line. "
            "Copy it from the release again."
        )
    words = PythonSource(names, _text(names))
    return {
        "synonyms": PythonSource(synsets, _text(synsets)).strings("synsets", depth=2),
        "places": [place for table in tables for place in _places(state_names, table)],
        **{ours: words.strings(theirs) for ours, theirs in WORD_LISTS.items()},
    }


def _places(path: Path, lines: Iterable[tuple[int, str]]) -> list[tuple[str, str]]:
    places = []
    for number, line in lines:
        if match := _PLACE.match(line):
            # The release pads short names from within, as in "蓟　县".
            places.append((match[1], "".join(match[2].split())))
        elif line.strip() and not line.lstrip().startswith("#"):
            raise InputError(
                f"{path}, line {number}: expected six digits, a gap and a name, "
                f"found {line[:40]!r}. Mend or remove the line."
            )
    return places


def _word_lists(path: Path) -> dict[str, list[str]]:
    try:
        found = json.loads(_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply. It should hold lists of words.") from None
    for name in WORD_LISTS:
        words = found.get(name) if isinstance(found, dict) else None
        if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
            raise InputError(f'{path} needs "{name}", a list of strings, which may be empty.')
    return {name: found[name] for name in WORD_LISTS}


def _text(path: Path) -> str:
    if path.stat().st_size > _LARGEST_FILE:
        raise InputError(f"{path} is over the limit of {_LARGEST_FILE >> 20} MiB for a word list.")
    return decode(path.read_bytes(), path, way_out=SAVE_AS_UTF8)
