"""Keeps a forked child, as under gunicorn or `multiprocessing`, off its parent's threads.

A fork copies OpenMP's record of its threads, but not the threads. torch would wait for them for
ever, and Numba ends the process.
"""

import functools
import os
import sys
from contextlib import suppress

# Whether Numba started its threads in an ancestor of this process, and so cannot be used with any.
numba_threads_are_lost = False


@functools.cache
def guard() -> None:
    """From now on, a forked child computes on one thread, as a `DataLoader`'s workers do."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_enter_child)


def _enter_child() -> None:
    global numba_threads_are_lost
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    with suppress(KeyError, AttributeError, ValueError):  # not imported, or not started
        numba_threads_are_lost = bool(sys.modules["numba"].threading_layer())
