"""A pretrained encoder's files, from a folder or the Hugging Face hub.

Only this module reaches the hub. Given a name instead of a folder, `transformers` may send it and
the user's token to a service that converts weights.
"""

import json
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import huggingface_hub as hub
from huggingface_hub import errors
from safetensors import SafetensorError, safe_open
from torch import Tensor

from a3net.errors import InputError

_CONFIG, _WEIGHTS, _SHARDS = "config.json", "model.safetensors", "model.safetensors.index.json"
_TOKENIZER_FILES = (
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"),
    *("vocab.txt", "vocab.json", "merges.txt"),
    *("spiece.model", "spm.model", "sentencepiece.bpe.model", "tokenizer.model"),
)
_INPUT_EMBEDDINGS = "word_embeddings.weight", "tok_embeddings.weight", "embed_tokens.weight"
_ATTEMPTS = 3
_REFUSALS = 401, 403, 404


def fetch_encoder(name: str, setting: str, *, weights: bool = True) -> Path:
    """The folder with an encoder's config, tokenizer and safetensors: `name` itself, or the cached
    copy of that model on the hub. Errors name the `setting` that asked for it."""
    folder, failure = Path(name).expanduser(), f"Cannot load {setting}='{name}'."
    if not folder.is_dir():
        try:
            with _without_retry_warnings():
                folder = _download(name, weights)
        except Exception as error:  # the hub's HTTP client has errors of its own
            raise InputError(f"{failure} {_explain(error)}") from error
    if weights and not any((folder / file).exists() for file in (_WEIGHTS, _SHARDS)):
        raise InputError(
            f"{failure} It has no {_WEIGHTS}, and pickled weights are never loaded. "
            "Convert them to safetensors, and name that folder."
        )
    return folder


def read_input_embeddings(name: str, setting: str) -> tuple[dict[str, int], Tensor]:
    """An encoder's row for each token, and its matrix. It needs no `transformers`."""
    folder = fetch_encoder(name, setting)
    try:
        tokens = _read_tokens(folder)
        for file in [_WEIGHTS] if (folder / _WEIGHTS).exists() else _shards(folder / _SHARDS):
            with safe_open(folder / file, "pt") as weights:
                for key in weights.keys():  # noqa: SIM118
                    if key.endswith(_INPUT_EMBEDDINGS):
                        return tokens, weights.get_tensor(key)
        raise ValueError("no weight has a name like word_embeddings.weight")
    except (OSError, ValueError, KeyError, SafetensorError) as error:
        raise InputError(
            f"Cannot load {setting}='{name}'. It needs vocab.txt or tokenizer.json, and input "
            f"embeddings in safetensors ({error})."
        ) from error


def _read_tokens(folder: Path) -> dict[str, int]:
    if (folder / "vocab.txt").exists():
        tokens = (folder / "vocab.txt").read_text("utf-8").split("\n")
    else:
        vocabulary = json.loads((folder / "tokenizer.json").read_bytes())["model"]["vocab"]
        if isinstance(vocabulary, dict):
            return vocabulary
        tokens = [token for token, _ in vocabulary]  # a unigram model gives each a score
    return {token: row for row, token in enumerate(tokens)}


def _shards(index: Path) -> list[str]:
    return sorted(set(json.loads(index.read_bytes())["weight_map"].values()))


def _download(name: str, weights: bool) -> Path:
    outage = _find_outage(name)

    def fetch(file: str) -> Path | None:
        if outage:
            return _cached(name, file)
        try:
            return Path(hub.hf_hub_download(name, file))
        except errors.EntryNotFoundError as error:
            if 404 in (_status(error), _status(error.__cause__)):  # a mirror's 404 is the cause
                return None
            raise

    config = fetch(_CONFIG)
    for file in _TOKENIZER_FILES:
        fetch(file)
    lacks_weights = weights and not fetch(_WEIGHTS)
    if lacks_weights and (index := fetch(_SHARDS)):
        lacks_weights = not all(map(fetch, _shards(index)))
    if outage and lacks_weights:
        raise outage
    assert config
    return config.parent


def _find_outage(name: str) -> Exception | None:
    """Why only the cached copy can be used. A download would retry for minutes before it said."""
    url, attempt = hub.hf_hub_url(name, _CONFIG), 1
    while True:
        try:
            hub.get_hf_file_metadata(url, timeout=hub.constants.HF_HUB_ETAG_TIMEOUT)
        except Exception as error:
            if _cached(name, _CONFIG):
                return error
            if attempt == _ATTEMPTS or _status(error) in _REFUSALS or hub.constants.HF_HUB_OFFLINE:
                raise
            time.sleep(attempt)
            attempt += 1
        else:
            return None


def _cached(name: str, file: str) -> Path | None:
    path = hub.try_to_load_from_cache(name, file)
    return Path(path) if isinstance(path, str) else None


def _status(error: BaseException | None) -> int | None:
    return error.response.status_code if isinstance(error, errors.HfHubHTTPError) else None


def _explain(error: Exception) -> str:
    if isinstance(error, errors.HFValidationError):
        return "There is no such folder."
    if _status(error) in _REFUSALS:
        return (
            "There is no such folder, and the hub offers no such model. "
            "A private or gated one needs HF_TOKEN."
        )
    if isinstance(error, errors.OfflineModeIsEnabled):
        return "It has not been downloaded, and HF_HUB_OFFLINE is set."
    if isinstance(error, OSError) and error.errno:  # such as a full disk
        return f"{error.strerror}: {error.filename or hub.constants.HF_HUB_CACHE}."
    cause = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) else error
    sign = f"HTTP {status}" if (status := _status(cause)) else type(cause).__name__
    return (
        f"The hub at {hub.constants.ENDPOINT} is down or slow ({sign}). "
        "Try again, set HF_ENDPOINT to a mirror, or name a folder."
    )


@contextmanager
def _without_retry_warnings() -> Iterator[None]:
    logger = logging.getLogger("huggingface_hub")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
