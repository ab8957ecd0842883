"""A Ray for one command: on loopback, with its own token and folder, and gone afterwards."""

import os
import re
import secrets
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from unittest.mock import patch

import psutil

from a3net.errors import InputError
from pipeline.cluster import janitor
from pipeline.cluster.ray_defaults import batch_scheduling, log_level
from pipeline.console import say
from pipeline.system_errors import check_temporary_space

_FOLDER_VARIABLE = "A3NET_PRIVATE_RAY"
_LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"
_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Means "loopback only", on Linux too.
    "RAY_ADDRESS": None,
    "RAY_API_SERVER_ADDRESS": None,
    "GLOO_SOCKET_IFNAME": _LOOPBACK,
    "NCCL_SOCKET_IFNAME": _LOOPBACK,
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
    "RAY_TRAIN_ENABLE_STATE_ACTOR_RECONCILIATION": "0",
}
_SYSTEM_CONFIG = {
    # Start workers when there is work, not one for every core.
    "enable_worker_prestart": False,
    "prestart_worker_first_driver": False,
    # Only the dashboard reads these.
    "enable_metrics_collection": False,
    "task_events_report_interval_ms": 0,
    "event_stats": False,
    # Ray would run the training at a lower priority than everything else on the machine.
    "worker_niceness": 0,
}
# Ray adds about 65 characters, and a socket's path may have 103.
_LONGEST_TEMPORARY_ROOT = 22
_TRIES = 3
_TIMED_OUT = re.compile("timed out|deadline exceeded|failed to (connect to|start) GCS", re.I)


def private_folder() -> str | None:
    """The private Ray's temporary folder, in its driver and workers. None on a cluster."""
    return os.environ.get(_FOLDER_VARIABLE)


@contextmanager
def private_ray() -> Iterator[None]:
    """Ray gives its own services 30 seconds to start, which a busy machine can exceed."""
    with ExitStack() as stack:
        for tries_left in reversed(range(_TRIES)):
            try:
                stack.enter_context(_started())
                break
            except Exception as error:  # Ray raises a bare one, among others
                if not isinstance(error, TimeoutError) and not _TIMED_OUT.search(str(error)):
                    raise
                if not tries_left:
                    raise InputError(
                        f"Ray did not start in {_TRIES} tries: the machine is too busy, or short "
                        "of memory. Nothing is lost. Run the same command again when it is quieter."
                    ) from error
                say("Ray took too long to start. Trying again.")
        yield


@contextmanager
def _started() -> Iterator[None]:
    import ray
    from ray._private.ray_constants import DASHBOARD_ADDRESS, KV_NAMESPACE_DASHBOARD
    from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]
    from ray.experimental.internal_kv import _internal_kv_put

    with ExitStack() as stack:
        folder, watch = stack.enter_context(_janitor())
        check_temporary_space(folder)
        # Given a token, Ray writes none into the user's home.
        own = {_FOLDER_VARIABLE: folder, "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        stack.enter_context(environment(_ENVIRONMENT | own))
        AuthenticationTokenLoader.instance().reset_cache()
        stack.callback(AuthenticationTokenLoader.instance().reset_cache)
        stack.enter_context(patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))

        services: list[psutil.Process] = []
        stack.callback(lambda: ray.shutdown())
        # Ray's shutdown returns while its workers still run.
        stack.callback(_report_descendants, services, watch)
        others = psutil.Process().children()
        try:
            with _essential_services_only(), batch_scheduling():
                ray.init(
                    "local",
                    num_cpus=_cores(),
                    include_dashboard=False,
                    logging_level=log_level(),
                    runtime_env=_quoted_python(),
                    _temp_dir=folder,
                    _system_config=dict(_SYSTEM_CONFIG),
                )
        finally:
            services += [child for child in psutil.Process().children() if child not in others]
        _report_descendants(services, watch)
        # Without this, Ray Train looks for the dashboard for ten seconds at the end of each run.
        _internal_kv_put(DASHBOARD_ADDRESS, b"", namespace=KV_NAMESPACE_DASHBOARD)
        yield


@contextmanager
def environment(values: Mapping[str, str | None]) -> Iterator[None]:
    """Set variables for the block; None unsets one."""
    before = {name: os.environ.pop(name, None) for name in values}
    os.environ.update({name: value for name, value in values.items() if value is not None})
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update({name: value for name, value in before.items() if value is not None})


@contextmanager
def _essential_services_only() -> Iterator[None]:
    """Ray has no options for these. If a release renames one, starting fails rather than leaks."""
    with (
        # Even with the dashboard and usage statistics off, this process asks the metadata
        # addresses of three clouds which one it is on.
        patch("ray._private.node.Node.start_api_server"),
        # The autoscaler has nothing to scale.
        patch("ray._private.node.Node.start_monitor"),
        # As in a minimal installation, the node's agent then serves no HTTP and no metrics.
        patch("ray._private.utils.get_dashboard_dependency_error", return_value=ImportError()),
    ):
        yield


def _quoted_python() -> dict[str, str] | None:
    """Ray gives Python's path to a shell unquoted, and waits for ever if that starts no worker."""
    quoted = shlex.quote(sys.executable)
    return None if quoted == sys.executable else {"py_executable": quoted}


def _cores() -> int:
    """Ray heeds a container's limit, but not `taskset` or a batch scheduler's."""
    from ray._private.utils import get_num_cpus

    limit = max(1, int(get_num_cpus()))
    return min(limit, len(os.sched_getaffinity(0))) if sys.platform == "linux" else limit


def _report_descendants(services: list[psutil.Process], watch: Callable[[int], None]) -> None:
    for service in services:
        with suppress(psutil.NoSuchProcess):
            for process in [service, *service.children(recursive=True)]:
                watch(process.pid)


@contextmanager
def _janitor() -> Iterator[tuple[str, Callable[[int], None]]]:
    """A temporary folder, and a way to name processes that must not outlive the block."""
    short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_TEMPORARY_ROOT
    folder = tempfile.mkdtemp(prefix="a3net-", dir=None if short else "/tmp")
    with subprocess.Popen(
        [sys.executable, "-P", janitor.__file__, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        text=True,
        start_new_session=True,  # Out of Ctrl-C's reach.
    ) as process:
        try:
            yield folder, lambda pid: print(pid, file=process.stdin, flush=True)
        finally:
            process.communicate()
