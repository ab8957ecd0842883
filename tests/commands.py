"""Runs `a3net-pipeline`, in this process or as a user's shell would."""

import contextlib
import io
import json
import os
import signal
import subprocess
import sys
import time
from unittest.mock import patch

import psutil

from jobs.cli import main
from tests.tasks import SMALL


def sets(*assignments):
    return [word for assignment in assignments for word in ("--set", assignment)]


SMALL_FLAGS = ["--preset", "sample", *sets(*SMALL)]


def call(*words):
    """The exit status and standard output of a command run in this process."""
    output = io.StringIO()
    with (
        patch("sys.argv", ["a3net-pipeline", *map(str, words)]),
        contextlib.redirect_stdout(output),
    ):
        try:
            main()
        except SystemExit as end:
            return end.code, output.getvalue()
    raise AssertionError("the command did not exit")


def call_json(*words):
    status, output = call(*words, "--json")
    assert status == 0
    return json.loads(output)


class Started:
    """A command in a process group of its own, as on a terminal."""

    def __init__(self, *words):
        self.process = psutil.Popen(
            [sys.executable, "-m", "jobs", *map(str, words)],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def __enter__(self):
        return self

    def __exit__(self, *error):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()

    def wait_for(self, condition):
        deadline = time.monotonic() + 400
        while not (found := condition()):
            assert self.process.poll() is None, self.process.communicate()
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return found

    def stop(self, how):
        """Send Ctrl-C to the group or a signal to the driver, and see that nothing outlives it."""
        family = self.process.children(recursive=True)
        (os.killpg if how == signal.SIGINT else os.kill)(self.process.pid, how)
        ended = self.end()
        _, alive = psutil.wait_procs(family, timeout=60)
        assert [p.cmdline() for p in alive if p.status() != psutil.STATUS_ZOMBIE] == []
        return ended

    def end(self):
        output, errors = self.process.communicate(timeout=600)
        return self.process.returncode, output, errors
