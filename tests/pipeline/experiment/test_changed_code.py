"""Results remember the code that made them, and a change of that code is reported."""

import shutil
import sys
from pathlib import Path
from unittest.mock import patch

import pytest

from pipeline.experiment import runs
from tests.commands import SMALL_FLAGS, call
from tests.tasks import fit, small_task

PROJECT = Path(runs.__file__).parents[2]
# Training calls these, but they only name, open and store things.
BOOKKEEPING = (
    *("pipeline/storage", "pipeline/console", "pipeline/experiment/"),
    *("pipeline/data/dataset.py", "pipeline/data/manifest.py"),
)


def test_an_edit_of_any_file_that_training_runs_changes_the_fingerprint(sample_dataset, tmp_path):
    task, called = small_task(tmp_path, sample_dataset, "train.epochs=1"), set()
    fit(small_task(tmp_path / "imports", sample_dataset, "train.epochs=1"))
    sys.setprofile(lambda frame, event, argument: called.add(frame.f_code.co_filename))
    try:
        fit(task)
    finally:
        sys.setprofile(None)
    own = [Path(file).relative_to(PROJECT) for file in called if file.startswith(f"{PROJECT}/")]
    deciding = [
        file
        for file in own
        if file.parts[0] in ("a3net", "pipeline") and not file.as_posix().startswith(BOOKKEEPING)
    ]
    assert Path("pipeline/training/trainer.py") in deciding

    for package in "a3net", "pipeline":
        shutil.copytree(PROJECT / package, tmp_path / package, ignore=lambda *_: ["__pycache__"])

    def fingerprint_after_editing(file):
        with (tmp_path / file).open("a") as source:
            source.write("# an edit\n")
        with patch.object(runs, "__file__", str(tmp_path / "pipeline/experiment/runs.py")):
            return runs._own_code.__wrapped__()

    before = fingerprint_after_editing("pipeline/report/__init__.py")
    assert before == runs._own_code()
    assert task.run.read("result")["code"] == runs.code_fingerprint()
    for file in deciding:
        after = fingerprint_after_editing(file)
        assert after != before, file
        before = after


def test_runs_of_other_code_are_used_with_a_warning(sample_dataset, sample_workspace, capsys):
    def stop(point):
        raise KeyboardInterrupt

    task = small_task(sample_workspace, sample_dataset)
    other_code = patch("pipeline.training.trainer.code_fingerprint", return_value="other")
    with other_code, pytest.raises(KeyboardInterrupt):
        fit(task, on_epoch=stop)
    fit(task)
    assert f"Run {task.run.id} began under other code" in capsys.readouterr().err

    def messages():
        assert call("train", *SMALL_FLAGS, "--workspace", sample_workspace)[0] == 0
        return capsys.readouterr().err

    assert "Other code than this trained 1 of the finished runs" in messages()
    task.run.write("result", task.run.read("result") | {"code": runs.code_fingerprint()})
    assert "ther code" not in messages()
