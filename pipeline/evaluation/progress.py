"""Progress of slow scoring: a bar on a terminal, and lines in a log."""

import time
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import TypeVar

from rich.progress import track

from pipeline.console import messages, say

_SECONDS_BETWEEN_LINES = 10
T = TypeVar("T")


def with_progress(results: Iterable[T], total: int, what: str) -> Iterator[T]:
    """`results` do their work as they are drawn."""
    if messages.is_terminal:
        yield from track(results, what, total, console=messages, transient=True)
        return
    began = said = time.monotonic()
    for done, result in enumerate(results, 1):
        now = time.monotonic()
        if done in (1, total) or now - said >= _SECONDS_BETWEEN_LINES:
            left = timedelta(seconds=round((now - began) / done * (total - done)))
            say(f"{what}: {done} of {total}" + f"; about {left} left" * (1 < done < total))
            said = now
        yield result
