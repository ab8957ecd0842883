"""The `preprocess` stage: data files in, a named data set in the workspace out."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from rich.progress import Progress

from a3net.errors import InputError
from pipeline.cluster.session import ray_session
from pipeline.console import messages, say, warn
from pipeline.data import catalogue
from pipeline.data.content import Content
from pipeline.data.dataset import Dataset, open_entry
from pipeline.data.download import downloaded
from pipeline.data.inputs import Sources, choose_files, read_content
from pipeline.data.sample import write_sample
from pipeline.data.schema import MANIFEST
from pipeline.data.shards import Shard, build_shard
from pipeline.data.statistics import concerns
from pipeline.data.store import store
from pipeline.storage import Busy, Location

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
    files = {split: Path(path) for split, path in named.items() if path}
    if name is not None and not (name.strip() and name.isprintable()):
        raise InputError(f"{name!r} cannot name a data set. Give --name some printable text.")
    if sample and (source or files):
        raise InputError("--sample takes no SOURCE or files. Give one or the other.")
    catalogue.entries(workspace)  # an unusable workspace should not cost a wait

    if sample:
        name = name or "sample"
        content, sources = _read_sample(lexicon, seed)
    else:
        if not source and not files:
            source, name = downloaded(workspace), name or "webqa"
        content, sources = read_content(choose_files(source, files), lexicon, seed)
        name = name or _name_after(Path(source or files["train"]))

    entry = {"name": name, "id": content.id, "sources": sources}
    folder = workspace / "data" / content.id
    with _alone_in(folder):
        if not _is_whole(workspace, entry):
            _build(workspace, folder, content, address)
    if displaced := catalogue.register(workspace, entry):
        say(f"'{name}' now names this data set. The earlier one is kept, as --data {displaced}.")
    dataset = open_entry(workspace, entry)
    for concern in concerns(dataset):
        warn(concern)
    return dataset


def _read_sample(lexicon: Path | None, seed: int) -> tuple[Content, Sources]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "sample")
        write_sample(folder, seed)
        content, sources = read_content(choose_files(folder, {}), lexicon, seed)
    return content, {split: log | {"file": "built in"} for split, log in sources.items()}


def _name_after(path: Path) -> str:
    path = path.expanduser().resolve()
    name = path.name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem
    return "".join(filter(str.isprintable, name)).strip() or "data"


@contextmanager
def _alone_in(folder: Location) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            stack.enter_context(folder.lock(wait=False))
        except Busy:
            say("Another command is preprocessing the same input. Waiting for it.")
            stack.enter_context(folder.lock())
        yield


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
    _discard_if_unfinished(folder)  # what a killed command left
    try:
        with ExitStack() as stack:
            shards: Iterator[Shard] = map(build_shard, content.batches())
            if address or content.characters >= WORTH_STARTING_RAY:
                say(f"Cutting {content.characters:,} characters into words, with Ray Data.")
                stack.enter_context(ray_session(workspace, address))
                from pipeline.data.job import build_shards

                shards = build_shards(content.batches())
            progress = Progress(console=messages, transient=True, disable=not messages.is_terminal)
            store(folder, content, _tracked(shards, stack.enter_context(progress), content))
    finally:
        _discard_if_unfinished(folder)


def _discard_if_unfinished(folder: Location) -> None:
    # Not on S3, where the lock does not keep out another machine that writes the same files.
    with suppress(InputError):
        if folder.local and not (folder / MANIFEST).exists():
            folder.remove()


def _tracked(shards: Iterable[Shard], progress: Progress, content: Content) -> Iterator[Shard]:
    task = progress.add_task("Making shards", total=content.questions)
    for shard in shards:
        yield shard
        progress.advance(task, shard.counts["questions"])
