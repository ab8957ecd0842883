"""Whole models and training steps on a card."""

import copy

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from a3net.config import parse_model_config
from a3net.models import build_model, load_inputs
from a3net.nn.kernels import backend
from a3net.objectives.adversary import Adversary
from benchmarks.contenders import ADVERSARIAL, training_step
from benchmarks.synthetic import synthetic_pairs

SIZES = {"embedding": 16, "hidden": 12, "encoder_layers": 2, "fusion_layers": 1}
EXTRAS = {"features": ("match", "tag"), "character_dropout": 0.1, "question_gate": True}
MODELS = {
    "a3net": {},
    "characters": {"unit": "character", "no_answer": True, **EXTRAS},
    **{kind: {"kind": kind} for kind in ("bidaf", "lstm_softmax", "lstm_crf")},
}
STEPS = [*((name, None) for name in MODELS), *(("a3net", kind) for kind in ADVERSARIAL)]


def model_and_batch(name, count):
    torch.manual_seed(0)
    config, (pairs, vocabulary) = parse_model_config(SIZES | MODELS[name]), synthetic_pairs(count)
    inputs = load_inputs(config, {"vocabulary": vocabulary.symbols})
    return build_model(inputs), inputs.collate(pairs, np.arange(count), 3)


def assert_same_gradients(ours, theirs):
    expected = [parameter.grad for parameter in theirs.parameters()]
    largest = max(gradient.abs().max().item() for gradient in expected)
    for (name, parameter), wanted in zip(ours.named_parameters(), expected, strict=True):
        got = {name: parameter.grad.cpu()}
        assert_close(got, {name: wanted}, rtol=1e-3, atol=1e-4 * largest)


def test_a_card_takes_the_fused_path_for_float32_only(card):
    assert backend(torch.zeros(1, device=card)).NAME == "triton"
    assert backend(torch.zeros(1, device=card).double()).NAME == "reference"


@pytest.mark.parametrize("name", MODELS)
def test_losses_gradients_and_answers_are_the_cpus(card, name):
    on_cpu, batch = model_and_batch(name, 8)
    on_card, moved = copy.deepcopy(on_cpu).to(card), batch.pin_memory().to(card)
    expected, loss = on_cpu.loss(batch), on_card.loss(moved)
    assert_close(loss.cpu(), expected, rtol=1e-4, atol=1e-4)
    expected.mean().backward()
    loss.mean().backward()
    assert_same_gradients(on_card, on_cpu)

    with torch.inference_mode():
        answers = on_card.eval().decode(moved, 1), on_cpu.eval().decode(batch, 1)
    # Scores, because an untrained model's best spans may tie.
    scores = [[span.score for example in some for span in example.spans] for some in answers]
    assert scores[0] == pytest.approx(scores[1], rel=1e-3)


def test_a_step_on_the_triton_kernels_is_the_cpus(monkeypatch, short_texts, device):
    kernels = pytest.importorskip("a3net.nn.kernels.gpu.operators", reason="needs Triton")
    on_cpu, batch = model_and_batch("a3net", 2)
    on_triton = copy.deepcopy(on_cpu).to(device)
    expected = training_step(on_cpu, ADVERSARIAL["adversarial_shared"])(batch)
    monkeypatch.setattr("a3net.nn.kernels._fused", lambda device: kernels)
    loss = training_step(on_triton, ADVERSARIAL["adversarial_shared"])(batch)
    assert_close(loss.cpu(), expected, rtol=1e-4, atol=1e-4)
    assert_same_gradients(on_triton, on_cpu)


@pytest.mark.parametrize("kind", ["gradient", "noise"])
def test_adversarial_gradients_are_the_cpus(card, kind):
    on_cpu, batch = model_and_batch("a3net", 8)
    on_card = copy.deepcopy(on_cpu).to(card)
    epsilon = {"w_p": 0.02, "v_hat_p": 0.02}  # large enough to show in the gradients
    for model, moved in (on_cpu, batch), (on_card, batch.to(card)):
        adversary = Adversary(model, epsilon, kind=kind)
        adversary.backward(lambda model=model, moved=moved: model.loss(moved).mean())
    assert_same_gradients(on_card, on_cpu)


@pytest.mark.parametrize(("name", "adversarial"), STEPS)
def test_a_step_never_waits_for_the_card(card, name, adversarial):
    model, batch = model_and_batch(name, 64)  # enough symbols for the embedding's sorting backward
    step, batch = training_step(model.to(card), ADVERSARIAL.get(adversarial)), batch.pin_memory()
    step(batch)  # the kernels' first use does wait
    torch.cuda.set_sync_debug_mode("error")
    try:
        step(batch.redrawn(1))
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert all(parameter.isfinite().all() for parameter in model.parameters())


@pytest.mark.parametrize(("name", "adversarial"), STEPS)
def test_a_step_reads_no_value(monkeypatch, short_texts, name, adversarial):
    """Without a card: tensors on the meta device have no values, so reading one is an error."""
    monkeypatch.setattr("torch.nn.utils.clip_grad._device_has_foreach_support", lambda _: True)
    model, batch = model_and_batch(name, 2)
    assert training_step(model.to("meta"), ADVERSARIAL.get(adversarial))(batch).is_meta
