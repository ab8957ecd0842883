"""Whatever is wrong with the Triton kernels, the reference takes over, and says so."""

import functools
import sys
import warnings
from types import SimpleNamespace

import pytest
import torch

import a3net.nn.kernels.gpu
from a3net.nn.kernels import backend, reference
from a3net.nn.kernels.gpu.check import FALLBACKS, checked_kernels
from pipeline.training.device import check_kernels, describe_kernels

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def no_trace():
    """Later trainings in this process must not record these tests' fallbacks."""
    yield
    FALLBACKS.pop(CPU, None)


def install(monkeypatch, **changes):
    kernels = SimpleNamespace(**{**vars(reference), **changes})
    monkeypatch.setitem(sys.modules, "a3net.nn.kernels.gpu.operators", kernels)
    monkeypatch.setattr(a3net.nn.kernels.gpu, "operators", kernels, raising=False)
    return kernels


def crash(*arguments):
    raise RuntimeError("no C compiler")


def wrong_gradient(u, highway, bias, scale, rows):
    return reference.sru(u, highway, bias + (bias - bias.detach()) / 100, scale, rows)


def test_kernels_that_agree_are_used(monkeypatch):
    kernels = install(monkeypatch)
    assert checked_kernels(CPU) is kernels


@pytest.mark.parametrize(
    ("name", "kernel", "cause"),
    [
        ("sru", crash, "RuntimeError: no C compiler"),
        ("sru", lambda *x: reference.sru(*x) + 1e-3, "sru differs"),
        ("sru", wrong_gradient, "sru differs"),
        (
            "dropout",
            lambda x, rate, _, rows: reference.dropout(x, rate, 0, rows),
            "dropout differs",
        ),
        ("max_pool", lambda *x: reference.max_pool(*x) * torch.nan, "max_pool differs"),
    ],
)
def test_a_faulty_kernel_falls_back_loudly(monkeypatch, name, kernel, cause):
    install(monkeypatch, **{name: kernel})
    with torch.no_grad(), pytest.warns(RuntimeWarning, match=f"FAILED THEIR CHECK.*{cause}"):
        assert checked_kernels(CPU) is reference


def test_without_triton_a_card_gets_the_reference_and_one_warning(monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", None)
    for name in "operators", "programs":
        monkeypatch.delitem(sys.modules, f"a3net.nn.kernels.gpu.{name}", raising=False)
        monkeypatch.delattr(a3net.nn.kernels.gpu, name, raising=False)
    x = SimpleNamespace(dtype=torch.float32, device=torch.device("cuda", 99))
    with pytest.warns(RuntimeWarning, match="ModuleNotFoundError.*triton") as caught:
        assert [backend(x), backend(x)] == [reference, reference]
    assert len(caught) == 1


@pytest.mark.filterwarnings("error")
def test_the_switch_skips_the_kernels_quietly(monkeypatch):
    install(monkeypatch, sru=crash)
    monkeypatch.setenv("A3NET_TRITON", "0")
    assert checked_kernels(CPU) is reference


def test_a_fallback_on_another_rank_is_recorded_and_a_worker_prints_its_own(monkeypatch, capsys):
    install(monkeypatch, sru=crash)
    monkeypatch.setattr("a3net.nn.kernels._fused", functools.cache(checked_kernels))
    with warnings.catch_warnings(action="ignore"):  # as `ray up` sets it
        check_kernels(CPU)
    assert "FAILED THEIR CHECK" in capsys.readouterr().err

    rank_one = SimpleNamespace(all_gather=lambda own: [("triton", None), own, own])
    assert describe_kernels(CPU, rank_one) == {
        "kernels": f"triton, {reference.NAME}",
        "kernel_fallback": "RuntimeError: no C compiler",
    }
