"""Keeps Ray off standard output, and passes on only what our own code prints in its workers."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from pipeline.console import say

QUIET_ENVIRONMENT = {
    # Under `uv run`, Ray would upload the current folder and build an environment for it.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
    "RAY_TRAIN_ENABLE_PRINT_PATCH": "0",  # Or a worker's lines arrive twice.
    "RAY_DISABLE_DOCKER_CPU_WARNING": "1",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
}
_RAY_PROCESSES = {"raylet", "gcs_server", "runtime_env"}
_RAY_ACTORS = re.compile(
    "TrainController|TrainStateActor|PlacementGroupCleaner|SynchronizationActor|PreemptionWatcher"
    "|DatasetManager|_StatsActor|AutoscalingCoordinator|AutoscalingRequester"
)
_RAY_LINES = re.compile(r"\[Gloo\] |Setting up process group|Reporting training result")


@contextmanager
def quiet_ray() -> Iterator[None]:
    """With A3NET_RAY_LOGS=1, everything that Ray says is shown, on standard error."""
    with (
        patch("ray._private.worker.print_to_stdstream", _relay),
        # The handler of Ray's libraries. Their failures still arrive, as exceptions.
        patch("ray._private.log.PlainRayHandler.filter", lambda self, record: _show_everything()),
    ):
        yield


def _show_everything() -> bool:
    return os.environ.get("A3NET_RAY_LOGS") == "1"


def _relay(batch: dict[str, Any], ignore_prefix: bool = False) -> None:
    for line in _worth_showing(batch):
        say(line)


def _worth_showing(batch: dict[str, Any]) -> list[str]:
    from ray._private.worker import filter_autoscaler_events

    source, lines = batch["pid"], batch["lines"]
    if source == "autoscaler":
        # Someone who waits for nodes needs to see them added, or refused for want of quota.
        events = filter_autoscaler_events(lines)
        return [f"Autoscaler: {event}" for event in events if not event.startswith("Tip:")]
    if _show_everything():
        return lines
    if source in _RAY_PROCESSES:
        return ["The cluster has lost a node." for line in lines if "has been marked dead" in line]
    if _RAY_ACTORS.search(batch.get("actor_name") or ""):
        return []
    return [line for line in lines if not _RAY_LINES.match(line)]
