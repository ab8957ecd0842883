"""`Adversary` beside the features of PyTorch that other people's training loops use."""

import copy
import multiprocessing
from collections import namedtuple
from functools import partial

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook
from torch.nn.functional import cross_entropy
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

from a3net import Adversary, InputError
from a3net.objectives.config import METHODS
from a3net.objectives.precision import uses_tf32

KINDS = list(METHODS)
X = torch.randn(4, 3, 5, generator=torch.Generator().manual_seed(0))
LABELS = torch.tensor([0, 1, 1, 0])
TARGETS = {"first": 0.1, "block.1": 0.2}


class Net(nn.Module):
    """Its block runs twice, so that a checkpoint repeats the calls out of order."""

    def __init__(self, reentrant=None, dropout=0.3):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.out, self.reentrant = nn.Linear(5, 5), nn.Linear(5, 2), reentrant
        self.block = nn.Sequential(nn.Dropout(dropout), nn.Linear(5, 5), nn.Tanh())

    def forward(self, x):
        h = self.first(x)
        for _ in range(2):
            if self.reentrant is None:
                h = self.block(h)
            else:
                h = checkpoint(self.block, h, use_reentrant=self.reentrant)
        return self.out(h.mean(1))


def loss(model, rows=slice(None), reduction="mean"):
    logits = model(X[rows])
    return cross_entropy(logits, LABELS[rows], reduction=reduction), logits


def gradients(model):
    return [parameter.grad for parameter in model.parameters()]


def trained(model, kind="gradient", run=loss, **options):
    torch.manual_seed(1)
    Adversary(model, TARGETS, kind=kind).backward(partial(run, model), **options)
    return gradients(model)


@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_gradient_checkpointing_changes_nothing(kind, reentrant):
    assert_close(trained(Net(reentrant), kind), trained(Net(), kind))


@pytest.mark.parametrize("kind", KINDS)
def test_a_loss_for_each_example_is_averaged(kind):
    assert_close(trained(Net(), kind, partial(loss, reduction="none")), trained(Net(), kind))


@pytest.mark.parametrize("kind", KINDS)
def test_scaling_multiplies_the_gradients_and_nothing_else(kind):
    scaler = torch.amp.GradScaler("cpu", init_scale=1024)
    scaled = trained(Net(), kind, scaler=scaler, scale=0.25)
    assert_close([g / 256 for g in scaled], trained(Net(), kind))


@pytest.mark.parametrize("kind", KINDS)
def test_a_scaler_skips_a_step_that_overflows_and_no_pass_sees_nan(kind):
    model, scaler = Net(), torch.amp.GradScaler("cpu", init_scale=2.0**100)
    before, optimizer = copy.deepcopy(model.state_dict()), torch.optim.SGD(model.parameters(), 1)

    def in_half(model):
        with torch.autocast("cpu", torch.float16):
            value, logits = loss(model)
        assert value.isfinite()
        return value, logits

    trained(model, kind, in_half, scaler=scaler)
    scaler.step(optimizer)
    scaler.update()
    assert scaler.get_scale() == 2.0**99
    assert_close(model.state_dict(), before, rtol=0, atol=0)


def test_awp_is_not_hidden_by_autocasts_copies_of_the_weights():
    def inside(model):
        with torch.autocast("cpu", torch.bfloat16):
            return loss(model)

    with torch.autocast("cpu", torch.bfloat16):
        around = trained(Net(), "awp")
    assert_close(around, trained(Net(), "awp", inside))


@pytest.mark.parametrize("kind", ["gradient", "fgm", "freelb", "awp"])
def test_autocast_inside_the_function_is_noticed(kind):
    model = Net()
    adversary = Adversary(model, {"first": 2e-4}, kind=kind)
    adversary.backward(partial(loss, model))
    with pytest.raises(InputError, match=r"rounded away in torch\.bfloat16"):
        adversary.backward(torch.autocast("cpu", torch.bfloat16)(partial(loss, model)))


def test_an_absolute_epsilon_is_measured_against_the_variable():
    model = Net()
    model.first.weight.data *= 1e3
    with pytest.raises(InputError, match="rounded away"), torch.autocast("cpu", torch.bfloat16):
        Adversary(model, {"first": 1.0}, kind="fgm").backward(partial(loss, model))


def test_a_compiled_model_is_perturbed_under_either_name():
    expected, model = trained(Net()), Net()
    compiled = torch.compile(model, backend="eager")
    compiled(X)  # compiled before any hook is there
    assert_close(trained(compiled), expected)
    for named, prefix in (compiled, "_orig_mod."), (model, ""):
        model.zero_grad()
        torch.manual_seed(1)
        targets = {prefix + name: epsilon for name, epsilon in TARGETS.items()}
        Adversary(named, targets).backward(partial(loss, compiled))
        assert_close(gradients(model), expected)


