"""Keeps a user's own modules in the current folder from shadowing ours in Ray's workers."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch


@contextmanager
def drivers_import_path() -> Iterator[None]:
    """Workers of a Ray started in the block import from no folder that the driver does not.

    Ray puts the current folder first on their path, and has no option against it.
    """
    from ray.job_config import JobConfig

    serialize = JobConfig._serialize

    def without_other_folders(job: Any) -> Any:
        own = set(map(os.path.realpath, sys.path))
        job._py_driver_sys_path = [p for p in job._py_driver_sys_path if os.path.realpath(p) in own]
        return serialize(job)

    with patch.object(JobConfig, "_serialize", without_other_folders):
        yield
