import re
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from a3net import Adversary, InputError, Target
from a3net.config import A3NetConfig
from tests.tiny import batch_of, random_pair, tiny_model

TARGETS = A3NetConfig.TARGETS
PAIRS = [random_pair(seed, words) for seed, words in enumerate([4, 25, 11])]


def attack(model, epsilon, scale=1.0, salt=0, **options):
    """Each target's clean value and perturbation, and how much each example's loss rose."""
    batch, seen = batch_of(model, PAIRS, salt=salt), {}
    clean = model.loss(batch).detach()
    with Adversary(model, epsilon, **options).perturbed(lambda: model.loss(batch).sum() * scale):
        hooks = [
            getattr(model, name).register_forward_hook(
                lambda module, args, out, name=name: seen.update(
                    {name: (args[0], out - args[0], args)}
                )
            )
            for name in epsilon
        ]
        rise = model.loss(batch).detach() - clean
    for hook in hooks:
        hook.remove()
    return seen, rise


def norms(x, rows):
    return torch.stack([x[rows.owner == b].norm() for b in range(len(rows))])


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("kind", ["gradient", "noise"])
def test_each_examples_perturbation_has_epsilon_times_its_norm(target, kind):
    seen, _ = attack(tiny_model(), {target: 0.01}, kind=kind)
    x, r, (_, rows, *_) = seen[target]
    assert_close(norms(r, rows), 0.01 * norms(x, rows), rtol=1e-3, atol=0)


@pytest.mark.parametrize("target", ["w_p", "v_hat_p"])
def test_norms_can_be_taken_for_each_word(target):
    x, r, args = attack(tiny_model(), {target: 0.01}, norm="word")[0][target]
    of_words = (lambda y: norms(y, args[2])) if target == "w_p" else (lambda y: y.norm(dim=1))
    assert_close(of_words(r), 0.01 * of_words(x), rtol=1e-3, atol=0)


@pytest.mark.parametrize("target", TARGETS)
def test_the_perturbation_raises_the_loss_more_than_noise_does(target):
    model = tiny_model()
    _, adversarial = attack(model, {target: 1e-3})
    for salt in range(5):
        _, noise = attack(model, {target: 1e-3}, kind="noise", salt=salt)
        assert (adversarial > noise.abs()).all()


@pytest.mark.parametrize("scale", [1e-8, 1e-12, 1e-20, 1e-25, 1e-33, 1e8, 1e25])
def test_the_gradients_size_does_not_matter(scale):
    usual, scaled = (attack(tiny_model(), {"w_p": 0.1}, s)[0]["w_p"][1] for s in (1, scale))
    assert_close(scaled, usual, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(("epsilon", "scale"), [(0.0, 1.0), (0.1, 0.0)])
def test_a_zero_epsilon_or_gradient_perturbs_nothing(epsilon, scale):
    seen, rise = attack(tiny_model(), {"w_p": epsilon, "v_hat_p": epsilon}, scale)
    assert not any(r.any() for _, r, _ in seen.values())
    assert not rise.any()


def gradients(model):
    return {name: p.grad.clone() for name, p in model.named_parameters()}


@pytest.mark.parametrize("targets", [*([target] for target in TARGETS), ["w_p", "v_hat_p"]])
def test_the_gradient_is_that_of_equations_7_and_8_with_or_without_reuse(targets):
    model, epsilon = tiny_model().train(), 0.05
    batch = batch_of(model, PAIRS)

    # Plainly: add a variable r to each target, and differentiate by it at zero.
    r, sizes, layouts = {}, {}, {}

    def add_r(name, x, rows):
        if name not in r:
            r[name] = torch.zeros_like(x, requires_grad=True)
            sizes[name], layouts[name] = norms(x.detach(), rows), rows
        return x + r[name]

    hooks = [
        getattr(model, name).register_forward_hook(lambda _, a, x, n=name: add_r(n, x, a[1]))
        for name in targets
    ]
    clean = model.loss(batch).mean()
    for name, g in zip(
        r, torch.autograd.grad(clean, list(r.values()), retain_graph=True), strict=True
    ):
        r[name] = g * (epsilon * sizes[name] / norms(g, layouts[name]))[layouts[name].owner, None]
    (clean + model.loss(batch).mean()).backward()
    expected = gradients(model)
    for hook in hooks:
        hook.remove()

    adversary = Adversary(model, dict.fromkeys(targets, epsilon))
    for reuse in [], model.unaffected_by(targets):
        model.zero_grad()
        calls = []
        hook = model.question_encoder.layers[0].register_forward_hook(
            lambda *_, c=calls: c.append(1)
        )
        with adversary.perturbed(lambda: model.loss(batch).mean(), reuse=reuse) as reported:
            model.loss(batch).mean().backward()
        hook.remove()
        assert_close(reported, clean.detach())
        assert_close(gradients(model), expected, rtol=1e-3, atol=1e-5)
        assert len(calls) == (1 if reuse else 2)


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(10, 4).requires_grad_(False)
        self.summary, self.out = Target(), nn.Linear(4, 2)

    def forward(self, tokens):
        return self.out(self.summary(self.embedding(tokens).relu_().sum(1)))


def test_any_module_can_be_a_target_and_padding_is_left_alone():
    torch.manual_seed(0)
    model, tokens = Classifier(), torch.tensor([[1, 2, 3], [4, 0, 0]])
    x = model.embedding(tokens)
    adversary = Adversary(model, {"embedding": 0.1, "summary": 0.2})
    with adversary.perturbed(lambda: model(tokens).square().sum(), mask=tokens != 0):
        r = model.embedding(tokens) - x
    assert not r[1, 1:].any()
    assert_close(r.flatten(1).norm(dim=1), 0.1 * torch.stack([x[0].norm(), x[1, 0].norm()]))
    assert torch.equal(model.embedding(tokens), x)


def test_mistakes_are_named():
    model, tokens = Classifier(), torch.tensor([[1, 2]])
    with pytest.raises(InputError, match="Did you mean 'embedding'"):
        Adversary(model, {"embeding": 0.1})
    with pytest.raises(InputError, match="at least 0"):
        Adversary(model, {"embedding": -1})
    with pytest.raises(InputError, match="never ran 'summary'"):
        Adversary(model, {"summary": 0.1}).backward(lambda: model.out.weight.sum())
    with pytest.raises(InputError, match=r"rounded away in torch\.bfloat16"):
        Adversary(model.bfloat16(), {"embedding": 2e-4}).backward(lambda: model(tokens).sum())


def test_the_example_in_the_docs_learns():
    page = (Path(__file__).parents[3] / "docs/adversarial-training.md").read_text("utf-8")
    names = {}
    torch.manual_seed(0)
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert names["loss"] < 0.1
