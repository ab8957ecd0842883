"""The one way into Ray: a private Ray on this machine, or a running cluster."""

import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import (
    AbstractContextManager,
    ExitStack,
    contextmanager,
    nullcontext,
    redirect_stdout,
)
from pathlib import Path
from unittest.mock import patch

from a3net.errors import InputError
from pipeline.cluster.private import environment, private_ray
from pipeline.cluster.ray_defaults import drivers_import_path, log_level, quiet_settings
from pipeline.storage import Location

PACKAGES = ("a3net", "pipeline", "jobs")


class _Connection:
    """A connection that we made, with the private Ray behind it if there is one."""

    kept: "_Connection | None" = None
    is_to_be_kept = False
    latest: "_Connection | None" = None

    def __init__(self, workspace: Location | None, address: str | None) -> None:
        import ray

        on_cluster = address or _is_ray_job()
        with ExitStack() as stack:
            with drivers_import_path(), _own_sigterm():
                stack.enter_context(_cluster(address or "auto") if on_cluster else private_ray())
            if on_cluster:
                from pipeline.cluster.nodes import show_refused_launches
                from pipeline.cluster.sharing import check_shared

                show_refused_launches()
                if workspace:
                    check_shared(workspace)
            self._stack = stack.pop_all()
        self._address, self._workspace = address, workspace
        self._node = ray._private.worker._global_node
        _Connection.latest = self

    @property
    def is_open(self) -> bool:
        """The caller may have shut it down, and started a Ray of their own."""
        import ray

        return ray.is_initialized() and ray._private.worker._global_node is self._node

    def serves(self, workspace: Location | None, address: str | None) -> bool:
        is_checked = not address or workspace in (None, self._workspace)
        return self.is_open and address == self._address and is_checked

    def close(self) -> None:
        with nullcontext() if self.is_open else patch("ray.shutdown"):
            self._stack.close()


@contextmanager
def ray_session(workspace: Location | None, address: str | None = None) -> Iterator[None]:
    """Be connected to Ray for the block, or join the session that is open.

    Ray prints on standard output, so within the block that goes to standard error.
    """
    with ExitStack() as stack:
        # Under `uv run`, Ray would upload the current folder and build an environment for it.
        stack.enter_context(environment(quiet_settings() | {"RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"}))
        stack.enter_context(redirect_stdout(sys.stderr))
        import ray

        if _Connection.kept and not _Connection.kept.serves(workspace, address):
            release_ray()
        if not ray.is_initialized():
            connection = _Connection(workspace, address)
            # Ray's processes end with the thread that started them.
            if _Connection.is_to_be_kept and threading.current_thread() is threading.main_thread():
                _Connection.kept = connection
            else:
                stack.callback(connection.close)
        elif not (_Connection.latest and _Connection.latest.is_open):
            _check_callers_ray(workspace, address)
        try:
            yield
        except BaseException:
            release_ray()  # it may be in any state
            raise


@contextmanager
def keeping_ray() -> Iterator[None]:
    """A Ray that a session in the block starts stays for later ones, until `release_ray`."""
    with patch.object(_Connection, "is_to_be_kept", True):
        yield


def release_ray() -> None:
    kept, _Connection.kept = _Connection.kept, None
    if kept:
        with redirect_stdout(sys.stderr):
            kept.close()


def _check_callers_ray(workspace: Location | None, address: str | None) -> None:
    """What we would have checked or arranged, had we connected."""
    import ray

    from pipeline.cluster.sharing import check_same_code, check_shared

    connected = ray.get_runtime_context().gcs_address
    if address and address != "auto" and not _is_same_place(address, connected):
        raise InputError(
            f"This process is connected to the Ray at {connected}, and the address '{address}' "
            "asks for another. Call ray.shutdown() first, or leave out the address."
        )
    check_same_code()
    if workspace:
        check_shared(workspace)


def _is_same_place(address: str, connected: str) -> bool:
    _check_reachable(address)
    (host, _, port), (own_host, _, own_port) = address.rpartition(":"), connected.rpartition(":")
    found = {entry[4][0] for entry in socket.getaddrinfo(host.strip("[]"), port)}
    return port == own_port and bool(found & {own_host.strip("[]"), "127.0.0.1", "::1"})


def package_folders() -> list[Path]:
    """The code that is running, local edits included."""
    return [Path(__file__).parents[2] / name for name in PACKAGES]


@contextmanager
def _own_sigterm() -> Iterator[None]:
    """Keep SIGTERM ours, to stop a command as Ctrl-C does.

    As it connects, Ray sets a handler in Python, and a native one that prints a stack trace and
    aborts the process after three seconds. Python does not know of that one, and overwrites it.
    """
    handler = signal.getsignal(signal.SIGTERM)
    with patch("ray._private.utils.set_sigterm_handler"):
        yield
    if handler is not None and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, handler)


def _is_ray_job() -> bool:
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


def _cluster(address: str) -> AbstractContextManager:
    import ray
    from ray.exceptions import AuthenticationError

    _check_reachable(address)
    # Workers run the driver's code and use its S3 server. A job has been given both already.
    runtime_env = {
        "py_modules": [str(folder) for folder in package_folders()],
        "excludes": ["__pycache__"],
        "env_vars": s3_settings(),
    }
    try:
        return ray.init(
            address, logging_level=log_level(), runtime_env=None if _is_ray_job() else runtime_env
        )
    except AuthenticationError as error:
        raise InputError(
            f"The cluster at '{address}' wants its token. Copy ~/.ray/auth_token from its head, "
            "or set RAY_AUTH_TOKEN."
        ) from error
    except ConnectionError as error:
        raise _no_cluster(address) from error


def s3_settings() -> dict[str, str]:
    """Where S3 is, for other machines. Credentials never travel: each node has its own."""
    names = ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_REGION", "AWS_DEFAULT_REGION")
    return {name: os.environ[name] for name in names if name in os.environ}


def _check_reachable(address: str) -> None:
    """Ray itself would retry a wrong address for many minutes."""
    if address == "auto":
        return
    host, _, port = address.rpartition(":")
    if "://" in address or not port.isdecimal():
        raise InputError(
            f"--address takes 'auto' or the head's HOST:PORT, not '{address}'. From a machine "
            "outside the cluster, use `a3net-pipeline submit -- COMMAND`."
        )
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except (OSError, OverflowError) as error:
        raise _no_cluster(address) from error


def _no_cluster(address: str) -> InputError:
    return InputError(
        f"No Ray cluster answers at '{address}'. Start one, or leave out --address "
        "(and A3NET_ADDRESS) to run on this machine."
    )
