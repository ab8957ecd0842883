"""Whatever is wrong with the Triton kernels, the reference takes over, and says so."""

import sys
from types import SimpleNamespace

import pytest
import torch

import a3net.nn.kernels.gpu
from a3net.nn.kernels import backend, reference
from a3net.nn.kernels.gpu.check import checked_kernels

CPU = torch.device("cpu")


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
