"""Keeps Ray's idle processes from interrupting the busy ones.

Each of them wakes about a hundred times a second. With no core to spare, that slows training by
about a tenth. As batch processes they wait for the end of a worker's turn on its core, and keep
their fair share. Long turns need Linux 6.12; older kernels ignore that part.
"""

import ctypes
import os
import platform
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}  # a system call that Python does not wrap
_TURN_NS = 100_000_000


@contextmanager
def batch_scheduling() -> Iterator[None]:
    """For the processes started in the block. A policy that the user has chosen is left alone."""
    is_known = sys.platform == "linux" and platform.machine() in _SCHED_SETATTR
    if not is_known or os.sched_getscheduler(0) != os.SCHED_OTHER:
        yield
        return
    _schedule(os.SCHED_BATCH, _TURN_NS)
    try:
        yield
    finally:
        _schedule(os.SCHED_OTHER, 0)


def _schedule(policy: int, turn_ns: int) -> None:
    """Set the calling thread's policy, which its children inherit. A refusal costs only speed."""
    niceness = os.getpriority(os.PRIO_PROCESS, 0)
    sched_attr = struct.pack("IIQiIQQQ", 48, policy, 0, niceness, 0, turn_ns, 0, 0)
    ctypes.CDLL(None).syscall(_SCHED_SETATTR[platform.machine()], 0, sched_attr, 0)
