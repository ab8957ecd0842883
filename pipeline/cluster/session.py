"""The one way into Ray: a private Ray on this machine, or a running cluster."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from a3net.errors import InputError
from pipeline.cluster.private import environment, private_ray
from pipeline.cluster.quiet import QUIET_ENVIRONMENT, quiet_ray
from pipeline.storage import Location

PACKAGES = ("a3net", "pipeline", "jobs")


@contextmanager
def ray_session(workspace: Location | None, address: str | None = None) -> Iterator[None]:
    """Be connected to Ray for the block. Where Ray is connected already, this does nothing."""
    with environment(QUIET_ENVIRONMENT):
        import ray

        if ray.is_initialized():
            yield
        elif address or _is_ray_job():
            with quiet_ray(), _cluster(address or "auto"):
                from pipeline.cluster.nodes import show_refused_launches
                from pipeline.cluster.sharing import check_shared

                show_refused_launches()
                if workspace:
                    check_shared(workspace)
                yield
        else:
            with quiet_ray(), private_ray():
                yield


def package_folders() -> list[Path]:
    """The code that is running, local edits included."""
    return [Path(__file__).parents[2] / name for name in PACKAGES]


def _is_ray_job() -> bool:
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


@contextmanager
def _cluster(address: str) -> Iterator[None]:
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
        ray.init(
            address, logging_level=logging.ERROR, runtime_env=None if _is_ray_job() else runtime_env
        )
    except AuthenticationError as error:
        raise InputError(
            f"The cluster at '{address}' wants its token. Copy ~/.ray/auth_token from its head, "
            "or set RAY_AUTH_TOKEN."
        ) from error
    except ConnectionError as error:
        raise _no_cluster(address) from error
    try:
        yield
    finally:
        ray.shutdown()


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
