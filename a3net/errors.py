"""Errors that are the user's to fix, and the check that every stored format passes."""

import difflib
import importlib.util
from collections.abc import Iterable


class InputError(ValueError):
    """A mistake in a file, setting or argument. The message names the cause and the way out."""


def needs_full_install(what: str, package: str) -> InputError:
    return InputError(
        f"{what} needs the package {package}, which the slim install leaves out. In the project's "
        "folder, run: pip uninstall a3net-pipeline-slim && pip install ."
    )


def require_torch(what: str) -> None:
    """And Numba, for its kernels."""
    for package in "torch", "numba":
        if not importlib.util.find_spec(package):
            raise needs_full_install(what, package)


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the valid name nearest to `name`, or lists them all."""
    choices = list(valid)
    nearest = difflib.get_close_matches(name, choices, n=1, cutoff=0.5)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(choices)}."


def check_format(found: object, supported: int, where: object) -> None:
    """Refuse a stored file whose format version this release cannot read."""
    if not isinstance(found, int) or found < 1:
        raise InputError(f"{where} has no format version: it is damaged, or not a file of ours.")
    if found > supported:
        raise InputError(
            f"{where} has format version {found}, and this release reads up to {supported}. "
            "Upgrade a3net-pipeline to open it."
        )
