"""Runs of a different version of the training code are used only with --reuse."""

from unittest.mock import Mock, patch

import pytest

from a3net.errors import InputError
from pipeline.experiment.config import Config
from pipeline.experiment.presets import load_recipe
from pipeline.experiment.reuse import check_code, is_reused
from pipeline.experiment.search_records import SearchRecord, SearchTrial
from pipeline.tuning.search import plan_search
from tests import fabricated
from tests.commands import SMALL_FLAGS, call
from tests.tasks import SMALL, Stop, fit, small_task


def running(code):
    return patch("pipeline.experiment.reuse.code_fingerprint", return_value=code)


@pytest.fixture
def workspace(sample_workspace):
    return fabricated.with_empty_store(sample_workspace)


@pytest.mark.parametrize(
    "command",
    [
        ["train", "--set", "train.clip=20"],
        ["tune", "--sweep", "train.clip=20", "--seeds", 1],
        ["tune", "--search", "train.clip=20,30", "--trials", 1],
    ],
    ids=["train", "sweep", "search"],
)
def test_a_command_refuses_before_any_work_and_remembers_the_choice(
    command, workspace, sample_dataset, capsys
):
    task = small_task(workspace, sample_dataset, "train.clip=20")
    task.describe()
    fabricated.finish(task.run, sample_dataset, code="other")
    words = [*command, *SMALL_FLAGS, "--workspace", workspace]

    assert call(*words) == (2, "")
    message = capsys.readouterr().err
    assert all(word in message for word in ("--rerun", "--reuse", task.id))
    assert not (workspace / "studies").children()
    assert call("runs", "--workspace", workspace)[0] == 0
    if command[0] == "tune":
        assert call(*words, "--dry-run")[0] == 0
    if "--search" in command:  # one that has ended is refused too
        request = plan_search(load_recipe("sample", SMALL), command[2], 1)
        search = SearchRecord.new(request.recipe, request.space, sample_dataset.id)
        trial = SearchTrial(run=task.id, settings={"train.clip": 20}, state="finished", scores=[1])
        search.model_copy(update={"trials": [trial]}).save(workspace)
        assert call(*words)[0] == 2
    assert not is_reused(task.run)

    assert call(*words, "--reuse")[0] == 0
    assert call(*words)[0] == 0
    assert is_reused(task.run)
    with running("edited again"):
        assert call(*words)[0] == 2


def test_a_half_finished_run_is_refused_and_once_resumed_is_a_mixture(workspace, sample_dataset):
    task = small_task(workspace, sample_dataset)
    check_code(workspace, [task.run], reuse=False)
    with pytest.raises(Stop):
        fit(task, on_epoch=Mock(side_effect=Stop))
    check_code(workspace, [task.run], reuse=False)
    with running("edited"):
        with pytest.raises(InputError, match=task.id):
            check_code(workspace, [task.run], reuse=False)
        check_code(workspace, [task.run], reuse=True)
    with pytest.raises(InputError, match=task.id):  # the edit is undone
        check_code(workspace, [task.run], reuse=False)


@pytest.mark.parametrize(("code", "covers_all"), [("edited", False), ("d3d824dd4505", True)])
def test_reuse_covers_a_commands_own_runs_or_after_an_upgrade_all(
    code, covers_all, workspace, sample_dataset
):
    runs = [fabricated.start(workspace, sample_dataset, Config(), seed) for seed in (0, 1)]
    for run in runs:
        fabricated.finish(run, sample_dataset, code=code)
    check_code(workspace, runs[:1], reuse=True)
    assert list(map(is_reused, runs)) == [True, covers_all]
