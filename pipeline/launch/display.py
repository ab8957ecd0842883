"""Shows the board's news while Ray works, and passes them on to MLflow."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

import ray
from ray.exceptions import RayError
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn

from pipeline.console import messages, printable, say
from pipeline.experiment.task import Task
from pipeline.launch.board import Status
from pipeline.tracking import Tracker

_SECONDS_BETWEEN_LOOKS = 1.0


@contextmanager
def watching(tasks: Sequence[Task], board: Any, tracker: Tracker) -> Iterator[None]:
    display, stop = _Display(tasks, tracker), threading.Event()

    def follow() -> None:
        while not stop.is_set():
            stop.wait(_SECONDS_BETWEEN_LOOKS)
            with suppress(RayError):
                display.update(ray.get(board.statuses.remote(), timeout=5))

    thread = threading.Thread(target=follow, daemon=True)
    with display.bars:
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()


class _Display:
    """Bars on a terminal, and lines that also make sense in a log."""

    def __init__(self, tasks: Sequence[Task], tracker: Tracker) -> None:
        self._tasks, self._tracker = {task.run.id: task for task in tasks}, tracker
        self._seen: dict[str, Status] = {}
        self._rows: dict[str, TaskID] = {}
        self._first: tuple[float, float] | None = None  # a time, and the work done by then
        self.bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TextColumn("{task.fields[note]}", markup=False),
            console=messages,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            disable=not messages.is_terminal,
        )
        title = f"{len(tasks)} runs" if len(tasks) > 1 else _title(tasks[0])
        self._overall = self.bars.add_task(title, total=len(tasks), note="starting")

    def update(self, statuses: dict[str, Status]) -> None:
        work = sum(s.done or s.step / max(s.total, 1) for s in statuses.values())
        time_left = self._time_left(work)
        self.bars.update(self._overall, completed=work, note=time_left or "starting")
        for run, status in statuses.items():
            before, task = self._seen.get(run), self._tasks[run]
            self._seen[run] = status
            if not before or (status.point, status.done) != (before.point, before.done):
                self._tracker.update(task.run)
                self._announce(task, status, time_left)
            if len(self._tasks) > 1:
                self._draw(task, status)
        self.bars.refresh()

    def _announce(self, task: Task, status: Status, time_left: str) -> None:
        if len(self._tasks) == 1 and status.point:
            say(f"Epoch {status.point['epoch']}: {_scores(status.point)}")
        elif len(self._tasks) > 1 and status.done:
            done = sum(seen.done for seen in self._seen.values())
            rest = f"; {time_left}" if time_left and done < len(self._tasks) else ""
            say(f"[{done}/{len(self._tasks)}] {_title(task)} is done{rest}")

    def _draw(self, task: Task, status: Status) -> None:
        run = task.run.id
        if status.total and run not in self._rows:
            self._rows[run] = self.bars.add_task(f"  {_title(task)}", note="")
        if status.total:
            note = _scores(status.point) if status.point else ""
            self.bars.update(self._rows[run], completed=status.step, total=status.total, note=note)
        elif run in self._rows:
            self.bars.remove_task(self._rows.pop(run))

    def _time_left(self, work: float) -> str:
        if work and not self._first:
            self._first = time.monotonic(), work
        if not self._first or work <= self._first[1]:
            return ""
        pace = (time.monotonic() - self._first[0]) / (work - self._first[1])
        return f"about {timedelta(seconds=round(pace * (len(self._tasks) - work)))} left"


def _title(task: Task) -> str:
    return f"{printable(task.name)}, seed {task.seed}"


def _scores(point: dict[str, Any]) -> str:
    return (
        f"loss {point['loss']:.3f}, validation Strict {point['validation_strict']:.1f}, "
        f"Fuzzy {point['validation_fuzzy']:.1f}"
    )