Named = namedtuple("Named", "value other")


@pytest.mark.parametrize(
    "wrap", [lambda x: (x, None), lambda x: [x], lambda x: Named(x, 1), lambda x: {0: x, 1: x}]
)
def test_the_first_of_several_outputs_is_perturbed(wrap):
    class Wrapping(nn.Module):
        def forward(self, x):
            return wrap(x)

    model = Wrapping()
    with Adversary(model, {"": 0.1}).perturbed(lambda: model(X)[0].square().sum()):
        output = model(X)
    assert type(output) is type(wrap(X))
    assert_close(output[0], 1.1 * X)


@pytest.mark.parametrize("batch_first", [True, False])
def test_an_lstms_examples_are_found_in_either_layout(batch_first):
    model, others = nn.LSTM(5, 2, batch_first=batch_first), (int(batch_first), 2)
    clean = model(X)[0]
    with Adversary(model, {"": 0.1}).perturbed(lambda: model(X)[0].sum()):
        r = model(X)[0] - clean
    assert_close(r.norm(dim=others), 0.1 * clean.norm(dim=others))


@pytest.mark.filterwarnings("ignore:None of the inputs")
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("reentrant", [None, True])
@pytest.mark.parametrize("kind", ["gradient", "pgd"])
def test_an_attack_leaves_the_gradients_as_they_were(kind, reentrant, mode):
    model, head = Net(reentrant).eval(), nn.Linear(2, 2)
    model.first.weight.grad = torch.ones(5, 5)

    def run():
        return cross_entropy(head(model(X)), LABELS)

    with mode(), Adversary(model, TARGETS, kind=kind).perturbed(run) as clean:
        assert run() == run() > clean
    first, *others = gradients(model) + gradients(head)
    assert torch.equal(first, torch.ones(5, 5))
    assert others == [None] * 7


def test_a_block_that_trains_gets_both_gradients():
    model = Net()
    torch.manual_seed(1)
    with Adversary(model, TARGETS).perturbed(partial(loss, model)):
        loss(model)[0].backward()
        inside = copy.deepcopy(gradients(model))
    assert_close(inside, trained(Net()))
    assert_close(gradients(model), inside)


def _ddp_worker(rank, folder):
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    results = {}
    for kind in [*KINDS, "block"]:
        model, exchanges = nn.parallel.DistributedDataParallel(Net(dropout=0)), []

        def counting(state, bucket, exchanges=exchanges):
            exchanges.append(1)
            return allreduce_hook(None, bucket)

        model.register_comm_hook(None, counting)
        own = partial(loss, rows=slice(2 * rank, 2 * rank + 2))
        for _ in range(2):
            model.zero_grad()
            if kind == "block":
                with Adversary(model, TARGETS).perturbed(partial(own, model)):
                    own(model)[0].backward()
            else:
                trained(model, kind, own)
        results[kind] = gradients(model), len(exchanges)
    torch.save(results, folder / f"{rank}.pt")
    dist.destroy_process_group()


