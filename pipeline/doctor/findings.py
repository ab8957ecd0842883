"""The outcome of one check on one node."""

from typing import NamedTuple


class Finding(NamedTuple):
    ok: bool
    message: str  # what was found; for a problem, its cause and remedy


def problem(error: BaseException, remedy: str) -> Finding:
    cause = " ".join(str(error).split()).rstrip(".")
    return Finding(False, f"{type(error).__name__}: {cause}. {remedy}")
