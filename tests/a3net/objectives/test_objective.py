"""The methods on the project's own models, whose batches are packed and split among workers."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
import torch
from torch.testing import assert_close

from a3net.objectives.config import METHODS, AdversarialConfig
from a3net.objectives.objective import Objective
from a3net.objectives.passes import Passes
from tests.tiny import VARIANTS, batch_of, random_pair, tiny_model

PAIRS = [random_pair(seed, words) for seed, words in enumerate([4, 12, 7])]


def gradient(kind, parts, variant="paper", all_reduce=lambda tensors: None, model=None, **settings):
    model = (model or tiny_model(**VARIANTS[variant]).double()).train()
    config = AdversarialConfig(**{"kind": kind, "epsilon": {"w_p": 0.1}} | settings)
    batches = [batch_of(model, [PAIRS[i] for i in part], part, salt=5) for part in parts]
    loss = Objective(model, config).backward(batches, len(PAIRS), all_reduce)
    grads = [torch.zeros_like(p) if p.grad is None else p.grad for p in model.parameters()]
    return torch.cat([loss[None], *(g.flatten() for g in grads)])


@pytest.mark.parametrize("kind", METHODS)
def test_workers_and_their_parts_add_up_to_the_whole_batch(kind):
    shares = [[[1], [0]], [[2]], []]  # the last worker has no examples
    barrier, posted = Barrier(len(shares), timeout=60), []

    def all_reduce(tensors):
        posted.append([tensor.clone() for tensor in tensors])
        barrier.wait()
        for tensor, *terms in zip(tensors, *posted, strict=True):
            tensor.copy_(sum(terms))

    def work(parts, model):
        return gradient(kind, parts, all_reduce=all_reduce, model=model)

    with ThreadPoolExecutor(len(shares)) as workers:
        total = sum(workers.map(work, shares, [tiny_model().double() for _ in shares]))
    whole = gradient(kind, [[0, 1, 2]])
    assert_close(total, whole)
    assert not torch.allclose(whole, gradient("gradient", [[0, 1, 2]], epsilon={"w_p": 0}))


@pytest.mark.parametrize("kind", METHODS)
def test_the_fused_kernels_give_the_plain_gradient_in_as_many_passes_as_stated(kind):
    model, calls = tiny_model(), []
    model.register_forward_hook(lambda *_: calls.append(1))
    fused = gradient(kind, [[0, 1, 2]], model=model, masks="shared")
    plain = gradient(kind, [[0, 1, 2]], masks="shared")
    assert_close(fused.double(), plain, rtol=1e-2, atol=1e-3)
    config = AdversarialConfig(kind=kind, epsilon={"w_p": 0.1})
    assert len(calls) == Objective(model, config).method.cost


@pytest.mark.parametrize("variant", ["plus", "bidaf", "lstm_softmax", "lstm_crf"])
@pytest.mark.parametrize("kind", ["vat", "rdrop"])
def test_padding_adds_nothing_to_any_models_divergence(kind, variant):
    whole = gradient(kind, [[0, 1, 2]], variant)
    assert_close(gradient(kind, [[0], [1], [2]], variant), whole)
    assert not torch.allclose(whole, gradient(kind, [[0, 1, 2]], variant, weight=0))


def test_whole_spans_give_the_marginals_of_their_ends():
    model = tiny_model(**VARIANTS["plus"]).double()
    batch = batch_of(model, PAIRS[:1])
    start, end, inside, presence = model(batch)
    spans = torch.full((len(start), len(start)), -torch.inf, dtype=start.dtype)
    for i, j in torch.triu_indices(*spans.shape).T.tolist():
        spans[i, j] = start[i] + inside[i : j + 1].sum() + end[j]
    joint = spans.flatten().softmax(0).view_as(spans)
    loss, logits = model.loss_and_logits(batch)
    expected = [joint.sum(1), joint.sum(0), torch.cat([-presence, presence]).sigmoid()]
    assert_close([each[0].softmax(0) for each in logits], expected)
    assert_close(loss, model.loss(batch))


def test_a_mask_leaves_positions_out_of_the_divergence():
    p, q = torch.randn(2, 2, 3, 4, generator=torch.Generator().manual_seed(0))
    mask = torch.tensor([[1, 1, 1], [1, 0, 0]])
    each = (p.softmax(2) * (p.log_softmax(2) - q.log_softmax(2))).sum(2)
    passes = Passes(None, None, mask=mask, find_answer=None, clock=None)
    assert_close(passes.divergence([p], [q]), each[mask == 1].sum() / 2)
