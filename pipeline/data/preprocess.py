"""The `preprocess` stage: data files in, a named data set in the workspace out."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from rich.progress import Progress

from a3net.errors import InputError
from a3net.scoring import Lexicon
from pipeline.cluster.session import ray_session
from pipeline.console import messages, say, warn
from pipeline.data import catalogue
from pipeline.data.content import Content
from pipeline.data.dataset import Dataset, open_entry
from pipeline.data.schema import MANIFEST
from pipeline.data.shards import Shard, build_shard
from pipeline.data.splitting import complete_splits, missing_splits, read_entries
from pipeline.data.store import store
from pipeline.data.vectors import read_vectors
from pipeline.readers import DataFile, ReadLog, Source, find_source
from pipeline.storage import Location

# With fewer characters than this, the work is over before a local Ray would have started.
WORTH_STARTING_RAY = 500_000


def preprocess(
    workspace: Location,
    source: Path | None = None,
    *,
    train: Path | None = None,
    validation: Path | None = None,
    test: Path | None = None,
    lexicon: Path | None = None,
    name: str | None = None,
    sample: bool = False,
    seed: int = 0,
    address: str | None = None,
) -> Dataset:
    """Make a data set, or find it already made, and make it the workspace's latest."""
    named = {"train": train, "validation": validation, "test": test}
    files = {split: DataFile(Path(path).absolute()) for split, path in named.items() if path}
    if name is not None and not (name.strip() and name.isprintable()):
        raise InputError(f"{name!r} cannot name a data set. Give --name some printable text.")
    if sample and (source or files):
        raise InputError("--sample takes no SOURCE or files. Give one or the other.")
    catalogue.entries(workspace)  # an unusable workspace should not cost a wait

    with ExitStack() as stack:
        if sample:
            from pipeline.data.sample import write_sample

            source = Path(stack.enter_context(tempfile.TemporaryDirectory()), "sample")
            write_sample(source, seed)
        elif not source and not files:
            from pipeline.data.download import downloaded

            source = downloaded(workspace)
        content, sources = _read(
            find_source(source) if source else Source({}), files, lexicon, seed
        )
    if sample:
        sources = {split: log | {"file": "the built-in sample"} for split, log in sources.items()}

    name = name or _default_name(source or files["train"].path)
    entry = {"name": name, "id": content.id, "sources": sources}
    folder = workspace / "data" / content.id
    with folder.lock():
        if not _is_whole(workspace, entry):
            _build(workspace, folder, content, address)
    if displaced := catalogue.register(workspace, entry):
        say(f"'{name}' now names this data set. The earlier one is kept, as --data {displaced}.")
    return open_entry(workspace, entry)


def _read(
    source: Source, named: dict[str, DataFile], lexicon: Path | None, seed: int
) -> tuple[Content, dict[str, dict[str, Any]]]:
    files = _choose_files(source, named)
    for file in source.unused:
        warn(f"{file} is not used. To use it, give it as --train, --validation or --test.")
    word_lists = _load_lexicon(source, lexicon)
    vectors = read_vectors(source.embedding)
    given, sources = {}, {}
    for split, file in files.items():
        say(f"Reading {file}")
        log = ReadLog()
        given[split] = read_entries(file, log)
        sources[split] = {"file": str(file), **log.to_json()}
        for message in log.warnings():
            warn(message)
    splits = complete_splits(given, seed)
    if held_out := [split for split in missing_splits(given) if split in splits]:
        say(f"Held out questions for {' and '.join(held_out)}, with seed {seed}.")
    return Content(splits, word_lists, vectors), sources


def _choose_files(source: Source, named: dict[str, DataFile]) -> dict[str, DataFile]:
    """The source's files, overridden by those that the user named."""
    files = dict(source.splits)
    if named and "all" in files:
        if "train" in named:
            raise InputError(f"Both {files['all']} and --train give training data. Choose one.")
        files["train"] = files.pop("all")
    files |= named
    if "train" not in files and "all" not in files:
        raise InputError(
            f"There is no training data, only {', '.join(map(str, files.values()))}. Give it with "
            "--train, or give one file as SOURCE to have it split. `predict` and `score` need no "
            "preprocessing."
        )
    return files


def _load_lexicon(source: Source, folder: Path | None) -> Lexicon:
    if folder:
        return Lexicon.load(folder)
    with source.evaluation_folder() as beside:
        return Lexicon.load(beside) if beside else Lexicon.builtin()


def _default_name(path: Path) -> str:
    path = Path(path).resolve()
    name = path.name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem
    return "".join(filter(str.isprintable, name)).strip() or "data"


def _is_whole(workspace: Location, entry: dict[str, Any]) -> bool:
    folder = workspace / "data" / entry["id"]
    if not (folder / MANIFEST).exists():
        return False
    try:
        open_entry(workspace, entry).verify()
    except InputError:
        warn(f"{folder} is damaged. Making it again.")
        return False
    say("This input is already preprocessed.")
    return True


def _build(workspace: Location, folder: Location, content: Content, address: str | None) -> None:
    def discard_unfinished() -> None:
        with suppress(InputError):
            if not (folder / MANIFEST).exists():
                folder.remove()

    discard_unfinished()  # what a killed command left
    try:
        with ExitStack() as stack:
            shards: Iterator[Shard] = map(build_shard, content.batches())
            if address or content.characters >= WORTH_STARTING_RAY:
                stack.enter_context(ray_session(workspace, address))
                from pipeline.data.job import build_shards

                shards = build_shards(content.batches())
            progress = Progress(console=messages, transient=True, disable=not messages.is_terminal)
            store(folder, content, _tracked(shards, stack.enter_context(progress), content))
    finally:
        discard_unfinished()


def _tracked(shards: Iterable[Shard], progress: Progress, content: Content) -> Iterator[Shard]:
    task = progress.add_task("Making shards", total=content.questions)
    for shard in shards:
        yield shard
        progress.advance(task, shard.counts["questions"])
