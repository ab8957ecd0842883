"""What we change in Ray's defaults: its scheduling, its logging and its workers' import path."""

import ctypes
import logging
import os
import platform
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}  # a system call that Python does not wrap
_TURN_NS = 100_000_000


@contextmanager
def batch_scheduling() -> Iterator[None]:
    """Keep Ray's idle processes from interrupting the busy ones, if started in the block.

    Each wakes about a hundred times a second. With no core to spare, that slows training by about a
    tenth. As batch processes they wait for the end of a worker's turn on its core, and keep their
    fair share. Long turns need Linux 6.12. A policy that the user has chosen is left alone.
    """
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


def log_level() -> int:
    """Ray's failures still arrive, as exceptions. A3NET_RAY_LOGS=1 shows all that it logs."""
    return logging.INFO if os.environ.get("A3NET_RAY_LOGS") == "1" else logging.CRITICAL


def quiet_settings() -> dict[str, str]:
    """Ray reads most of these when it is imported."""
    always = {"RAY_DATA_DISABLE_PROGRESS_BARS": "1", "RAY_AIR_NEW_OUTPUT": "0"}
    quiet = {
        "RAY_DISABLE_WORKER_LOG_PREFIX": "1",
        "RAY_DEDUP_LOGS_SKIP_REGEX": r"^(\[Gloo\] |Reporting training result|A worker died)",
        "RAY_SCHEDULER_EVENTS": "0",  # They repeat, and count nodes that the cloud has refused.
        "RAY_DATA_LOGGING_CONFIG": str(Path(__file__).with_name("ray_data_logging.yaml")),
        "RAY_TRAIN_ENABLE_PRINT_PATCH": "0",  # Or a worker's lines arrive twice.
        "RAY_DISABLE_DOCKER_CPU_WARNING": "1",
    }
    return always if log_level() == logging.INFO else always | quiet


@contextmanager
def drivers_import_path() -> Iterator[None]:
    """Workers of a Ray started in the block import from no folder that the driver does not.

    Ray puts the current folder first on their path, and has no option against it. A user's own
    modules there would shadow ours.
    """
    from ray.job_config import JobConfig

    serialize = JobConfig._serialize

    def without_other_folders(job: Any) -> Any:
        own = set(map(os.path.realpath, sys.path))
        job._py_driver_sys_path = [p for p in job._py_driver_sys_path if os.path.realpath(p) in own]
        return serialize(job)

    with patch.object(JobConfig, "_serialize", without_other_folders):
        yield
