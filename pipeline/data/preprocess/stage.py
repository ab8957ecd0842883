"""The `preprocess` stage: data files in, a named data set in the workspace out."""

import hashlib
import json
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from rich.progress import Progress

from a3net.errors import InputError
from a3net.scoring import Lexicon
from pipeline.cluster.session import ray_session
from pipeline.console import messages, say, warn
from pipeline.data import catalogue, vectors
from pipeline.data.dataset import Dataset, open_entry
from pipeline.data.download import local_webqa
from pipeline.data.manifest import is_intact, write_manifest
from pipeline.data.preprocess.content import Content
from pipeline.data.preprocess.shards import Shard, build_shard
from pipeline.data.preprocess.sources import choose_files, fingerprint, load_lexicon, read_content
from pipeline.data.preprocess.splitting import find_overlaps
from pipeline.data.schema import (
    FORMAT,
    LATEST_FORMAT,
    LEXICON,
    MANIFEST,
    VOCABULARY,
    WORD_VECTORS,
    to_ipc,
    training_key,
)
from pipeline.data.statistics import quality_warnings
from pipeline.data.synthetic.sample import write_sample
from pipeline.data.words import vocabulary_of
from pipeline.ingest import ReadOptions, Source
from pipeline.storage import Location

# With fewer characters than this, the work is over before a local Ray would have started.
RAY_MIN_CHARACTERS = 500_000

_ALREADY_DONE = "This input is already preprocessed."


def preprocess(
    workspace: Location,
    source: Path | None = None,
    *,
    train: Path | Sequence[Path] | None = None,
    validation: Path | None = None,
    test: Path | None = None,
    lexicon: Path | None = None,
    name: str | None = None,
    sample: bool = False,
    seed: int = 0,
    address: str | None = None,
    always_ray: bool = False,
    options: ReadOptions | None = None,
) -> Dataset:
    """Make a data set, or find it already made, and make it the workspace's latest.

    With no source, files or sample, the data is WebQA. Small data needs no Ray, and goes through
    Ray Data only with `always_ray` or an `address`.
    """
    training = [train] if isinstance(train, str | Path) else list(train or ())
    named = {training_key(number): file for number, file in enumerate(training, 1)}
    named |= {split: file for split, file in (("validation", validation), ("test", test)) if file}
    files = {split: Path(path) for split, path in named.items()}
    if name is not None and not (name.strip() and name.isprintable()):
        raise InputError(f"{name!r} cannot name a data set. Give --name some printable text.")
    if sample and (source or files):
        raise InputError("--sample takes no SOURCE or files. Give one or the other.")
    if not sample and not source and not files:
        source, name = local_webqa(workspace), name or "webqa"

    with ExitStack() as stack:
        if sample:
            source = Path(stack.enter_context(tempfile.TemporaryDirectory()), "sample")
            write_sample(source, seed)
        chosen = choose_files(source, files, options)
        name = name or "+".join(
            _name_after(Path(path)) for path in ([source] if source else training)
        )
        word_lists = load_lexicon(chosen, lexicon)
        seen = fingerprint(chosen, word_lists, seed)
        entry = _cached_entry(workspace, seen) or _make(
            workspace, chosen, word_lists, seed, address, always_ray
        )
    entry |= {"name": name, "input": seen}
    if sample:
        for log in entry["sources"].values():
            log["file"] = Path(log["file"]).name  # its temporary folder is gone
    if displaced := catalogue.register(workspace, entry):
        say(f"'{name}' now names this data set. The earlier one is kept, as --data {displaced}.")
    dataset = open_entry(workspace, entry)
    for message in quality_warnings(dataset):
        warn(message)
    return dataset


def _cached_entry(workspace: Location, seen: str | None) -> dict[str, Any] | None:
    """The entry of a data set that the very same files gave before, if it is still intact."""
    for entry in catalogue.entries(workspace):
        if seen and entry.get("input") == seen and is_intact(workspace / "data" / entry["id"]):
            say(_ALREADY_DONE)
            for log in entry["sources"].values():
                for message in log["warnings"]:
                    warn(message)
            return entry
    return None


