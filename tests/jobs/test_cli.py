"""How any command ends after an ordinary mishap."""

import errno
import json
import os
import signal
import subprocess
import sys
import tempfile
from types import SimpleNamespace
from unittest.mock import patch

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from rich.text import Text

from a3net.errors import InputError
from jobs.output import print_json, show, show_table
from pipeline.console import printable, say, warn
from pipeline.storage import Location
from pipeline.system_errors import check_temporary_space
from tests.commands import call

HOSTILE = "a\x1b]0;title\x07\x9b2J\r\x08\u202e\udcffb"


def clean_doing(action):
    """`clean` stands for any command, and `action` for its work."""
    with patch("pipeline.workspace.cleaning.clean", lambda *_: action()):
        return call("clean")


def raising(error):
    def action():
        raise error

    return action


@pytest.mark.parametrize("ctrl_c", [signal.default_int_handler, signal.SIG_IGN])
def test_sigterm_unwinds_as_ctrl_c_does_also_in_a_background_job(ctrl_c):
    seen, before = [], signal.getsignal(signal.SIGTERM)

    def work():
        try:
            signal.raise_signal(signal.SIGTERM)
        except KeyboardInterrupt:
            seen.append("interrupted")
            raise

    previous = signal.signal(signal.SIGINT, ctrl_c)
    try:
        assert (clean_doing(work), seen) == ((130, ""), ["interrupted"])
    finally:
        signal.signal(signal.SIGINT, previous)
    assert signal.getsignal(signal.SIGTERM) == before


def load_too_large_a_model():
    try:
        torch.empty(2**58)
    except RuntimeError as error:
        raise InputError("model.json is damaged") from error


def start_ray_without_space():
    with patch("shutil.disk_usage", return_value=SimpleNamespace(free=4096)):
        check_temporary_space("/scratch/ray")


def fill_the_temporary_folder():
    with (
        tempfile.TemporaryDirectory() as folder,
        patch("os.fsync", side_effect=OSError(errno.ENOSPC, "Full")),
    ):
        Location(f"{folder}/file").write_bytes(b"x")


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (fill_the_temporary_folder, "TMPDIR moves"),
        (start_ray_without_space, "temporary folder /scratch is full"),
        (lambda: torch.nn.Linear(2**29, 2**29), "not enough memory"),
        (lambda: torch.empty(2**40, 2**40), "not enough memory"),
        (lambda: bytearray(2**60), "not enough memory"),
        (load_too_large_a_model, "not enough memory"),
        (raising(OSError(errno.ENOSPC, "Full", "/scratch/a")), "no space left for /scratch/a"),
        (raising(OSError(errno.EDQUOT, "Over quota")), "TMPDIR"),
        (raising(FileNotFoundError(errno.ENOENT, "No usable temporary directory")), "TMPDIR"),
        (raising(OSError(errno.EROFS, "Read-only", "/a")), "Cannot use /a: Read-only"),
        (raising(InputError("No file 'CUDA out of memory'")), "No file"),
    ],
)
def test_a_mishap_gets_one_line(action, message, capsys):
    assert clean_doing(action) == (2, "")
    [line] = capsys.readouterr().err.splitlines()
    assert message in line


def test_a_fault_in_the_code_is_not_hidden():
    with pytest.raises(ZeroDivisionError):
        clean_doing(lambda: 1 / 0)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs Linux")
@pytest.mark.parametrize(
    ("words", "redirection", "cause"),
    [
        ("--help", ">/dev/full", "No space left on device"),
        ("clean --json", ">/dev/full", "No space left on device"),
        ("clean", ">&-", "it is closed"),
        ("clean", "", "it is closed"),
    ],
)
def test_standard_output_that_is_full_or_closed(tmp_path, words, redirection, cause):
    reader, writer = os.pipe()
    os.close(reader)
    ended = subprocess.run(
        ["sh", "-c", f'"$0" -m jobs {words} {redirection}', sys.executable],
        env=os.environ | {"A3NET_WORKSPACE": str(tmp_path)},
        stdout=writer,
        stderr=subprocess.PIPE,
        text=True,
    )
    os.close(writer)
    assert ended.returncode == 2
    assert ended.stderr == f"Error: Cannot write to standard output: {cause}.\n"


def test_work_goes_on_when_standard_error_is_closed():
    reader, writer = os.pipe()
    os.close(reader)
    script = "from pipeline.console import say; say('a'); say('b'); print('done')"
    ended = subprocess.run([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=writer)
    os.close(writer)
    assert (ended.returncode, ended.stdout) == (0, b"done\n")


def test_control_characters_reach_no_stream(capsys):
    for sink in say, warn, show, lambda text: show(Text(text)):
        sink(HOSTILE)
    show_table([HOSTILE], [[HOSTILE]])
    print_json({"name": HOSTILE})
    clean_doing(raising(InputError(HOSTILE)))
    shown = "".join(capsys.readouterr())
    assert shown.replace("\n", "").isprintable()
    assert shown.count("title") == 8


@given(st.text(st.characters()))
def test_escaping_loses_nothing_from_json(text):
    with patch("jobs.output.write_stdout") as write:
        print_json({"name": text})
    [printed] = write.call_args.args
    assert printable(printed, keep="\n") == printed
    assert json.loads(printed) == json.loads(json.dumps({"name": text}))


@pytest.mark.parametrize("option", ["--question", "--passage"])
def test_an_argument_in_another_encoding_is_refused(option, capsys):
    garbled = "北京".encode("gbk").decode(errors="surrogateescape")
    words = {"--question": "哪里", "--passage": "北京", option: garbled}
    assert call("answer", "model", *(word for pair in words.items() for word in pair)) == (2, "")
    assert f"{option} is not valid" in capsys.readouterr().err


def test_a_path_may_hold_any_bytes(tmp_path):
    assert call("clean", "--workspace", tmp_path / "\udcb1\udcb1")[0] == 0
