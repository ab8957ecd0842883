"""`--reuse`: runs that a different version of the training code made are used only on request."""

import json
from collections.abc import Sequence

from a3net.errors import InputError
from pipeline.console import say
from pipeline.experiment.revisions import check_revisions
from pipeline.experiment.runs import RunFolder, all_runs, code_fingerprint
from pipeline.storage import Location

# The fingerprints of releases up to 0.2.0. Accepting one run of a release accepts all of its runs.
_RELEASES = {"d3d824dd4505", "106a18f84e2f", "082c854db562"}
_MOST_NAMED = 5


def check_code(workspace: Location, runs: Sequence[RunFolder], reuse: bool) -> None:
    """Refuse to use or resume runs of other code, or of an encoder that has changed on the hub.
    With `reuse`, accept them from now on."""
    stale = [run for run in runs if _is_stale(run)]
    if stale and not reuse:
        raise InputError(_refusal(stale))
    check_revisions([run for run in runs if trained_by(run)], reuse)
    if releases := _RELEASES & set(map(trained_by, stale)):
        others = (run for run in all_runs(workspace) if run not in stale)
        stale += [run for run in others if trained_by(run) in releases and _is_stale(run)]
    for run in stale:
        # A run that resumes is a mixture, and no longer the work of the code that began it.
        accepted = _accepted_by(run) if run.done else []
        run.write("reuse", {"codes": [*accepted, code_fingerprint()]})
    if stale:
        say(f"Reusing {_count(stale)} from a different version of the training code.")


def is_reused(run: RunFolder) -> bool:
    """Whether `--reuse` has accepted this run, which other code trained in whole or in part."""
    return run.read("reuse") is not None


def _is_stale(run: RunFolder) -> bool:
    accepted = _accepted_by(run)
    return bool(accepted) and code_fingerprint() not in accepted


def _accepted_by(run: RunFolder) -> list[str]:
    """The versions of the code that may use the run. Empty if it holds no training yet."""
    if choice := run.read("reuse"):
        return choice["codes"]
    return list(filter(None, [trained_by(run)]))


def trained_by(run: RunFolder) -> str | None:
    """The fingerprint of the code that began the run. None if no training is stored."""
    if ending := run.read("result") or run.read("stopped"):
        return ending.get("code") or _code_in(run.checkpoint) or "unknown"
    return _code_in(run.checkpoint)


def _code_in(checkpoint: Location) -> str | None:
    """Read by hand, as the driver does not load torch. The trainer reports any damage."""
    try:
        content = checkpoint.read_bytes()
        data = 8 + int.from_bytes(content[:8], "little")
        start, end = json.loads(content[8:data])["progress"]["data_offsets"]
        return json.loads(content[data + start : data + end])["code"]
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None


def _refusal(runs: Sequence[RunFolder]) -> str:
    ids = [run.id for run in runs[:_MOST_NAMED]] + ["…"] * (len(runs) > _MOST_NAMED)
    return (
        f"This command would use {_count(runs)} from a different version of the training code "
        f"({', '.join(ids)}). Add --rerun to train afresh, or --reuse if the change does not "
        "affect the results. That choice is remembered."
    )


def _count(runs: Sequence[RunFolder]) -> str:
    return "1 run" if len(runs) == 1 else f"{len(runs)} runs"
