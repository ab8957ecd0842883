"""Keeps a call from changing its caller's process: the environment and the signal handlers.

Ray and MLflow are configured through the environment, and read it for as long as they run. So what
a call has set there is taken out as it ends, and put back for the next one.
"""

import atexit
import os
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from pipeline.cluster.session import keeping_ray, release_ray
from pipeline.experiment.identity import pinned_contents

# By variable: the caller's value, and ours.
_changes: dict[str, tuple[str | None, str | None]] = {}
_in_a_call = threading.Lock()


@contextmanager
def call() -> Iterator[None]:
    """Around every public method. Calls share the Ray that the first of them starts."""
    if not _in_a_call.acquire(blocking=False):  # within another call
        yield
        return
    try:
        with _own_environment(), _restoring_signal_handlers(), keeping_ray(), pinned_contents():
            yield
    finally:
        _in_a_call.release()
        atexit.unregister(close)
        atexit.register(close)  # last, so that it runs before Ray's own


def close() -> None:
    with _own_environment(), _restoring_signal_handlers():
        release_ray()


@contextmanager
def _own_environment() -> Iterator[None]:
    theirs = dict(os.environ)
    _set({name: ours for name, (was, ours) in _changes.items() if theirs.get(name) == was})
    try:
        yield
    finally:
        _changes.clear()
        for name, _ in os.environ.items() ^ theirs.items():
            _changes[name] = theirs.get(name), os.environ.get(name)
        _set({name: was for name, (was, _) in _changes.items()})


def _set(values: Mapping[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


@contextmanager
def _restoring_signal_handlers() -> Iterator[None]:
    is_main = threading.current_thread() is threading.main_thread()
    handlers = {number: signal.getsignal(number) for number in signal.valid_signals() if is_main}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            if handler is not None and signal.getsignal(number) is not handler:
                signal.signal(number, handler)
