"""What a folder that `transformers` saved holds. Nothing here imports torch or that library."""

import hashlib
import json
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from a3net.config import DESCRIPTION, WEIGHTS
from a3net.errors import InputError

CONFIG, SHARDS = "config.json", "model.safetensors.index.json"
_VOCABULARIES = (
    *("tokenizer.json", "vocab.txt", "vocab.json"),
    *("spiece.model", "spm.model", "sentencepiece.bpe.model", "tokenizer.model"),
)
TOKENIZER_FILES = (
    *_VOCABULARIES,
    *("merges.txt", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"),
)


class Origin(NamedTuple):
    """A model on the hub, and one of its commits."""

    name: str
    revision: str


def is_published(folder: Path) -> bool:
    """Whether `transformers` saved it. A run's folder has a config.json too."""
    config = folder / CONFIG
    is_theirs = config.is_file() and b'"model_type"' in config.read_bytes()
    return is_theirs and not (folder / DESCRIPTION).exists()


def origin(folder: Path) -> Origin | None:
    """Where a folder in the hub's cache came from."""
    if match := re.search(r"/models--([^/]+)/snapshots/([^/]+)$", folder.as_posix()):
        return Origin(match[1].replace("--", "/"), match[2])
    return None


def name_of(folder: Path) -> str:
    return source.name if (source := origin(folder)) else str(folder)


def weight_files(folder: Path) -> list[Path]:
    """The files that must hold its weights, if they are safetensors."""
    if (folder / WEIGHTS).exists() or not (folder / SHARDS).exists():
        return [folder / WEIGHTS]
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        names = sorted(set(json.loads((folder / SHARDS).read_bytes())["weight_map"].values()))
        if names and all(re.fullmatch(r"[\w.-]+\.safetensors", name) for name in names):
            return [folder / name for name in names]
    raise InputError(f"{name_of(folder)}/{SHARDS} must list safetensors files that lie beside it.")


def read_files(folder: Path) -> list[Path]:
    """Those of an encoder's or a published model's files that are ever read."""
    files = [folder / name for name in (CONFIG, *TOKENIZER_FILES)] + weight_files(folder)
    return [file for file in files if file.exists()]


def fingerprint(folder: Path) -> str:
    """A hash of `read_files`. A commit that changes only the model's card keeps it."""
    hashes = {file.name: file_hash(file) for file in read_files(folder)}
    return hashlib.sha256(json.dumps(hashes, sort_keys=True).encode()).hexdigest()[:12]


def file_hash(file: Path) -> str:
    """Computed once while the file stays the same: it is large, and every run of a study asks."""
    status = file.stat()
    return _hash(file, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@cache
def _hash(file: Path, version: tuple[int, ...]) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def check_weights(folder: Path, failure: str) -> None:
    if missing := [file.name for file in weight_files(folder) if not file.exists()]:
        raise InputError(
            f"{failure} It has no {missing[0]}, and pickled weights are never loaded. "
            "Convert them to safetensors, and name that folder."
        )


def check_answer_head(folder: Path) -> None:
    """By its config alone, so that no weights are downloaded in vain."""
    with suppress(json.JSONDecodeError, UnicodeError, AttributeError, TypeError):  # told on loading
        classes = json.loads((folder / CONFIG).read_bytes()).get("architectures")
        if classes and not any("QuestionAnswering" in name for name in classes):
            raise no_answer_head(folder, f"it is a {classes[0]}")


def no_answer_head(folder: Path, sign: str) -> InputError:
    name = name_of(folder)
    return InputError(
        f"'{name}' has no trained answer head: {sign}. Name a model for extractive question "
        f"answering, or train a head: train --preset bert --set model.pretrained={name}"
    )


def is_whole(folder: Path) -> bool:
    """Whether a download has all that a model needs, be it ours or theirs."""
    has_tokenizer = any((folder / file).exists() for file in _VOCABULARIES)
    is_described = (folder / DESCRIPTION).exists() or (is_published(folder) and has_tokenizer)
    return is_described and all(file.exists() for file in weight_files(folder))
