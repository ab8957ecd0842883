"""How Numba compiles the loops, and how they get their threads."""

import functools
import sys
import threading
import types
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import torch

from a3net.nn import forks

Loop = Callable[..., Any]

_asked = threading.local()  # Numba keeps a count for each calling thread, and is slow to set it
_one_at_a_time = threading.Lock()


def serial(function: Loop) -> Loop:
    return _compiled(function, "", parallel=False)


def parallel(function: Loop) -> Loop:
    """A loop over `prange`, on as many threads as torch has. Any thread or child may call it."""
    threaded = _compiled(function, "", parallel=True)
    unthreaded = _compiled(function, "_serial", parallel=False)  # compiled only if it is called

    @functools.wraps(function)
    def call(*arguments: object) -> Any:
        if forks.numba_threads_are_lost:
            return unthreaded(*arguments)
        if getattr(_asked, "threads", None) != torch.get_num_threads():
            _ask_for_threads()
        if _asked.layer != "workqueue":
            return threaded(*arguments)
        with _one_at_a_time:  # this layer aborts the process if two threads enter it
            return threaded(*arguments)

    return call


def thread_count() -> int:
    return min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


def _ask_for_threads() -> None:
    threads = torch.get_num_threads()
    numba.set_num_threads(thread_count())
    torch.set_num_threads(threads)  # Numba's first start resets OpenMP's count
    _asked.threads, _asked.layer = threads, numba.threading_layer()


def _compiled(function: Any, suffix: str, parallel: bool) -> Loop:
    # Numba names a cached function after this. By itself it sees edits to that one file only, and
    # takes the two compilations of a parallel loop for one.
    named = types.FunctionType(function.__code__, function.__globals__, None, function.__defaults__)
    named.__qualname__ = f"{function.__qualname__}{suffix}_{_version()}"
    jit = functools.partial(numba.njit, nogil=True, error_model="numpy", parallel=parallel)
    try:
        return jit(cache=True)(named)
    except RuntimeError:  # neither the package, NUMBA_CACHE_DIR nor the home folder can be written
        return jit(named)


@functools.cache
def _version() -> str:
    here = Path(__file__).parent
    sources = sorted([*here.glob("*.py"), here.parents[1] / "hashing.py"])
    return f"{zlib.crc32(b''.join(path.read_bytes() for path in sources)):x}"


forks.guard()
# On macOS, Numba's OpenMP layer would load a second libomp beside torch's, which can crash.
if sys.platform == "darwin" and numba.config.THREADING_LAYER == "default":  # type: ignore[attr-defined]
    numba.config.THREADING_LAYER = "workqueue"  # type: ignore[attr-defined]
