"""The Triton kernels against the reference: on a card, and in the interpreter by `test_no_card`."""

import contextlib
import warnings
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from a3net.nn.kernels import reference
from a3net.nn.kernels.gpu.check import checked_kernels
from a3net.nn.packing import Packing

gpu = pytest.importorskip("a3net.nn.kernels.gpu.operators", reason="needs Triton")

SHAPES = pytest.mark.parametrize(
    ("lengths", "width"), [([1], 1), ([3, 1, 9], 100), ([2, 2], 128), ([4, 1], 257)]
)


def packing(lengths, device, salt=0):
    rows = Packing.of(lengths, np.arange(len(lengths)) + 2**33).salted(salt)
    return replace(rows, **{k: v.to(device) for k, v in vars(rows).items() if torch.is_tensor(v)})


def assert_same_values_and_gradients(call, lengths, device, *tensors):
    """Against float64 on the CPU. The gradient that arrives is not contiguous."""
    results = []
    for kernels, place, dtype in (gpu, device, torch.float32), (reference, "cpu", torch.float64):
        inputs = [tensor.to(place, dtype, copy=True).requires_grad_() for tensor in tensors]
        value = call(kernels, packing(lengths, place), *inputs)
        upstream = torch.randn(*value.shape, 2, generator=torch.Generator().manual_seed(1))
        gradients = torch.autograd.grad(value, inputs, upstream.to(place, dtype)[..., 0])
        results.append([result.cpu().float() for result in (value, *gradients)])
    for fused, plain in zip(*results, strict=True):
        assert_close(fused, plain, rtol=1e-4, atol=2e-6 * max(plain.abs().max().item(), 10))


def check_sru(lengths, d, device):
    torch.manual_seed(0)
    n = sum(lengths)
    assert_same_values_and_gradients(
        lambda kernels, rows, *x: kernels.sru(*x, 1.7, rows),
        lengths,
        device,
        2 * torch.randn(n, 3, 2, d),
        torch.randn(2, n, d).transpose(0, 1),
        torch.randn(2, 2, d),
    )


@SHAPES
def test_sru(device, lengths, width):
    check_sru(lengths, width, device)


def test_sru_on_a_full_batch_with_a_long_passage(card):
    check_sru([1000, *range(1, 127, 2)], 100, card)


@pytest.mark.filterwarnings("ignore:.* encountered in")  # NumPy, under the interpreter
def test_sru_saturates_without_overflow_and_keeps_nan(device):
    rows = packing([2], device)
    u = torch.tensor([1e4, -1e4] * 3, device=device).view(2, 3, 1, 1).repeat(1, 1, 2, 9)
    rest = u.new_ones(2, 2, 9), u.new_zeros(2, 2, 9), 1, rows
    assert_close(gpu.sru(u, *rest), reference.sru(u, *rest))
    u[0, 1] = torch.nan
    assert gpu.sru(u, *rest)[0].isnan().all()


def test_sru_takes_the_half_precision_of_autocast(device):
    u = torch.randn(3, 3, 2, 4, device=device).bfloat16()
    rest = torch.ones(3, 2, 4, device=device), torch.ones(2, 2, 4, device=device), 1.0
    rows = packing([3], device)
    assert torch.equal(gpu.sru(u, *rest, rows), gpu.sru(u.float(), *rest, rows))


@SHAPES
@pytest.mark.parametrize(("rate", "salt"), [(0.2, 0), (0.5, 1), (0.9, 2**31 - 1), (0, 16)])
def test_dropout_is_the_references_bit_for_bit(device, lengths, width, rate, salt):
    results = []
    for kernels, place in (gpu, device), (reference, "cpu"):
        torch.manual_seed(0)
        x, upstream = torch.randn(2, sum(lengths), width).to(place)
        value = kernels.dropout(x.requires_grad_(), rate, 2**32 - 1, packing(lengths, place, salt))
        results.append(torch.stack([value, *torch.autograd.grad(value, x, upstream)]).cpu())
    assert torch.equal(*results)


@SHAPES
def test_max_pool_with_ties(device, lengths, width):
    torch.manual_seed(0)
    x = torch.randint(-3, 0, (sum(lengths), width))
    assert_same_values_and_gradients(lambda k, rows, x: k.max_pool(x, rows), lengths, device, x)


def test_max_pool_keeps_nan(device):
    x = torch.eye(3, device=device)
    assert gpu.max_pool(x.masked_fill(x == 1, torch.nan), packing([3], device)).isnan().all()


def test_the_first_use_passes_in_any_mode_and_draws_no_random_number(device):
    def states():
        on_cards = torch.cuda.get_rng_state_all() if device.type == "cuda" else []
        return torch.cat([torch.get_rng_state(), *on_cards])

    before = states()
    with contextlib.ExitStack() as modes:
        modes.enter_context(warnings.catch_warnings(action="error", category=RuntimeWarning))
        modes.enter_context(torch.autocast(device.type))
        modes.enter_context(torch.inference_mode())
        assert checked_kernels(device) is gpu
    assert torch.equal(states(), before)
