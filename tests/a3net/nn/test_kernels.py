"""The fused CPU kernels against the plain PyTorch reference, and the reference against loops."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

import a3net
from a3net.nn.kernels import backend, reference
from a3net.nn.kernels.cpu import operators as cpu
from a3net.nn.kernels.cpu.product import multiply, multiply_transposed, pack, pack_transposed
from a3net.nn.packing import Packing

lengths = st.lists(st.integers(1, 20), min_size=1, max_size=5)
widths = st.sampled_from([1, 3, 8, 16, 37, 100])


def assert_same_values_and_gradients(call, *tensors):
    """The fused kernel in float32 against the reference in float64."""
    results = []
    for kernels, dtype in (cpu, torch.float32), (reference, torch.float64):
        inputs = [tensor.to(dtype).clone().requires_grad_() for tensor in tensors]
        outputs = call(kernels, *inputs)
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        seeded = torch.Generator().manual_seed(1)
        upstream = [torch.randn(out.shape, generator=seeded).to(dtype) for out in outputs]
        results.append([*outputs, *torch.autograd.grad(outputs, inputs, upstream)])
    for fused, plain in zip(*results, strict=True):
        assert_close(fused, plain.float(), rtol=1e-4, atol=2e-6 * max(plain.abs().max().item(), 10))


def assert_same_sru_layer(lengths, width, d, rate=0.2, spread=1.0):
    torch.manual_seed(0)
    rows = Packing.of(lengths).salted(5)
    projection = [torch.randn(width, 2 * d) / width**0.5] if width != 2 * d else []
    assert_same_values_and_gradients(
        lambda kernels, x, weight, bias, projection=None: kernels.sru_layer(
            x, weight, projection, bias, 1.7, rate, 7, rows
        ),
        torch.randn(sum(lengths), width),
        torch.randn(width, 6 * d) * spread / width**0.5,
        torch.randn(2, 2, d),
        *projection,
    )


@given(lengths, st.none() | widths, widths, st.sampled_from([0, 0.2]), st.sampled_from([0.1, 1, 5]))
def test_sru_layer(lengths, width, d, rate, spread):
    assert_same_sru_layer(lengths, width or 2 * d, d, rate, spread)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("width", [5, 6])
@pytest.mark.parametrize("lengths", [[30] * 70, [1, 1500, 1], [900]], ids=len)
def test_sru_layer_over_several_blocks_and_empty_ones(lengths, width, threads):
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        assert_same_sru_layer(lengths, width, d=3)
    finally:
        torch.set_num_threads(before)


def test_the_weight_cache_is_reused_and_notices_every_change():
    torch.manual_seed(0)
    weight, projection = torch.randn(5, 18), torch.randn(5, 6)
    layer = torch.randn(4, 5), weight, projection, torch.zeros(2, 2, 3), 1, 0, 0, Packing.of([4])
    with cpu.weight_cache():
        for change in weight.normal_, weight.data.normal_, projection.data[2, 3:4].neg_:
            packed = cpu._matrix(weight, projection)
            assert cpu._matrix(weight, projection) is packed
            change()
            assert cpu._matrix(weight, projection) is not packed
            assert_close(cpu.sru_layer(*layer), reference.sru_layer(*layer))


def test_sru_layer_saturates_without_overflow_and_keeps_nan():
    x = torch.tensor([[1.0], [-1.0]])
    weight = torch.tensor([[1e4, -1e4, 1e4]]).repeat_interleave(18, dim=1)
    layer = x, weight, torch.ones(1, 18), torch.zeros(2, 2, 9), 1, 0, 0, Packing.of([2])
    assert_close(cpu.sru_layer(*layer), reference.sru_layer(*layer))
    weight[0, 18:36] = torch.nan
    assert cpu.sru_layer(*layer).isnan().all()


@given(st.lists(st.tuples(st.integers(1, 20), st.integers(1, 20)), min_size=1, max_size=5), widths)
def test_attend(sizes, width):
    torch.manual_seed(0)
    a_rows, b_rows = (Packing.of(side) for side in zip(*sizes, strict=True))
    assert_same_values_and_gradients(
        lambda kernels, a, b: kernels.attend(a, b, a_rows, b_rows),
        torch.randn(len(a_rows.owner), width) / 2,
        torch.randn(len(b_rows.owner), width) / 2,
    )


@given(lengths, widths, st.sampled_from([0.1, 1, 100]))
def test_pool(lengths, width, spread):
    torch.manual_seed(0)
    rows, count = Packing.of(lengths), sum(lengths)
    assert_same_values_and_gradients(
        lambda kernels, x, salience, bonus: kernels.pool(x, salience, bonus, rows),
        torch.randn(count, width),
        torch.randn(width) / width**0.5,
        torch.randn(count) * spread,
    )


@given(*[st.integers(0, 40) | st.just(333)] * 3)
def test_products_are_exact_on_whole_numbers_and_stay_inside_their_result(height, depth, width):
    random = np.random.default_rng(0)
    a, b = (random.integers(-9, 9, s).astype(np.float32) for s in [(height, depth), (depth, width)])
    memory = np.full((height + 2, width), np.nan, np.float32)
    write_then_add(a, a.T.copy(), b, b.T.copy(), memory[1:-1])
    assert np.array_equal(memory[1:-1], 2 * a @ b)
    assert np.isnan(memory[[0, -1]]).all()


@numba.njit
def write_then_add(a, a_transposed, b, b_transposed, out):
    multiply(a, pack_transposed(b_transposed), out)
    multiply_transposed(a_transposed, pack(b), out, True)


@given(lengths, widths)
def test_max_pool_with_ties(lengths, width):
    torch.manual_seed(0)
    rows, x = Packing.of(lengths), torch.randint(-3, 0, (sum(lengths), width)).float()
    assert_same_values_and_gradients(lambda kernels, x: kernels.max_pool(x, rows), x)


@given(lengths, widths, st.floats(0, 0.9), st.integers(0, 2**31 - 1))
def test_dropout(lengths, width, rate, salt):
    torch.manual_seed(0)
    rows, x = Packing.of(lengths).salted(salt), torch.randn(sum(lengths), width)
    assert_same_values_and_gradients(lambda kernels, x: kernels.dropout(x, rate, 7, rows), x)


@given(st.lists(st.integers(1, 90), min_size=1, max_size=4), widths, st.sampled_from([0, 0.2]))
def test_dropped_linear(lengths, width, rate):
    torch.manual_seed(0)
    rows = Packing.of(lengths).salted(5)
    assert_same_values_and_gradients(
        lambda kernels, x, weight: kernels.dropped_linear(x, weight, rate, 7, rows),
        torch.randn(sum(lengths), width),
        torch.randn(2, width),
    )


def test_masks_have_the_right_rate_and_are_independent():
    rows, ones = Packing.of([50] * 40), torch.ones(2000, 200)
    mask = cpu.dropout(ones, 0.2, 1, rows) == 0
    assert mask.float().mean().item() == pytest.approx(0.2, abs=0.003)
    others = [
        cpu.dropout(ones, 0.2, 2, rows) == 0,
        cpu.dropout(ones, 0.2, 1, rows.salted(1)) == 0,
        mask.roll(1, 0),
        mask.roll(50, 0),
        mask.roll(1, 1),
    ]
    for other in others:
        assert (mask & other).float().mean().item() == pytest.approx(0.04, abs=0.002)


def test_an_examples_randomness_ignores_its_neighbours():
    alone = Packing.of([5], np.array([42])).salted(3)
    among = Packing.of([9, 5], np.array([7, 42])).salted(3)
    assert torch.equal(alone.noise(6, site=1), among.noise(6, site=1)[9:])


def test_noise_is_standard_gaussian():
    noise = Packing.of([1000]).noise(200, site=0)
    moments = [(noise**power).mean().item() for power in (1, 2, 4)]
    assert moments == pytest.approx([0, 1, 3], abs=0.05)


@pytest.mark.long
def test_an_edit_to_a_shared_file_reaches_the_cached_kernels(tmp_path):
    shutil.copytree(Path(a3net.__file__).parent, tmp_path / "a3net")
    script = (
        "import numpy as np; from a3net.nn.kernels.cpu.dropout import dropout;"
        "x = np.ones((1, 64), 'f'); dropout(np.zeros(1, int), 0, 0.5, x, x); print(x.max())"
    )

    def largest():
        return float(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path))

    assert largest() == 2
    shared = tmp_path / "a3net/nn/kernels/cpu/simd.py"
    shared.write_text(shared.read_text().replace('mul, "fmul"', 'mul, "fadd"'))
    assert largest() == 3


@pytest.mark.long
def test_a_processor_without_wide_vectors_gets_narrow_ones_that_work():
    plain = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    script = (
        "import sys, pytest; from a3net.nn.kernels.cpu.simd import WIDTH; assert WIDTH == 8;"
        "sys.exit(pytest.main(sys.argv[1:]))"
    )
    tests = __file__, "-k", "test_products or test_dropout"
    assert subprocess.call([sys.executable, "-c", script, *tests], env=plain) == 0


def test_float32_on_a_cpu_takes_the_fused_path():
    assert backend(torch.zeros(1)) is cpu
    assert backend(torch.zeros(1, dtype=torch.float64)) is reference
