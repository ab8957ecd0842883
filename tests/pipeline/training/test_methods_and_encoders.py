"""Whole runs with the further methods, and with a pretrained encoder."""

import pytest
import torch
from torch.nn.utils import parameters_to_vector
from torch.testing import assert_close

from a3net import InputError, Reader
from pipeline.evaluation.gold import Gold
from pipeline.evaluation.stress import Stress
from pipeline.experiment.config import Config
from pipeline.experiment.presets import load_grids, load_recipe
from pipeline.experiment.task import Task
from pipeline.storage import Location
from pipeline.training import checkpoint
from pipeline.training.distributed import ProcessGroup
from pipeline.training.optimizers import build_optimizer
from pipeline.training.trainer import Trainer
from tests.encoders import write_bert
from tests.tasks import Stop, fit, outcome, small_task, stop_at

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def encoder(sample_dataset, tmp_path_factory):
    return write_bert(tmp_path_factory.mktemp("bert"), sample_dataset.characters())


@pytest.fixture
def bert_task(encoder, sample_dataset, tmp_path):
    def make(folder, *settings):
        small = f"model.pretrained={encoder}", "train.learning_rate=1e-2", "train.accumulation=2"
        config = load_recipe("bert", [*small, *settings]).resolve()
        return Task(Location(tmp_path / folder), sample_dataset, config, 0, "bert", None, 0)

    return make


def step(trainer, number):
    train_step = trainer.train_step
    train_step(*next(trainer.sampler.batches(number, train_step.model, ProcessGroup())), number)
    return parameters_to_vector(train_step.parameters).detach()


def test_every_row_of_the_methods_grid_is_its_own_and_resumes_exactly(bert_task):
    (grid,), weights = load_grids("methods"), set()
    for row in grid.rows:
        settings = [f"{key}={value}" for key, value in row.settings.items()]
        task = bert_task("work", "adversarial=off", "train.batch_size=4", *settings)
        whole, resumed = Trainer(task, CPU), Trainer(task, CPU)
        step(whole, 0)
        checkpoint.restore(
            checkpoint.pack(whole.progress, whole.train_step, {}), resumed.train_step, ""
        )
        after = step(whole, 1)
        assert torch.equal(step(resumed, 1), after), row.name
        weights.add(after.numpy().tobytes())
    assert len(weights) == len(grid.rows)


def test_an_encoder_trains_resumes_answers_and_is_stressed(bert_task, sample_dataset):
    whole, broken = (
        fit(bert_task("whole", "adversarial.epsilon.w_p=0.01")),
        bert_task("broken", "adversarial.epsilon.w_p=0.01"),
    )
    with pytest.raises(Stop):
        fit(broken, on_progress=stop_at(whole.sampler.steps_per_epoch + 1))
    assert outcome(fit(broken).task.run) == outcome(whole.task.run)
    assert whole.progress.curve[-1]["loss"] < 0.9 * whole.progress.curve[0]["loss"]

    run, rows = whole.task.run, sample_dataset.split("test").table.slice(0, 8).to_pylist()
    (answer,) = Reader.load(run.model.local).answer(rows[0]["question"], rows[0]["passage"])
    assert f'"answers": ["{answer.text}"]' in outcome(run)[1].splitlines()[0].decode()
    questions = Gold.of_split(sample_dataset, "test").questions[:8]
    stress = Stress(questions, [0.1])(whole.train_step.model)
    assert {"adversarial", "noise"} < {kind for kind, _ in stress}
    recipe = load_recipe(None, init=run.model)
    assert (recipe.name, recipe.resolve().model.kind) == ("bert", "transformer")


def test_bfloat16_is_used_where_epsilon_survives_it(bert_task):
    def gradient(*settings):
        trainer = Trainer(bert_task("work", "train.batch_size=4", *settings), CPU)
        for module in trainer.train_step.model.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = 0
        step(trainer, 0)
        return torch.cat([p.grad.flatten() for p in trainer.train_step.parameters])

    full, half = gradient(), gradient("train.precision=bfloat16")
    assert 0 < (full - half).norm() < 0.2 * full.norm()
    with pytest.raises(InputError, match=r"rounded away in torch\.bfloat16"):
        gradient("train.precision=bfloat16", "adversarial.epsilon.w_p=2e-4")
    with pytest.raises(InputError, match="float32 only"):
        load_recipe("quick", ["train.precision=bfloat16"]).resolve()


def test_accumulation_changes_only_rounding(sample_dataset, tmp_path):
    def gradient(parts):
        trainer = Trainer(small_task(tmp_path, sample_dataset, f"train.accumulation={parts}"), CPU)
        assert (
            len(next(trainer.sampler.batches(0, trainer.train_step.model, ProcessGroup()))[0])
            == parts
        )
        step(trainer, 0)
        return [p.grad for p in trainer.train_step.parameters]

    assert_close(gradient(3), gradient(1))


def test_adamw_decays_only_matrices():
    layer = torch.nn.Linear(3, 2)
    weight, bias = (parameter.detach().clone() for parameter in layer.parameters())
    train = Config(train={"optimizer": "adamw", "weight_decay": 100}).train
    optimizer = build_optimizer(list(layer.parameters()), train)
    (0 * layer(torch.ones(3)).sum()).backward()
    optimizer.step()  # at PyTorch's default rate of 1e-3
    assert_close([layer.weight.data, layer.bias.data], [0.9 * weight, bias])


def test_a_method_without_a_target_is_refused():
    with pytest.raises(InputError, match="needs a target"):
        load_recipe("quick", ["adversarial=off", "adversarial.kind=pgd"]).resolve()
