"""Where workers post their progress and their errors, for the driver to read."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import ray

# An error that comes back at the same step this often will not go away by itself.
_ATTEMPTS = 2
# Lost workers and nodes are not the run's fault, so they get many more.
RESTARTS = 25


@dataclass(frozen=True)
class Status:
    step: int = 0
    total: int = 0
    point: dict[str, Any] | None = None  # the latest on the curves
    done: bool = False


@dataclass(frozen=True)
class Failure:
    message: str
    is_users: bool  # a mistake in the settings or files, as against a fault in the code


class Board:
    def __init__(self) -> None:
        self._statuses: dict[str, Status] = {}
        self._failures: dict[str, Failure] = {}
        self._attempts: Counter[tuple[str, int, int]] = Counter()

    def post(self, run: str, status: Status) -> None:
        self._statuses[run] = status

    def fail(self, run: str, rank: int, failure: Failure) -> bool:
        """Note an error, and say whether the run is given up."""
        attempt = run, rank, self._statuses.get(run, Status()).step
        self._attempts[attempt] += 1
        if failure.is_users or self._attempts[attempt] >= _ATTEMPTS:
            self._failures.setdefault(run, failure)
        return run in self._failures

    def statuses(self) -> dict[str, Status]:
        return self._statuses

    def failures(self) -> dict[str, Failure]:
        return self._failures


def beside_the_driver() -> dict[str, float]:
    """The resource that keeps an actor on this node, which outlives spot workers."""
    return {f"node:{ray.util.get_node_ip_address()}": 0.001}


def start_board() -> Any:
    return ray.remote(Board).options(num_cpus=0, resources=beside_the_driver()).remote()
