"""Commands that run on a cluster's head through Ray's Jobs API, and outlive this machine."""

import asyncio
import glob
import logging
import os
import secrets
import shlex
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import aiohttp
import requests
from ray.exceptions import AuthenticationError
from ray.job_submission import JobDetails, JobStatus, JobSubmissionClient

from a3net.errors import InputError, suggest
from pipeline.cluster.private import environment
from pipeline.cluster.session import package_folders, s3_settings
from pipeline.console import warn

# What the Jobs API accepts in one request.
LARGEST_UPLOAD = 100 * 2**20
_FORWARDED = ("A3NET_", "MLFLOW_TRACKING_URI")
_JOB_ENVIRONMENT = {
    "A3NET_ADDRESS": "auto",
    "PYTHONUNBUFFERED": "1",
    # `ray job stop` then acts like Ctrl-C.
    "RAY_JOB_STOP_SIGNAL": "SIGINT",
    "RAY_JOB_STOP_WAIT_TIME_S": "60",
}


class Jobs:
    """The jobs of the cluster whose dashboard is at `address`."""

    def __init__(self, address: str) -> None:
        if not address.startswith(("http://", "https://")):
            raise InputError(
                f"--address takes the dashboard's URL here, such as http://127.0.0.1:8265, "
                f"not '{address}'."
            )
        self.address = address
        logging.getLogger("ray").setLevel(logging.WARNING)
        logging.getLogger("ray.dashboard.modules.dashboard_sdk").setLevel(logging.WARNING)
        overrides = dict.fromkeys(("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"))
        with self._explained(), environment(overrides):
            self._client = JobSubmissionClient(address)

    def submit(self, arguments: Sequence[str], inputs: Mapping[str, Path]) -> str:
        """Start `a3net-pipeline ARGUMENTS` on this machine's code, and return the job's name.

        `inputs` maps paths in the job's folder to the files or folders here that they copy.
        """
        forwarded = {name: os.environ[name] for name in os.environ if name.startswith(_FORWARDED)}
        code = {folder.name: folder for folder in package_folders()}
        with tempfile.TemporaryDirectory() as folder:
            archive = _pack(Path(folder, "job.zip"), code | dict(inputs))
            with self._explained():
                return self._client.submit_job(
                    submission_id=f"{arguments[0]}-{secrets.token_hex(3)}",
                    entrypoint=shlex.join(["python", "-m", "jobs", *arguments]),
                    runtime_env={
                        "working_dir": str(archive),
                        "env_vars": forwarded | s3_settings() | _JOB_ENVIRONMENT,
                    },
                )

    def find(self, job: str | None) -> str:
        """`job` if the cluster knows it; with None, the latest."""
        with self._explained():
            jobs = sorted(self._client.list_jobs(), key=lambda each: each.start_time or 0)
        names = [each.submission_id for each in jobs if each.submission_id]
        if not names:
            raise InputError(f"No job has been submitted to the cluster at {self.address}.")
        if job and job not in names:
            raise InputError(f"The cluster has no job '{job}'. {suggest(job, names)}")
        return job or names[-1]

    def log(self, job: str) -> str:
        with self._explained():
            return self._client.get_job_logs(job)

    def follow(self, job: str, write: Callable[[str], object]) -> int:
        """Pass on the job's log from its first line to its end, and return its exit status."""

        async def tail() -> int:
            written = 0
            async for text in self._client.tail_job_logs(job):
                write(text)
                written += len(text)
            return written

        with self._explained(f" The job goes on: `a3net-pipeline logs {job}` follows it again."):
            written = asyncio.run(tail())
            while not (details := self._client.get_job_info(job)).status.is_terminal():
                time.sleep(1)
            # The stream can close before a job's last lines.
            write(self._client.get_job_logs(job)[written:])
        return _exit_status(details)

    @contextmanager
    def _explained(self, more: str = "") -> Iterator[None]:
        try:
            yield
        except AuthenticationError as error:
            raise InputError(
                f"The cluster at {self.address} wants its token. `ray up` leaves it in "
                "~/.ray/auth_token on the machine that ran it; elsewhere, set RAY_AUTH_TOKEN."
            ) from error
        except (ConnectionError, requests.RequestException, aiohttp.ClientError) as error:
            raise InputError(
                f"No Ray cluster answers at {self.address}. Open a tunnel with "
                f"`ray dashboard cluster.yaml`, or give --address.{more}"
            ) from error
        except RuntimeError as error:
            raise InputError(f"The Jobs API at {self.address} failed: {error}{more}") from error


def _exit_status(job: JobDetails) -> int:
    if job.status == JobStatus.SUCCEEDED:
        return 0
    if job.driver_exit_code and job.driver_exit_code > 0:
        return job.driver_exit_code
    cause = (job.message or "").partition("\n")[0]
    warn(f"Job {job.submission_id} {job.status.value.lower()}. {cause}")
    return 1


def _pack(archive: Path, contents: Mapping[str, Path]) -> Path:
    """Our own archive, because Ray's would leave out whatever a .gitignore names, such as data."""
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as packed:
        for name, source in contents.items():
            for path in _files(source):
                try:
                    packed.write(path, name / path.relative_to(source))
                except OSError as error:
                    raise InputError(f"Cannot send {path}: {error.strerror}.") from error
                if archive.stat().st_size > LARGEST_UPLOAD:
                    raise InputError(
                        f"{source} is too large to travel with a job ({LARGEST_UPLOAD >> 20} MB in "
                        "all, compressed). Run `preprocess` here with the cluster's s3:// "
                        "workspace, and then submit `tune` or `train`."
                    )
    return archive


def _files(source: Path) -> list[Path]:
    inside = [source / name for name in sorted(glob.glob("**", root_dir=source, recursive=True))]
    return [p for p in (source, *inside) if not p.is_dir() and p.parent.name != "__pycache__"]
