"""The folder that a model's name stands for: a local one, or a copy from the Hugging Face hub.

Only this module reaches the hub. Given a name instead of a folder, `transformers` may send it and
the user's token to a service that converts weights. Nothing here imports torch, and
`huggingface_hub`, which is slow to import, waits until a name needs it.
"""

import difflib
import importlib.util
import logging
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from a3net.config import DESCRIPTION, WEIGHTS
from a3net.errors import InputError
from a3net.models.pretrained_files import (
    CONFIG,
    SHARDS,
    TOKENIZER_FILES,
    check_answer_head,
    check_weights,
    is_whole,
    weight_files,
)

SCHEME = "hf://"
_NAME = re.compile(
    rf"(?P<scheme>{SCHEME})?(?P<repository>(?:(?P<owner>\w[\w.-]*)/)?\w[\w.-]*)(?:@(?P<revision>.+))?",
    re.ASCII,
)
_HUB = "https://huggingface.co"
_ATTEMPTS = 3
_REFUSALS = 401, 403, 404
_pinned: ContextVar[dict[str, str] | None] = ContextVar("pinned", default=None)


def is_hub_name(name: str | os.PathLike[str], *, needs_owner: bool = True) -> bool:
    """Whether `name` is `owner/model`, with `@revision` or not, and cannot be meant as a path.
    `hf://` before it settles that."""
    if not isinstance(name, str) or not (parts := _NAME.fullmatch(name)):
        return False
    if parts["scheme"]:
        return True
    if not (owner := parts["owner"]):
        return not needs_owner and not os.path.lexists(name)
    if os.path.lexists(owner):
        return False
    holders = [path.parent.name for path in Path().glob(f"*/{Path(parts['repository']).name}")]
    return not difflib.get_close_matches(owner, holders, cutoff=0.75)  # modles/reader


def model_folder(name: str | os.PathLike[str]) -> Path:
    """The folder of a model that answers questions: ours, or one that `transformers` saved."""
    if is_hub_name(name):
        return _fetch(str(name), f"Cannot load '{name}'.", check_answer_head)
    if not (folder := Path(name).expanduser()).exists():
        raise InputError(f"{name} is not a model folder: there is no such path. {hub_hint(name)}")
    return folder


def hub_hint(name: object) -> str:
    """For the error about a name that was not sent to the hub."""
    parts = _NAME.fullmatch(str(name))
    if parts and parts["owner"]:
        return f"If it is a name on the Hugging Face hub, write {SCHEME}{name}."
    return "A name on the Hugging Face hub has the form owner/model."


def fetch_encoder(name: str, setting: str) -> Path:
    """The folder with an encoder's config, tokenizer and safetensors. Errors name the `setting`
    that asked for it."""
    folder, failure = Path(name).expanduser(), f"Cannot load {setting}='{name}'."
    if is_hub_name(name, needs_owner=False):
        return _fetch(name, failure)
    if not folder.is_dir():
        raise InputError(f"{failure} There is no such folder. {hub_hint(name)}")
    check_weights(folder, failure)
    return folder


@contextmanager
def pinned(commits: Mapping[str, str] | None = None) -> Iterator[None]:
    """Within it, a name stands for one commit: that in `commits`, or the first that is fetched."""
    outer = _pinned.get()
    token = _pinned.set(dict(commits or {}) if outer is None else outer)
    try:
        yield
    finally:
        _pinned.reset(token)


def latest_commit(name: str) -> str | None:
    """What `name` would stand for now, with nothing downloaded. None if that cannot be told."""
    repository, revision = _parse(name)
    try:
        with _hub_settings():
            return _find_commit(repository, revision, 1)
    except Exception:  # the hub's HTTP client has errors of its own
        return cached.name if (cached := _cached(repository, revision)) else None


def _parse(name: str) -> tuple[str, str]:
    parts = _NAME.fullmatch(name)
    assert parts
    return parts["repository"], parts["revision"] or "main"


def _fetch(name: str, failure: str, check: Callable[[Path], None] = lambda folder: None) -> Path:
    """`check` sees a folder that has its config, before any weights are downloaded."""
    if not importlib.util.find_spec("huggingface_hub"):
        raise InputError(
            f"{failure} The slim install cannot download. For an A3Net model, run "
            "`pip install huggingface-hub`. A transformer needs the full install: "
            "`pip uninstall a3net-pipeline-slim && pip install .`"
        )
    (repository, revision), commits = _parse(name), _pinned.get()
    if commits is None:
        return _fetch_revision(repository, revision, failure, check)
    if not (name in commits and (folder := _cached(repository, commits[name]))):
        folder = _fetch_revision(repository, commits.get(name, revision), failure, check)
    commits[name] = folder.name
    return folder