@pytest.mark.long
def test_ddp_exchanges_the_gradients_once_a_step(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    spawn = multiprocessing.get_context("spawn")
    workers = [spawn.Process(target=_ddp_worker, args=(rank, tmp_path)) for rank in range(2)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in range(2))
    assert_close(first, second, rtol=0, atol=0)
    for kind, (found, exchanges) in first.items():
        assert exchanges == 2
        kind = kind.replace("block", "gradient")
        if kind == "awp":  # it follows the whole batch's gradient
            expected = trained(Net(dropout=0), kind)
        else:
            halves = [partial(loss, rows=slice(i, i + 2)) for i in (0, 2)]
            each = [trained(Net(dropout=0), kind, half) for half in halves]
            expected = [(a + b) / 2 for a, b in zip(*each, strict=True)]
        assert_close(found, expected)


@pytest.mark.parametrize(("setting", "value"), [("allow_tf32", True), ("fp32_precision", "tf32")])
def test_tf32_is_noticed_however_it_was_switched_on(setting, value):
    matmul, model = torch.backends.cuda.matmul, nn.Linear(2, 2)
    if not hasattr(matmul, setting):
        pytest.skip(f"this PyTorch has no {setting}")
    assert not uses_tf32(model)
    setattr(matmul, setting, value)
    try:
        assert uses_tf32(model)
    finally:
        matmul.allow_tf32 = False


@pytest.mark.parametrize("layer", [nn.LSTM(2, 2), nn.Conv1d(2, 2, 1)])
def test_cudnns_own_tf32_counts_only_where_cudnn_runs(monkeypatch, layer):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    assert uses_tf32(nn.Sequential(layer))
    assert not uses_tf32(nn.Linear(2, 2))
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    assert not uses_tf32(layer)


def _bernoulli(logits):
    return torch.distributions.Bernoulli(logits=logits)


def _normal(means):
    return torch.distributions.Normal(means, 1)


def _classes(logits):
    return torch.distributions.Categorical(logits=logits)


def _check_rdrop(model, run, distribution):
    torch.manual_seed(1)
    (first, p), (second, q) = run(), run()
    p, q, kl = distribution(p), distribution(q), torch.distributions.kl_divergence
    total = first + second + 4 * (kl(p, q) + kl(q, p)).sum() / 2 / len(X)
    expected = torch.autograd.grad(total, list(model.parameters()))
    torch.manual_seed(1)
    Adversary(model, {}, kind="rdrop").backward(run)
    assert_close(gradients(model), list(expected))


@pytest.mark.parametrize(
    ("width", "squeezed", "criterion", "distribution"),
    [
        (1, False, nn.BCEWithLogitsLoss(), _bernoulli),
        (1, True, nn.BCEWithLogitsLoss(), _bernoulli),
        (1, True, nn.SoftMarginLoss(), _bernoulli),
        (3, False, nn.BCEWithLogitsLoss(), _bernoulli),
        (1, False, lambda y, t: nn.MSELoss()(y.squeeze(), t.squeeze()), _normal),
        (1, True, nn.L1Loss(), _normal),
        (3, False, nn.MSELoss(), _normal),
        (3, False, nn.L1Loss(), _normal),
        (3, False, lambda y, t: ((t - y) ** 2).mean(), _normal),
        (3, False, lambda y, t: nn.BCEWithLogitsLoss()(y[:, 1:] / 2, t[:, 1:]), _bernoulli),
        (3, False, nn.MultiLabelSoftMarginLoss(), _bernoulli),
        (3, False, nn.CrossEntropyLoss(), _classes),
        (3, False, lambda y, t: cross_entropy(y, t) + (y - 1).square().mean(), _classes),
        (3, False, lambda y, t: nn.MultiMarginLoss()(y, LABELS), _classes),
    ],
)
def test_the_divergence_is_that_of_the_models_head(width, squeezed, criterion, distribution):
    model = nn.Sequential(nn.Flatten(), nn.Dropout(0.3), nn.Linear(15, width))

    def run():
        y = model(X)[:, 0] if squeezed else model(X)
        return criterion(y, torch.ones_like(y)), y

    _check_rdrop(model, run, distribution)

    def vat(weight):
        model.zero_grad()
        torch.manual_seed(1)
        Adversary(model, {"0": 1.0}, kind="vat", weight=weight).backward(run)
        return model[2].weight.grad

    assert not torch.allclose(vat(0), vat(1))


def _probabilities(y):
    p = y.sigmoid()
    return nn.BCELoss()(p, torch.ones_like(p)), p


def _softmax(y):
    p = y.softmax(-1)
    return -p[..., 0].log().mean(), p


@pytest.mark.parametrize(
    ("head", "distribution"),
    [
        (_probabilities, torch.distributions.Bernoulli),
        (_softmax, torch.distributions.Categorical),
        (lambda y: (nn.MSELoss()(y, torch.ones_like(y)), y.flatten(1)), _normal),
        (lambda y: (cross_entropy(y, LABELS[:, None].expand(4, 2)), y), lambda y: _classes(y.mT)),
        (lambda y: (cross_entropy(y.mT, LABELS[:, None].expand(4, 3)), y), _classes),
    ],
    ids=["sigmoid", "softmax", "reshaped", "classes first", "classes last"],
)
def test_outputs_may_be_probabilities_or_in_another_layout(head, distribution):
    model = nn.Sequential(nn.Dropout(0.3), nn.Linear(5, 2))
    _check_rdrop(model, lambda: head(model(X)), distribution)


@pytest.mark.parametrize("reentrant", [None, False, True])
@pytest.mark.parametrize("kind", [*KINDS, "block"])
def test_running_statistics_are_those_of_one_pass(kind, reentrant):
    model = Net(reentrant, dropout=0)
    model.block.extend([nn.BatchNorm1d(3), nn.InstanceNorm1d(3, track_running_stats=True)])
    nn.utils.parametrizations.spectral_norm(model.out)
    plain, buffers = copy.deepcopy(model), list(model.buffers())
    loss(plain)[0].backward()
    if kind == "block":
        with Adversary(model, TARGETS, kind="pgd").perturbed(partial(loss, model)):
            loss(model)[0].backward()
    else:
        trained(model, kind)
    assert all(a is b for a, b in zip(buffers, model.buffers(), strict=True))
    if kind == "freelb":  # its first pass is not clean
        assert model.block[3].num_batches_tracked == plain.block[3].num_batches_tracked
    elif kind == "rdrop" and reentrant is not None:  # checkpointing repeats both passes together
        assert model.block[3].num_batches_tracked == 2
    else:
        assert_close(buffers, list(plain.buffers()))
