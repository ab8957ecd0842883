"""How to launch runs, and how one can fail."""

from dataclasses import dataclass

from a3net.errors import InputError
from a3net.nn.devices import check_device


@dataclass(frozen=True)
class Launch:
    """How to run. None of it changes what a training gives."""

    workers: int = 1
    device: str = "auto"
    trials_per_gpu: int = 1
    address: str | None = None
    tracking_uri: str | None = None
    rerun: bool = False
    reuse: bool = False  # accept runs that a different version of the training code made
    checkpoint_seconds: float = 60.0  # between those within an epoch
    command: str = ""  # as the workspace's history keeps it
    data_flags: tuple[str, ...] = ()  # its preset, settings and data, for advice on the next one

    def __post_init__(self) -> None:
        check_device(self.device)
        if min(self.workers, self.trials_per_gpu) < 1:
            raise InputError("--workers and --trials-per-gpu must be at least 1.")
        if self.rerun and self.reuse:
            raise InputError("--rerun trains afresh and --reuse keeps the old runs. Give one.")


@dataclass(frozen=True)
class Failure:
    message: str
    is_users: bool  # a mistake in the settings or files, as against a fault in the code


class TrainingError(RuntimeError):
    """A run failed, also when it was tried again, and not by the user's mistake."""
