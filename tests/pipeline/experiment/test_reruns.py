"""Wherever a --rerun is stopped, each run has a complete result, and the rerun can go on."""

import itertools
from dataclasses import replace
from unittest.mock import patch

import pytest

from pipeline.experiment import reruns
from pipeline.storage import Location
from tests.tasks import Stop, small_task

FILES = "model/model.json", "predictions/test.jsonl", "checkpoint.safetensors"


def finish(task, version):
    task.describe()
    for name in FILES:
        (task.run.folder / name).write_bytes(version.encode())
    task.run.write("result", {"version": version})


def version(run):
    """Of a finished run, all of whose files must agree."""
    if not run.done:
        return None
    (only,) = {(run.folder / name).read_bytes().decode() for name in FILES}
    assert run.read("result")["version"] == only
    return only


def command(tasks, rerun, trained):
    for task in reruns.outstanding(tasks, rerun):
        if not task.run.done:
            finish(task, "new")
            trained.append(task.seed)
        reruns.replace_old_result(task)


@pytest.fixture
def old_runs(sample_dataset, tmp_path):
    def make(name):
        first = small_task(tmp_path / name, sample_dataset)
        tasks = [first, replace(first, seed=1)]
        for task in tasks:
            finish(task, "old")
            task.run.write("stress", {})
        return tasks

    return make


def stopping_after(changes):
    count, remove, write = itertools.count(), Location.remove, Location.write_bytes

    def guarded(change):
        def method(*arguments):
            if next(count) >= changes:
                raise Stop
            change(*arguments)

        return method

    return patch.multiple(Location, remove=guarded(remove), write_bytes=guarded(write))


def test_a_rerun_stopped_at_any_change_loses_nothing_and_trains_no_run_twice(old_runs):
    for changes in itertools.count():
        tasks, trained = old_runs(str(changes)), []
        try:
            with stopping_after(changes):
                command(tasks, True, trained)
            break
        except Stop:
            pass
        for task in tasks:
            assert version(task.run) or version(replace(task, is_rerun=True).run) == "new"
        if any(task.is_rerun for task in map(reruns.redirected, tasks, [True] * 2)) or not trained:
            command(tasks, True, trained)
        assert trained == [0, 1]
        assert [version(task.run) for task in tasks] == ["new", "new"]
        assert [task.run.read("stress") for task in tasks] == [None, None]
    assert changes > 30
    command(tasks, True, trained)
    assert trained == [0, 1, 0, 1]


def test_without_the_flag_old_results_stay_and_a_complete_replacement_is_moved(old_runs, capsys):
    tasks, trained = old_runs("workspace"), []
    finish(reruns.outstanding(tasks, rerun=True)[0], "new")
    command(tasks, False, trained)
    assert ([version(task.run) for task in tasks], trained) == (["new", "old"], [])
    assert "A stopped --rerun left 1 of these runs" in capsys.readouterr().err


def test_another_request_starts_afresh_and_a_failed_replacement_is_dropped(old_runs):
    tasks = old_runs("workspace")
    (alone,) = reruns.outstanding(tasks[:1], rerun=True)
    alone.run.checkpoint.write_bytes(b"of the earlier request")
    assert len(reruns.outstanding(tasks, rerun=True)) == 2
    assert not alone.run.checkpoint.exists()
    reruns.abandon(alone.workspace, [task.id for task in tasks])
    assert (alone.workspace / "reruns").children() == []
    assert [version(task.run) for task in tasks] == ["old", "old"]