def _fetch_revision(
    repository: str, revision: str, failure: str, check: Callable[[Path], None]
) -> Path:
    """The hub's copy or, if the hub fails, the latest whole one in the cache."""
    cached = None
    try:
        with _hub_settings():
            cached = _cached(repository, revision)
            # With a copy at hand, an outage is not worth waiting for.
            commit = _find_commit(repository, revision, 1 if cached else _ATTEMPTS)
            folder = _download(repository, commit, check)
    except InputError:
        raise
    except Exception as error:  # the hub's HTTP client has errors of its own
        if cached:
            return cached
        raise InputError(f"{failure} {_explain(error)}") from error
    check_weights(folder, failure)
    if revision != commit:  # only now, so that the name never stands for half a model
        with suppress(OSError):  # a cache may be read-only
            ref = _cache_of(repository) / "refs" / revision
            ref.parent.mkdir(parents=True, exist_ok=True)
            if not ref.exists() or ref.read_text() != commit:
                ref.write_text(commit)
    return folder


def _find_commit(repository: str, revision: str, attempts: int) -> str:
    """It also finds an outage, at which a download would retry for minutes."""
    import huggingface_hub as hub

    files, attempt = [CONFIG, DESCRIPTION], 1
    while True:
        url = hub.hf_hub_url(repository, files[0], revision=revision)
        try:
            metadata = hub.get_hf_file_metadata(url, timeout=hub.constants.HF_HUB_ETAG_TIMEOUT)
        except Exception as error:
            if _status(error) == 404 and files[1:]:
                del files[0]
            elif attempt == attempts or _status(error) in _REFUSALS or hub.constants.HF_HUB_OFFLINE:
                raise
            else:
                time.sleep(attempt)
                attempt += 1
        else:
            if not re.fullmatch("[0-9a-f]{40}", metadata.commit_hash or ""):
                raise hub.errors.FileMetadataError("The answer names no commit.")
            return str(metadata.commit_hash)


def _download(repository: str, commit: str, check: Callable[[Path], None]) -> Path:
    """The weights come last, so a folder that has them is whole."""
    import huggingface_hub as hub

    def fetch(file: str) -> bool:
        if known := hub.try_to_load_from_cache(repository, file, revision=commit):
            return isinstance(known, str)  # or else it is known not to exist
        try:
            hub.hf_hub_download(repository, file, revision=commit)
        except hub.errors.EntryNotFoundError as error:
            if 404 in (_status(error), _status(error.__cause__)):  # a mirror's 404 is the cause
                return False
            raise
        return True

    folder = _cache_of(repository) / "snapshots" / commit
    if not fetch(DESCRIPTION) and fetch(CONFIG):
        check(folder)
        for file in TOKENIZER_FILES:
            fetch(file)
    if not fetch(WEIGHTS) and fetch(SHARDS):
        for shard in weight_files(folder):
            fetch(shard.name)
    return folder


def _cached(repository: str, revision: str) -> Path | None:
    """Any program that fetches one file moves the cache's `main`, perhaps to a commit of which
    the rest is missing. The newest whole copy that is not another branch's then stands in."""
    cache = _cache_of(repository)
    refs = {
        ref.relative_to(cache / "refs").as_posix(): ref.read_text().strip()
        for ref in (cache / "refs").rglob("*")
        if ref.is_file()
    }
    copies = [cache / "snapshots" / refs.get(revision, revision)]
    if revision == "main" and "main" in refs:
        others = (copy for copy in cache.glob("snapshots/*") if copy.name not in refs.values())
        copies += sorted(others, key=os.path.getmtime, reverse=True)
    return next(filter(is_whole, copies), None)


def _cache_of(repository: str) -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE).absolute() / f"models--{repository.replace('/', '--')}"


def _status(error: BaseException | None) -> int | None:
    from huggingface_hub.errors import HfHubHTTPError

    return error.response.status_code if isinstance(error, HfHubHTTPError) else None


def _explain(error: Exception) -> str:
    from huggingface_hub import constants, errors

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
        return f"{error.strerror}: {error.filename or constants.HF_HUB_CACHE}."
    cause = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) else error
    sign = f"HTTP {status}" if (status := _status(cause)) else type(cause).__name__
    return (
        f"The hub at {constants.ENDPOINT} is down or slow ({sign}). "
        "Try again, set HF_ENDPOINT to a mirror, or name a folder."
    )


@contextmanager
def _hub_settings() -> Iterator[None]:
    """No warnings about retries, and no telemetry. A mirror gets no Xet: with it, the weights
    would come from a server that HF_ENDPOINT does not cover."""
    from huggingface_hub import constants

    logger = logging.getLogger("huggingface_hub")
    level, xet = logger.level, constants.HF_HUB_DISABLE_XET
    telemetry = constants.HF_HUB_DISABLE_TELEMETRY
    logger.setLevel(logging.ERROR)
    constants.HF_HUB_DISABLE_XET = xet or constants.ENDPOINT != _HUB
    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        yield
    finally:
        logger.setLevel(level)
        constants.HF_HUB_DISABLE_XET, constants.HF_HUB_DISABLE_TELEMETRY = xet, telemetry