def _make(
    workspace: Location,
    source: Source,
    lexicon: Lexicon,
    seed: int,
    address: str | None,
    always_ray: bool,
) -> dict[str, Any]:
    content, sources = read_content(source, lexicon, seed)
    if content.segmentation == "unicode":
        say("The text is not all Chinese, so it is cut into words by Unicode's rules.")
    folder = workspace / "data" / content.id
    with folder.lock_or_wait("Another command is preprocessing the same input."):
        if is_intact(folder):
            say(_ALREADY_DONE)
        else:
            if (folder / MANIFEST).exists():
                warn(f"{folder} is damaged. Making it again.")
            _build(workspace, folder, content, address, always_ray)
    return {"id": content.id, "sources": sources}


def _name_after(path: Path) -> str:
    path = path.expanduser().resolve()
    name = path.name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem
    return "".join(filter(str.isprintable, name)).strip() or "data"


def _build(
    workspace: Location, folder: Location, content: Content, address: str | None, always_ray: bool
) -> None:
    _discard_if_unfinished(folder)  # what a killed command left
    try:
        with ExitStack() as stack:
            shards: Iterator[Shard] = map(build_shard, content.batches())
            if always_ray or address or content.characters >= RAY_MIN_CHARACTERS:
                say(f"Segmenting {content.characters:,} characters, with Ray Data.")
                stack.enter_context(ray_session(workspace, address))
                from pipeline.data.preprocess.ray_data import build_shards

                shards = build_shards(content.batches())
            progress = Progress(console=messages, transient=True, disable=not messages.is_terminal)
            with progress:
                store(
                    folder, content, progress.track(shards, content.shards, description="Sharding")
                )
    finally:
        _discard_if_unfinished(folder)


def _discard_if_unfinished(folder: Location) -> None:
    # Not on S3, where the lock does not keep out another machine that writes the same files.
    with suppress(InputError):
        if folder.local and not (folder / MANIFEST).exists():
            folder.remove()


def store(folder: Location, content: Content, shards: Iterable[Shard]) -> None:
    """Write the shards as they come. Their order does not affect the result."""
    files: dict[str, dict[str, Any]] = {}

    def write(name: str, data: bytes) -> None:
        (folder / name).write_bytes(data)
        files[name] = {"bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}

    write(LEXICON, _compact(content.lexicon.to_json()))
    if content.vectors:
        write(WORD_VECTORS, to_ipc(vectors.to_table(*content.vectors)))

    names: dict[str, list[str]] = {split: [] for split in content.splits}
    counts: dict[str, Counter[str]] = {split: Counter() for split in content.splits}
    words: Counter[str] = Counter()
    header: dict[str, Any] = {"format": FORMAT}
    if content.segmentation != "jieba":
        header = {"format": LATEST_FORMAT, "segmentation": content.segmentation}
    metadata = {key: str(value) for key, value in header.items()}
    for shard in shards:
        write(shard.file, to_ipc(shard.rows.replace_schema_metadata(metadata)))
        names[shard.split].append(shard.file)
        counts[shard.split].update(shard.counts)
        words.update(shard.words)

    vocabulary = vocabulary_of(words)
    write(VOCABULARY, _compact({"format": FORMAT, **vocabulary}))
    manifest = {
        **header,
        "id": content.id,
        "synthetic": content.synthetic,
        "official_lexicon": content.lexicon.official,
        "word_vectors": len(content.vectors[0]) if content.vectors else 0,
        "vocabulary": {unit: len(counted) for unit, counted in vocabulary.items()},
        "splits": {
            split: {"counts": dict(sorted(counts[split].items())), "shards": sorted(names[split])}
            for split in content.splits
        },
        "overlaps": find_overlaps(content.splits),
        "files": dict(sorted(files.items())),
    }
    write_manifest(folder, manifest)


def _compact(content: object) -> bytes:
    return json.dumps(content, ensure_ascii=False, separators=(",", ":")).encode()
