"""Each method against a plain version: one example at a time, with r as an ordinary tensor."""

import copy

import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy, kl_div
from torch.testing import assert_close

from a3net import Adversary, InputError, Target
from a3net.objectives.vat import XI

TOKENS = torch.tensor([[1, 2, 3, 4], [5, 6, 0, 0], [7, 0, 0, 0]])
LABELS = torch.tensor([0, 2, 1])
REAL = TOKENS != 0


class Net(nn.Module):
    def __init__(self, dropout=0.0):
        super().__init__()
        torch.manual_seed(0)
        self.embedding, self.summary = nn.Embedding(8, 5), Target()
        self.hidden = nn.Sequential(nn.Dropout(dropout), nn.Linear(5, 6), nn.Tanh())
        self.out = nn.Linear(6, 3)
        self.double()

    def forward(self, r=0.0):
        h = self.hidden(self.embedding(TOKENS) + r)
        return self.out(self.summary((h * REAL[..., None]).sum(1)))

    def loss(self, r=0.0):
        return cross_entropy(self(r), LABELS)

    def loss_and_logits(self):
        logits = self()
        return cross_entropy(logits, LABELS), logits


def trained(model, targets, **options):
    """The method's gradients, and what each pass added to the embeddings."""
    added = []
    x = model.embedding(TOKENS).detach()
    with model.hidden.register_forward_pre_hook(lambda _, args: added.append(args[0].detach() - x)):
        model.zero_grad()
        Adversary(model, targets, **options).backward(model.loss_and_logits, mask=REAL)
    return [p.grad for p in model.parameters()], added


def gradients(model, loss):
    return list(torch.autograd.grad(loss, list(model.parameters())))


def unit(y):
    return torch.stack([row / row.norm() for row in y * REAL[..., None]])


def uphill(function, r):
    r = r.clone().requires_grad_()
    return unit(torch.autograd.grad(function(r), r)[0])


def into_ball(r, radius):
    return torch.stack([row * min(1, radius / row.norm()) for row in r])


def kl(p, q):
    return kl_div(q.log_softmax(1), p.log_softmax(1), reduction="batchmean", log_target=True)


def sizes(model):
    return (model.embedding(TOKENS).detach() * REAL[..., None]).norm(dim=(1, 2), keepdim=True)


ZERO = torch.zeros(3, 4, 5, dtype=torch.float64)


def test_fgm_takes_one_step_of_length_epsilon():
    model = Net()
    r = 0.7 * uphill(model.loss, ZERO)
    found, _ = trained(model, {"embedding": 0.7}, kind="fgm", weight=0.5)
    assert_close(found, gradients(model, model.loss() + 0.5 * model.loss(r)))


def test_fgm_is_the_papers_method_but_for_the_norm_of_x():
    model = Net()
    fgm, paper = (trained(model, {"embedding": 0.1}, kind=k)[1][1] for k in ("fgm", "gradient"))
    assert_close(fgm * sizes(model), paper)
    assert_close(trained(model, {"embedding": 0.1}, kind="fgm", relative=True)[1][1], paper)


@pytest.mark.parametrize(("steps", "step_size"), [(3, 0.3), (4, 0.6), (3, None)])
def test_pgd_climbs_within_the_ball_and_learns_from_the_last_point(steps, step_size):
    model, r = Net(), ZERO
    for _ in range(steps):
        r = into_ball(r + 2 * (step_size or 2.5 / steps) * uphill(model.loss, r), 2)
    found, added = trained(model, {"embedding": 2}, kind="pgd", steps=steps, step_size=step_size)
    assert_close(found, gradients(model, model.loss() + model.loss(r)))
    assert len(added) == steps + 1
    assert torch.stack(added).norm(dim=(2, 3)).max() <= 2 + 1e-9


def test_one_step_of_pgd_is_fgm():
    fgm, _ = trained(Net(0.3), {"embedding": 1}, kind="fgm")
    assert_close(trained(Net(0.3), {"embedding": 1}, kind="pgd", steps=1)[0], fgm)


def test_freelb_averages_all_its_points_under_one_dropout_mask():
    model = Net(dropout=0.4)
    masks = []
    with model.hidden[0].register_forward_hook(lambda _, args, out: masks.append(out != 0)):
        found, added = trained(model, {"embedding": 1}, kind="freelb", step_size=0.6)
    assert len(masks) == 3
    assert all(torch.equal(mask, masks[0]) for mask in masks)

    model.hidden[0].register_forward_hook(lambda _, args, out: args[0] * masks[0] / 0.6)
    points = [added[0]]
    for _ in range(2):
        points.append(into_ball(points[-1] + 0.6 * uphill(model.loss, points[-1]), 1))
    assert_close(found, gradients(model, sum(map(model.loss, points)) / 3))


