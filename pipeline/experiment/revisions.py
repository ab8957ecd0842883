"""Which commit of a model on the hub a run started from. The name alone is in the run's id, and
may come to stand for other weights."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from a3net.config import ModelConfig
from a3net.errors import InputError
from a3net.models import hub, pretrained_files
from pipeline.console import say
from pipeline.experiment.runs import FORMAT, RunFolder

_RECORD = "revisions"
_INIT = "init"
_ORIGIN = "origin.json"  # among the files of a model to fine-tune


def origin_file(folder: Path | None) -> dict[str, bytes]:
    """What tells a run where the model that it fine-tunes came from, if from the hub."""
    origin = pretrained_files.origin(folder) if folder else None
    return {_ORIGIN: json.dumps({"format": FORMAT, **origin._asdict()}).encode()} if origin else {}


@contextmanager
def recording(run: RunFolder, config: ModelConfig, is_fine_tuned: bool) -> Iterator[None]:
    """Around the making of a run's first model. A run that resumes gets the commits it had."""
    stored = sources_of(run) if run.checkpoint.exists() else {}
    with hub.pinned({source["name"]: source["revision"] for source in stored.values()}):
        yield
        if run.checkpoint.exists():
            return
        sources = {}
        if (file := run.initial_model / _ORIGIN).exists():
            origin = file.read_json(FORMAT)
            sources[_INIT] = {key: origin[key] for key in pretrained_files.Origin._fields}
        for key in () if is_fine_tuned else config.ENCODERS:
            if hub.is_hub_name(name := getattr(config, key), needs_owner=False):
                folder = hub.fetch_encoder(name, f"model.{key}")
                files = pretrained_files.fingerprint(folder)
                sources[f"model.{key}"] = {"name": name, "revision": folder.name, "files": files}
    if sources:
        run.write(_RECORD, {"sources": sources})


def check_revisions(runs: Sequence[RunFolder], reuse: bool) -> None:
    """Refuse runs whose encoder now has other weights. With `reuse`, accept them for those.

    A model to fine-tune needs no check: its files are in the run's id.
    """
    latest_commit = cache(hub.latest_commit)

    @cache
    def present_files(name: str, setting: str) -> str:
        return pretrained_files.fingerprint(hub.fetch_encoder(name, setting))

    accepted = set()
    for run in runs:
        for setting, source in sources_of(run).items():
            name, revision = source["name"], source["revision"]
            if setting == _INIT or latest_commit(name) in (None, revision):
                continue
            record, files = run.read(_RECORD) or {}, present_files(name, setting)
            if files in (source["files"], *record.get("accepted", [])):
                continue
            if not reuse:
                raise InputError(
                    f"Run {run.id} started from revision {revision[:12]} of {name}, which now "
                    "has other weights or another tokenizer. Add --rerun to train afresh, or "
                    "--reuse to keep such runs beside new ones. That choice is remembered."
                )
            run.write(_RECORD, record | {"accepted": [*record.get("accepted", []), files]})
            accepted.add(name)
    for name in sorted(accepted):
        say(f"Reusing runs from another revision of {name}.")


def sources_of(run: RunFolder) -> dict[str, dict[str, str]]:
    return (run.read(_RECORD) or {}).get("sources", {})
