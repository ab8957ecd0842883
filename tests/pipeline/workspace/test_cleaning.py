import os
import signal
import subprocess
import sys
from unittest.mock import patch

import pytest

from pipeline.experiment.runs import RunFolder
from pipeline.storage import Location
from tests.commands import call, call_json
from tests.pipeline.test_storage import bucket, s3_server  # noqa: F401

DRAFT = f".{'0' * 32}.tmp"


def make_run(workspace, id, done=True):
    run = RunFolder.at(Location(workspace), id)
    run.checkpoint.write_bytes(bytes(1000))
    (run.model / "model.safetensors").write_bytes(b"weights")
    run.write("config", {})
    if done:
        run.write("result", {})
    return run


def contents(folder):
    return {str(f.relative_to(folder)): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


def test_only_waste_goes_and_a_dry_run_counts_the_same(sample_workspace):
    root = sample_workspace
    make_run(root, "a" * 12)
    make_run(root, "b" * 12, done=False)
    make_run(root, "e" * 12, done=False).write("stopped", {})
    (Location(root) / "reruns" / ("a" * 12) / "checkpoint.safetensors").write_bytes(b"resumes")
    waste = {
        f"runs/{'e' * 12}/checkpoint.safetensors": 1000,
        f"reruns/{'a' * 12}/{DRAFT}": 60,
        f"runs/{'a' * 12}/checkpoint.safetensors": 1000,
        f"runs/{'b' * 12}/{DRAFT}": 200,
        f"data/{'c' * 12}/train-0.arrow": 30,
        f"data/{'c' * 12}/{DRAFT}": 4,
        DRAFT: 5,
    }
    users = {"data/mine/train.json": 7, f"data/{'d' * 12}": 7, "notes.tmp": 7, "report/.a.tmp": 7}
    for name, size in (waste | users | {"downloads/webqa.part": 7}).items():
        Location(root / name).write_bytes(bytes(size))
    before = contents(root)

    assert call_json("clean", "--dry-run", "--workspace", root)["bytes"] == 2299
    assert contents(root) == before
    assert call_json("clean", "--workspace", root)["bytes"] == 2299
    after = {name: content for name, content in contents(root).items() if ".lock" not in name}
    assert after == {n: c for n, c in before.items() if n not in waste and ".lock" not in n}
    assert "nothing to remove" in call("clean", "--workspace", root)[1]


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_what_a_running_command_holds_is_spared(tmp_path, flags):
    run, data_set = make_run(tmp_path, "a" * 12), Location(tmp_path / "data" / ("c" * 12))
    (run.folder / DRAFT).write_bytes(b"x")
    (data_set / "train-0.arrow").write_bytes(b"x")
    with run.folder.lock(), data_set.lock():
        result = call_json("clean", *flags, "--workspace", tmp_path)
    assert (result["bytes"], result["in_use"]) == (0, [str(run.folder), str(data_set)])
    assert "Would free 1.0 kB" in call("clean", "--dry-run", "--workspace", tmp_path)[1]


def test_a_file_is_spared_while_it_is_written_and_removed_once_its_writer_is_killed(tmp_path):
    freed = []
    with patch("os.fsync", lambda _: freed.append(call_json("clean", "--workspace", tmp_path))):
        Location(tmp_path / "studies" / "a.json").write_bytes(b"whole")
    assert [result["bytes"] for result in freed] == [0]

    script = (
        "import os, sys; from pipeline.storage import Location\n"
        "os.fsync = lambda _: os.kill(os.getpid(), 9)\n"
        "Location(sys.argv[1]).write_bytes(bytes(77))"
    )
    killed = subprocess.run([sys.executable, "-c", script, tmp_path / "studies" / "a.json"])
    assert killed.returncode == -signal.SIGKILL
    assert call_json("clean", "--workspace", tmp_path)["bytes"] == 77
    assert contents(tmp_path) == {"studies/a.json": b"whole"}


def test_on_s3_the_checkpoints_of_finished_runs_go(bucket):  # noqa: F811
    finished, unfinished = make_run(bucket, "a" * 12), make_run(bucket, "b" * 12, done=False)
    assert call_json("clean", "--workspace", bucket)["bytes"] == 1000
    assert (finished.checkpoint.exists(), unfinished.checkpoint.exists()) == (False, True)
    assert finished.done


def test_an_absent_workspace_is_not_created(tmp_path):
    assert call_json("clean", "--workspace", tmp_path / "typo")["bytes"] == 0
    assert os.listdir(tmp_path) == []
