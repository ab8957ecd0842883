"""Several workers on real Ray Train change the speed and nothing else."""

from unittest.mock import patch

import pytest
import safetensors.torch
import torch
from torch.testing import assert_close

from pipeline.cluster.session import ray_session
from pipeline.storage import Location
from pipeline.training.distributed import ProcessGroup
from pipeline.training.trainer import Trainer
from tests.commands import SMALL_FLAGS, call_json, sets
from tests.tasks import fit, small_task


@pytest.fixture(scope="module", autouse=True)
def ray_with_three_cores(tmp_path_factory):
    logical_cores = patch("pipeline.cluster.private._cores", return_value=3)
    with logical_cores, ray_session(Location(tmp_path_factory.mktemp("ray"))):
        yield


@pytest.fixture(scope="module")
def settings(sample_dataset):
    """Batches that no group divides evenly, and a last one with fewer examples than workers."""
    examples = int(sample_dataset.split("train").has_answer.sum())
    size = next(n for n in range(13, examples) if n % 2 and n % 3 and examples % n in (1, 2))
    return [
        f"train.batch_size={size}",
        "train.optimizer=adadelta",  # Adamax would magnify the rounding of near-zero gradients
        "train.learning_rate=1",
        "adversarial.epsilon={w_p: 0.02, v_hat_p: 0.01}",
    ]


def assert_same_weights_and_scores(run, expected):
    got, wanted = (safetensors.torch.load(r.checkpoint.read_bytes()) for r in (run, expected))
    del got["progress"], wanted["progress"]
    assert_close(got, wanted, rtol=1e-3, atol=1e-4)
    assert run.read("result")["test"] == expected.read("result")["test"]
    curves = (r.read("curves")["points"] for r in (run, expected))
    for point, same in zip(*curves, strict=True):
        # Only the rise, a difference of two close losses, needs an absolute tolerance.
        rise, same_rise = (each.pop("loss_rise", None) for each in (point, same))
        assert rise == pytest.approx(same_rise, rel=1e-4, abs=1e-5)
        assert point == pytest.approx(same, rel=1e-4)


@pytest.mark.parametrize(("workers", "kind"), [(2, "noise"), (3, "gradient")])
def test_workers_give_one_workers_gradients_and_weights(
    workers, kind, settings, sample_dataset, tmp_path
):
    from ray.train import RunConfig, ScalingConfig
    from ray.train.torch import TorchTrainer

    from pipeline.cluster.rendezvous import torch_config

    alone, together = (
        small_task(tmp_path / name, sample_dataset, *settings, f"adversarial.kind={kind}")
        for name in ("alone", "together")
    )

    def train(task):
        group = ProcessGroup.current()
        trainer = Trainer(task, torch.device("cpu"), group)
        train_step, gradients = trainer.train_step, {}
        for step in 0, trainer.sampler.steps_per_epoch - 1:
            train_step(*next(trainer.sampler.batches(step, train_step.model, group)), step)
            gradients[str(step)] = torch.cat([p.grad.flatten() for p in train_step.parameters])
        (task.workspace / f"rank{group.rank}").write_bytes(safetensors.torch.save(gradients))
        Trainer(task, torch.device("cpu"), group).fit()

    train(alone)
    TorchTrainer(
        lambda: train(together),
        torch_config=torch_config("cpu"),
        scaling_config=ScalingConfig(num_workers=workers),
        run_config=RunConfig(storage_path=str(tmp_path / "ray")),
    ).fit()

    expected = safetensors.torch.load((alone.workspace / "rank0").read_bytes())
    for rank in range(workers):
        got = safetensors.torch.load((together.workspace / f"rank{rank}").read_bytes())
        assert_close(got, expected, rtol=1e-4, atol=1e-5)
    assert together.run.read("result")["workers"] == workers
    assert_same_weights_and_scores(together.run, alone.run)


def test_a_grid_resumes_one_workers_run_on_two(
    settings, sample_dataset, sample_workspace, tmp_path
):
    def stop(progress, total):
        if progress.step > total / 2:
            raise KeyboardInterrupt

    task = small_task(sample_workspace, sample_dataset, *settings, checkpoint_seconds=0)
    with pytest.raises(KeyboardInterrupt):
        fit(task, on_progress=stop)
    first_epoch = task.run.read("curves")["points"][0]

    grid = tmp_path / "grid.yaml"
    grid.write_text(
        "base: a\nrows: [{name: a, set: {adversarial.epsilon: {w_p: 0.02, v_hat_p: 0.01}}}]"
    )
    flags = [*SMALL_FLAGS, *sets(*settings[:-1]), "--workspace", sample_workspace]
    (run,) = call_json("tune", "--grid", grid, "--seeds", 1, "--workers", 2, *flags)["runs"]
    assert run["run"] == task.run.id
    from ray._private.state import actors

    # Left to go out of scope, a controller can print an assertion of glibc's as it exits.
    ends = [str(a["DeathCause"]) for a in actors().values() if "Controller" in a["ActorClassName"]]
    assert any("ray.kill" in end for end in ends), ends
    assert task.run.read("result")["workers"] == 2
    assert task.run.read("curves")["points"][0] == first_epoch
    whole = fit(small_task(tmp_path / "whole", sample_dataset, *settings))
    assert_same_weights_and_scores(task.run, whole.task.run)
