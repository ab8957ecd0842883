"""Find the data files of a folder or zip, and tell from their names which split each one is."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from a3net.errors import InputError
from pipeline.ingest.columns import ReadOptions
from pipeline.ingest.files import DataFile, is_hidden, is_zip, zip_members

_SPLITS = {
    "train": ("train|training|trn", "训练|訓練"),
    "validation": ("validation|valid|val|dev|development", "验证|驗證|开发"),
    "test": ("test|testing|tst", "测试|測試"),
}
_BINARY_SUFFIXES = (".parquet", ".arrow", ".feather", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_DATA_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", *_BINARY_SUFFIXES)
# What Hugging Face's library saves beside the data.
_BOOKKEEPING = re.compile(r"dataset_(dict|infos?)\.json|state\.json|cache-\w+\.arrow")
# As in train-00001-of-00004.parquet, part-00001.parquet and 0001.parquet.
_SHARD = re.compile(r"-\d{5}-of-(\d{5})(-\w+)?(?=\.)|^(part-)?\d{4,5}(-[\w-]+)?(?=.*\.parquet$)")
# A user's own folder may be called `evaluation` too: it counts only if it holds one of these.
_COMPANIONS = {
    "evaluation": {"synsets.py", "names.py", "state_names.py", "synonyms.tsv", "word_lists.json"},
    "embedding": {"wordvecs.txt", "wordvecs.vcb"},
}
# Deep enough for the release's parent folder: WebQA.v1.0/data/training.json.gz.
_DEPTH = 3
_NAME_THEM = "Name the files with --train, --validation and --test, or give one file as the source."


@dataclass(frozen=True)
class Source:
    """`splits` has keys among train, validation, test, validation_ir and test_ir, or just "all"."""

    splits: dict[str, DataFile]
    # The files of `evaluation/` and `embedding/` beside the data, by file name; empty if absent.
    evaluation: dict[str, DataFile] = field(default_factory=dict)
    embedding: dict[str, DataFile] = field(default_factory=dict)
    # Files that look like data and belong to no split. Tell the user about them.
    unused: tuple[DataFile, ...] = ()

    @contextmanager
    def evaluation_folder(self) -> Iterator[Path | None]:
        """`evaluation/` as a folder on disk for as long as the block lasts, or None."""
        first = next(iter(self.evaluation.values()), None)
        if first is None or first.member is None:
            yield first.full_path.parent if first else None
            return
        with tempfile.TemporaryDirectory() as folder:
            for name, file in self.evaluation.items():
                if name.endswith((".py", ".tsv", ".json")):
                    Path(folder, name).write_bytes(file.read_bytes())
            yield Path(folder)


def find_source(path: Path, options: ReadOptions | None = None) -> Source:
    """The data in a folder, a zip or a single file. `options` apply to the files of its splits."""
    source, options = _find(path), options or ReadOptions()

    def with_options(file: DataFile) -> DataFile:
        return replace(
            file, options=options, more_shards=tuple(map(with_options, file.more_shards))
        )

    return replace(source, splits={name: with_options(f) for name, f in source.splits.items()})


def find_file(path: Path, options: ReadOptions | None = None) -> DataFile:
    """The file of one split, which may be given as a folder that holds nothing else."""
    path = Path(path).expanduser().absolute()
    if not os.path.isdir(path):
        return DataFile(path, options=options or ReadOptions())
    splits = find_source(path, options).splits
    if len(splits) > 1:
        raise InputError(f"{path} is a folder with several splits. Name one of the files in it.")
    return next(iter(splits.values()))


def _find(path: Path) -> Source:
    path = Path(os.path.abspath(Path(path).expanduser()))
    if os.path.isdir(path):
        files = list(_files_under(path, _DEPTH))
    elif is_zip(path):
        files = zip_members(path)
    else:
        return _with_companions({"all": DataFile(path)}, [], [])
    if len(files) == 1 and files[0].member:
        return Source({"all": files[0]})
    data = _join_shards([file for file in files if _is_data(file, path)])
    zips = [file for file in files if not file.member and file.name.lower().endswith(".zip")]
    if not data and len(zips) == 1:
        return _find(zips[0].path)
    splits = _choose(data, path)
    return _with_companions(splits, [file for file in data if file not in splits.values()], files)


def _files_under(folder: Path, depth: int) -> Iterator[DataFile]:
    # A folder that cannot be listed holds nothing that we could read.
    _, folders, names = next(os.walk(folder), ("", [], []))
    yield from (DataFile(folder / name) for name in sorted(names) if not is_hidden(name))
    for name in sorted(folders) if depth > 1 else ():
        # The default workspace is often made beside the data, and is full of JSON.
        if not is_hidden(name) and name != "a3net-work":
            yield from _files_under(folder / name, depth - 1)


def _is_data(file: DataFile, root: Path) -> bool:
    name = file.name.lower().removesuffix(".gz")
    if _COMPANIONS.keys() & file.full_path.relative_to(root).parts or _BOOKKEEPING.fullmatch(name):
        return False
    return name.endswith(_DATA_SUFFIXES) or (name.endswith(".txt") and bool(split_named(file.name)))


def _join_shards(files: list[DataFile]) -> list[DataFile]:
    groups: dict[Path, list[DataFile]] = {}
    for file in files:
        groups.setdefault(file.full_path.with_name(_SHARD.sub("*", file.name)), []).append(file)
    return [replace(first, more_shards=tuple(rest)) for first, *rest in groups.values()]


def _whole(file: DataFile) -> DataFile:
    shard, found = _SHARD.search(file.name), 1 + len(file.more_shards)
    if shard and shard[1] and int(shard[1]) != found:
        raise InputError(
            f"{file} is one of {int(shard[1])} shards, and its folder has {found}. "
            "Copy or download the folder again."
        )
    return file


def _text_first(files: list[DataFile]) -> list[DataFile]:
    """A workbook or a Parquet file beside a text file is most likely its source, or a copy."""
    return [file for file in files if not file.name.lower().endswith(_BINARY_SUFFIXES)] or files


def split_named(name: str) -> str | None:
    """The one split that a file's or folder's name mentions."""
    name = re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()
    found = [
        split
        for split, (english, chinese) in _SPLITS.items()
        if re.search(f"(?<![a-z])({english})(set|data)?(?![a-z])|{chinese}", name)
    ]
    if len(found) != 1:
        return None
    retrieved = found != ["train"] and "ir" in re.findall("[a-z]+", name)
    return found[0] + "_ir" * retrieved


def _choose(files: list[DataFile], root: Path) -> dict[str, DataFile]:
    """The splits of the topmost folder that has any; files in train/ and the like count too."""
    if not files:
        raise InputError(
            f"{root} holds no data file ({', '.join(_DATA_SUFFIXES)}, plain or gzipped). "
            f"{_NAME_THEM}"
        )
    # A file unpacked beside its .gz is the same data.
    paths = {file.full_path for file in files}
    files = [
        f for f in files if f.full_path.suffix != ".gz" or f.full_path.with_suffix("") not in paths
    ]
    named = []
    for file in files:
        *folders, name = file.full_path.relative_to(root).parts
        if split := split_named(name) or (split_named(folders[-1]) if folders else None):
            in_own_folder = bool(folders) and split_named(folders[-1]) == split
            named.append((tuple(folders[: len(folders) - in_own_folder]), split, file))
    if not named:
        top = min(len(file.full_path.parts) for file in files)
        files = _text_first([file for file in files if len(file.full_path.parts) == top])
        if len(files) == 1:
            return {"all": _whole(files[0])}
        raise InputError(
            f"{root} holds several data files, and no name says train, validation or test: "
            f"{_listed(files, root)}. {_NAME_THEM}"
        )
    top = min(len(folder) for folder, _, _ in named)
    named = [entry for entry in named if len(entry[0]) == top]
    if len({folder for folder, _, _ in named}) > 1:
        raise InputError(
            f"{root} holds data in several folders: {_listed([f for _, _, f in named], root)}. "
            f"Give one of the folders as the source. {_NAME_THEM}"
        )
    splits = {}
    for split in ("train", "validation", "test", "validation_ir", "test_ir"):
        rivals = _text_first([file for _, name, file in named if name == split])
        if len(rivals) > 1:
            raise InputError(
                f"{root} holds several files that could be the {split} split: "
                f"{_listed(rivals, root)}. {_NAME_THEM}"
            )
        if rivals:
            splits[split] = _whole(rivals[0])
    return splits


def _listed(files: list[DataFile], root: Path) -> str:
    names = [repr(str(file.full_path.relative_to(root))) for file in files[:8]]
    return ", ".join(names) + (f" and {len(files) - 8} more" if len(files) > 8 else "")


def _with_companions(
    splits: dict[str, DataFile], unused: list[DataFile], files: list[DataFile]
) -> Source:
    """Add the folders that stand beside the data files, or beside their `data/` folder."""
    first = next(iter(splits.values()))
    home = first.full_path.parent
    homes = [home, home.parent] if home.name == "data" else [home]
    companions: dict[str, dict[str, DataFile]] = {}
    for name, expected in _COMPANIONS.items():
        for folder in (home / name for home in homes):
            nearby = files if first.member else _files_under(folder, 1)
            held = {file.name: file for file in nearby if file.full_path.parent == folder}
            if expected & held.keys():
                companions.setdefault(name, held)
    return Source(
        splits, companions.get("evaluation", {}), companions.get("embedding", {}), tuple(unused)
    )