def test_freelb_starts_uniformly_and_anew_at_each_step():
    model = Net()
    starts = [trained(model, {"embedding": 2}, kind="freelb", steps=1)[1][0] for _ in range(60)]
    scaled = torch.stack(starts) * (5 * REAL.sum(1))[:, None, None].sqrt() / 2
    assert not scaled[:, ~REAL].any()
    assert scaled[:, REAL].abs().max() <= 1
    assert scaled[:, REAL].var(0).mean() == pytest.approx(1 / 3, rel=0.1)


@pytest.mark.parametrize("steps", [1, 3])
def test_vat_sends_no_gradient_through_the_clean_output(steps):
    model = Net()
    found, added = trained(model, {"embedding": 0.5}, kind="vat", steps=steps, weight=2)
    p, d = model().detach(), unit(added[1])
    for _ in range(steps):
        d = uphill(lambda r: kl(p, model(r)), XI * sizes(model) * d)
    assert_close(found, gradients(model, model.loss() + 2 * kl(p, model(0.5 * d))))
    through = gradients(model, model.loss() + 2 * kl(model(), model(0.5 * d)))
    assert not torch.allclose(found[-1], through[-1])


def test_vat_finds_the_hessians_first_eigenvector():
    model = Net()
    r = trained(model, {"embedding": 1}, kind="vat", steps=30)[1][-1]
    p = model().detach()
    hessian = torch.autograd.functional.hessian(lambda r: kl(p, model(r)), ZERO)
    first = torch.linalg.eigh(hessian[0, :, :, 0].reshape(20, 20)).eigenvectors[:, -1]
    assert abs(first @ r[0].flatten()) > 0.999


def test_rdrop_adds_the_symmetric_divergence_of_two_masks():
    found, _ = trained(Net(0.4), {}, kind="rdrop")
    model = Net(0.4)
    p, q = model(), model()
    loss = cross_entropy(p, LABELS) + cross_entropy(q, LABELS) + 4 / 2 * (kl(p, q) + kl(q, p))
    assert_close(found, gradients(model, loss))


def test_rdrop_at_weight_0_is_the_control():
    control, _ = trained(Net(0.4), {"embedding": 0})
    assert_close(trained(Net(0.4), {}, kind="rdrop", weight=0)[0], control)


@pytest.mark.parametrize(
    ("target", "perturbed"),
    [
        ("hidden", ["hidden.1.weight"]),
        ("summary", ["embedding.weight", "hidden.1.weight", "out.weight"]),
    ],
)
def test_awp_moves_each_matrix_by_epsilon_times_its_norm(target, perturbed):
    model = Net()
    clean, moved = gradients(model, model.loss()), copy.deepcopy(model)
    for (name, w), g in zip(moved.named_parameters(), clean, strict=True):
        if name in perturbed:
            w.data += 0.05 * w.data.norm() * g / g.norm()
    # What earlier batches left in `.grad` must neither steer v nor be lost.
    for w in model.parameters():
        w.grad = torch.ones_like(w)
    Adversary(model, {target: 0.05}, kind="awp").backward(model.loss)
    expected = [1 + a + b for a, b in zip(clean, gradients(moved, moved.loss()), strict=True)]
    assert_close([w.grad for w in model.parameters()], expected)


def test_awp_gives_the_weights_back_bit_for_bit_even_after_an_exception():
    model = Net().float()
    before, adversary = copy.deepcopy(model.state_dict()), Adversary(model, {"": 0.3}, kind="awp")
    adversary.backward(model.loss)

    def fails_once_perturbed():
        if not torch.equal(model.out.weight, before["out.weight"]):
            raise KeyboardInterrupt
        return model.loss()

    with pytest.raises(KeyboardInterrupt):
        adversary.backward(fails_once_perturbed)
    assert_close(model.state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize(("masks", "is_same"), [("fresh", False), ("shared", True)])
def test_the_second_pass_can_share_the_firsts_dropout(masks, is_same):
    found, _ = trained(Net(0.4), {"embedding": 0}, masks=masks)
    model = Net(0.4)
    assert torch.allclose(found[0], 2 * gradients(model, model.loss())[0]) == is_same


def test_mistakes_are_named():
    model = Net()
    for message, targets, options in [
        ("Did you mean 'pgd'", {"embedding": 1}, {"kind": "pdg"}),
        ("steps cannot be 0", {"embedding": 1}, {"kind": "pgd", "steps": 0}),
        ("needs a target", {}, {"kind": "fgm"}),
        ("no trainable weight matrix", {"hidden.2": 0.1}, {"kind": "awp"}),
        (r"must return \(loss, logits\)", {"embedding": 1}, {"kind": "vat"}),
        (r"must return \(loss, logits\)", {}, {"kind": "rdrop"}),
    ]:
        with pytest.raises(InputError, match=message):
            Adversary(model, targets, **options).backward(model.loss)
    adversary = Adversary(model, {"embedding": 1}, kind="freelb")
    with pytest.raises(InputError, match="only trains"), adversary.perturbed(model.loss):
        pass
