"""The schedule, clipping and the weight average, against plain arithmetic."""

import pytest
import torch
from torch.nn.utils import parameters_to_vector
from torch.testing import assert_close

from pipeline.experiment.config import Config
from pipeline.training.step import TrainStep
from tests.tiny import batch_of, random_pair, tiny_model


def start(total_steps=100, **train):
    model = tiny_model(dropout=0.0)
    step = TrainStep(model, Config(model=model.config, train=train), total_steps)
    return step, batch_of(model, [random_pair(0), random_pair(1)])


def gradient(model):
    return torch.cat([parameter.grad.flatten() for parameter in model.parameters()])


@pytest.mark.parametrize(
    ("schedule", "number", "rate"),
    [
        ("constant", 0, 0.95),
        ("constant", 99, 0.95),
        ("linear", 0, 0.095),  # half a step into a warm-up of five
        ("linear", 4, 0.855),
        ("linear", 5, 0.945),  # then a straight line to 0 at step 100
        ("linear", 50, 0.495),
        ("linear", 99, 0.005),
    ],
)
def test_the_schedule_sets_the_size_of_adams_first_step(schedule, number, rate):
    step, batch = start(optimizer="adam", schedule=schedule, learning_rate=0.95)
    before = parameters_to_vector(step.parameters).detach()
    step(batch, 2, number)
    moved = (parameters_to_vector(step.parameters) - before).abs().max()
    assert moved.item() == pytest.approx(rate, rel=1e-4)


@pytest.mark.parametrize("share", [0.25, 4])
def test_clipping_shortens_only_a_longer_gradient_and_keeps_its_direction(share):
    plain = tiny_model(dropout=0.0)
    plain.loss(start()[1]).mean().backward()
    step, batch = start(clip=share * gradient(plain).norm().item())
    step(batch, 2, 0)
    assert_close(gradient(step.model), min(share, 1) * gradient(plain), rtol=1e-4, atol=1e-7)


def test_the_average_forgets_the_start_and_then_decays_as_set():
    step, batch = start(optimizer="adam", average=0.2)
    expected = parameters_to_vector(step.parameters).detach()
    for number, decay in enumerate([0, 1 / 11, 2 / 12, 0.2, 0.2]):
        step(batch, 2, number)
        expected = decay * expected + (1 - decay) * parameters_to_vector(step.parameters)
        assert_close(parameters_to_vector(step.evaluated.parameters()), expected)
    assert not expected.allclose(parameters_to_vector(step.parameters), atol=1e-3)
