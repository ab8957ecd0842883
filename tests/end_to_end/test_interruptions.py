"""Killed, interrupted and doubled commands end with the bits of an undisturbed one."""

import json
import re
import signal

import pytest
import safetensors.torch
import torch

from pipeline.experiment.runs import RunFolder, all_runs
from pipeline.storage import Location
from pipeline.tracking import Store
from tests.commands import SMALL_FLAGS, Started, sets
from tests.tasks import fit, outcome, small_task

# Many short steps, so that there is time to strike in mid-epoch.
SLOW = ["train.batch_size=3"]


def saved_step(run):
    if not run.checkpoint.exists():
        return 0
    progress = safetensors.torch.load(run.checkpoint.read_bytes())["progress"]
    return json.loads(progress.numpy().tobytes())["step"]


@pytest.fixture
def undisturbed(sample_dataset, tmp_path):
    """Trains a run again in this process, with the same number of threads."""
    threads = torch.get_num_threads()

    def train(run, *settings):
        torch.set_num_threads(int(re.search(r"(\d+) thread", run.read("result")["hardware"])[1]))
        seed = run.read("config")["seed"]
        return fit(small_task(tmp_path / "again", sample_dataset, *settings, seed=seed)).task.run

    yield train
    torch.set_num_threads(threads)


def mlflow_runs(workspace):
    store = Store(Location(workspace))
    found = store.client.search_runs([store.experiment], "tags.seed LIKE '%'")  # no studies
    return sorted((run.data.tags["run"], run.info.status) for run in found)


def test_a_run_survives_sigkill_sigterm_and_a_lost_worker(
    sample_dataset, sample_workspace, undisturbed
):
    settings = [*SLOW, "train.epochs=3"]
    run = small_task(sample_workspace, sample_dataset, *settings).run
    words = ["train", *SMALL_FLAGS, *sets(*settings), "--checkpoint-seconds", 0, "--json"]
    words += ["--workspace", sample_workspace]

    with Started(*words) as command:
        command.wait_for(lambda: saved_step(run) >= 20)
        command.stop(signal.SIGKILL)
    killed_at = saved_step(run)

    with Started(*words) as command:
        command.wait_for(lambda: saved_step(run) != killed_at)
        assert saved_step(run) > killed_at
        status, output, errors = command.stop(signal.SIGTERM)
    assert (status, output) == (130, "")
    told = [line for line in errors.splitlines() if line and not line.startswith(("Run", "Epoch"))]
    assert len(told) == 1, errors
    assert "Start the same command" in told[0]
    assert mlflow_runs(sample_workspace) == [(run.id, "KILLED")]
    stopped_at = saved_step(run)

    with Started(*words) as command:
        command.wait_for(lambda: saved_step(run) > stopped_at)
        family = command.process.children(recursive=True)
        (worker,) = [p for p in family if "ImplicitFunc" in " ".join(p.cmdline())]
        worker.kill()
        assert not run.done
        status, output, errors = command.end()
    assert status == 0, errors
    assert "lost a worker, its node or its storage. Restarting it" in errors
    assert "Traceback" not in errors, errors
    assert json.loads(output)["test"]["strict"]["total"] == 60
    assert outcome(run) == outcome(undisturbed(run, *settings))
    assert mlflow_runs(sample_workspace) == [(run.id, "FINISHED")]


def test_an_interrupted_grid_is_finished_by_two_commands_at_once(
    sample_workspace, undisturbed, tmp_path
):
    (tmp_path / "grid.yaml").write_text("base: base\nrows: [{name: base}]")
    words = ["tune", "--grid", tmp_path / "grid.yaml", "--seeds", 4, *SMALL_FLAGS, *sets(*SLOW)]
    words += ["--checkpoint-seconds", 0, "--json", "--workspace", sample_workspace]
    workspace = Location(sample_workspace)

    def some_done_and_one_under_way():
        runs = all_runs(workspace)
        return any(r.done for r in runs) and any(not r.done and saved_step(r) for r in runs)

    with Started(*words) as command:
        command.wait_for(some_done_and_one_under_way)
        status, _, errors = command.stop(signal.SIGINT)
    assert status == 130
    assert "Traceback" not in errors, errors
    finished = {run.id: run.read("result") for run in all_runs(workspace) if run.done}
    assert 0 < len(finished) < 4

    with Started(*words) as one, Started(*words) as other:
        ends = [one.end(), other.end()]
    assert [status for status, _, _ in ends] == [0, 0], ends
    assert ends[0][1] == ends[1][1]
    assert {id: RunFolder.at(workspace, id).read("result") for id in finished} == finished
    runs = all_runs(workspace)
    assert mlflow_runs(sample_workspace) == [(run.id, "FINISHED") for run in runs]
    assert len(runs) == 4
    for run in runs:
        assert outcome(run) == outcome(undisturbed(run, *SLOW, "adversarial=off"))
