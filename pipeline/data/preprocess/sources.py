"""Choose the files that the user meant, and read them into a data set's content."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from a3net.errors import InputError
from a3net.scoring import Lexicon
from pipeline.console import say, warn
from pipeline.data.preprocess.content import Content
from pipeline.data.preprocess.splitting import (
    Entry,
    complete_splits,
    missing_splits,
    to_entries,
    trained_passages,
)
from pipeline.data.schema import split_of, training_key
from pipeline.data.vectors import read_vectors
from pipeline.ingest import (
    Question,
    ReadLog,
    ReadOptions,
    Source,
    find_file,
    find_source,
    read_questions,
)
from pipeline.ingest.read_log import Place, quoted

Sources = dict[str, dict[str, Any]]  # see `Dataset.sources`

_ROOT = Path(__file__).parents[3]
_READING_CODE = ("pipeline/data", "pipeline/ingest", "a3net/sheets", "a3net/text", "a3net/scoring")


def choose_files(
    path: Path | None, named: Mapping[str, Path], options: ReadOptions | None = None
) -> Source:
    """The files under `path`, with those that the user named for a split in their place."""
    given = {split: find_file(file, options) for split, file in named.items()}
    source = Source({})
    if path:
        source = find_source(path, options)
    elif "train" in given and given["train"].path.is_file():
        # For the lexicon and word vectors beside it.
        source = replace(find_source(given["train"].path), splits={}, unused=())
    files = dict(source.splits)
    if given and "all" in files:
        if "train" in given:
            raise InputError(f"Both {files['all']} and --train give training data. Choose one.")
        files["train"] = files.pop("all")
    files |= given
    if "train" not in files and "all" not in files:
        raise InputError(
            f"There is no training data, only {', '.join(map(str, files.values()))}. Give it with "
            "--train, or give one file as SOURCE to have it split. `predict` and `score` need no "
            "preprocessing."
        )
    for file in source.unused:
        if file.full_path not in (each.full_path for each in given.values()):
            warn(f"{file} is not used. To use it, give it as --train, --validation or --test.")
    return replace(source, splits=files)


def read_content(source: Source, lexicon: Lexicon, seed: int) -> tuple[Content, Sources]:
    vectors = read_vectors(source.embedding)
    given: dict[str, list[Entry]] = {}
    sources: Sources = {}
    training_ids = UniqueIds()
    for key, file in source.splits.items():
        say(f"Reading {file.name}")
        log, split = ReadLog(), key if key == "all" else split_of(key)
        questions = read_questions(file, log)
        if split == "train" and training_key(2) in source.splits:
            questions = training_ids.rename_repeats(questions, log)
        given.setdefault(split, []).extend(to_entries(questions))
        say(log.summary())
        counts = {"questions": log.questions, "passages": log.passages}
        sources[key] = {"file": str(file), **counts, **log.to_json(), "warnings": log.warnings()}
        for message in log.warnings():
            warn(message)
    splits = complete_splits(given, seed)
    if held_out := [split for split in missing_splits(given) if split in splits]:
        say(f"Held out questions for {' and '.join(held_out)}, with seed {seed}.")
    for split in ("validation", "test"):
        if split in sources and (shared := trained_passages(splits, split)):
            message = (
                f"Training has {shared:,} of the {sources[split]['passages']:,} passages of "
                f"{source.splits[split]} too. Your splits stay as given."
            )
            sources[split]["warnings"].append(message)
            warn(message)
    return Content(splits, lexicon, vectors), sources


def fingerprint(source: Source, lexicon: Lexicon, seed: int) -> str | None:
    """A hash of all that `read_content` depends on, its own code included; None if unreadable.

    It recognises a repeated command in a second, where reading WebQA again would take minutes.
    """
    files = [*source.splits.values(), *source.embedding.values()]
    code = [path for package in _READING_CODE for path in (_ROOT / package).rglob("*.py")]
    digest = hashlib.sha256(ascii((source.splits, source.embedding, seed)).encode())
    digest.update(lexicon.fingerprint.encode())
    try:
        for path in sorted({*code, *(path for file in files for path in file.paths)}):
            if not path.is_file():  # a pipe can be read only once
                return None
            with path.open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
    except OSError:
        return None
    return digest.hexdigest()


def load_lexicon(source: Source, folder: Path | None) -> Lexicon:
    if folder:
        return Lexicon.load(folder)
    with source.evaluation_folder() as beside:
        return Lexicon.load(beside) if beside else Lexicon.builtin()


class UniqueIds:
    """An id that an earlier file used gets this file's number: the second file's Q1 is Q1@2."""

    def __init__(self) -> None:
        self._files = 0
        self._questions: set[str] = set()
        self._passages: set[str] = set()

    def rename_repeats(self, questions: Iterable[Question], log: ReadLog) -> Iterator[Question]:
        """The next file's questions."""
        self._files += 1
        for question in questions:
            passages = (replace(p, id=self._claim(p.id, self._passages)) for p in question.passages)
            name = self._claim(question.id, self._questions)
            renamed = replace(question, id=name, passages=tuple(passages))
            if renamed != question:
                Place(log, f"question {quoted(question.id)}").note(
                    f"added @{self._files} to ids that an earlier training file has too"
                )
            yield renamed

    def _claim(self, name: str, taken: set[str]) -> str:
        while name in taken:
            name += f"@{self._files}"
        taken.add(name)
        return name
