"""Each problem that a node can have is named with its remedy. The rest runs on a cluster."""

import sys

import pytest
import torch

import a3net.nn.kernels.gpu
from a3net.nn.devices import NO_CARD, cuda_problem
from a3net.nn.kernels import reference
from pipeline.doctor import checks
from pipeline.storage import Location


def test_a_version_that_differs_from_the_drivers_is_named():
    own = checks.installed_versions()
    assert checks.check_versions(own).ok
    finding = checks.check_versions(own | {"torch": "1.0"})
    assert not finding.ok
    assert finding.message.startswith(f"torch is {own['torch']}, and 1.0 on the driver. Install")


@pytest.mark.parametrize(
    ("tools", "remedy"),
    [([], "install gcc"), (["gcc"], "python3-dev"), (["gcc", "Python.h"], "Install the Triton")],
)
def test_a_fallback_comes_with_the_missing_piece(monkeypatch, tmp_path, tools, remedy):
    for name in tools:
        (tmp_path / name).touch(mode=0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setattr(checks.sysconfig, "get_path", lambda *_: tmp_path)
    monkeypatch.setattr("a3net.nn.kernels.gpu.check.FALLBACKS", {})
    monkeypatch.setitem(sys.modules, "a3net.nn.kernels.gpu.operators", None)
    monkeypatch.delattr(a3net.nn.kernels.gpu, "operators", raising=False)
    finding = checks.check_gpu_kernels()
    assert not finding.ok
    assert "ModuleNotFoundError" in finding.message
    assert remedy in finding.message


def test_wrong_cpu_kernels_are_caught(monkeypatch):
    assert checks.check_cpu_kernels().ok
    wrong = "a3net.nn.kernels.cpu.operators.sru_layer"
    monkeypatch.setattr(wrong, lambda *arguments: reference.sru_layer(*arguments) + 0.01)
    assert not checks.check_cpu_kernels().ok


def test_a_failing_cudnn_points_at_the_library_path(monkeypatch):
    def fail(*_):
        raise RuntimeError("cuDNN version incompatibility")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.nn.LSTM, "cuda", fail)
    monkeypatch.setenv("LD_LIBRARY_PATH", "/usr/local/cuda/lib64")
    finding = checks.check_cards(1)
    assert not finding.ok
    assert "incompatibility. LD_LIBRARY_PATH may shadow" in finding.message


def test_a_workspace_that_cannot_be_written_is_named(tmp_path):
    probe = tmp_path / ("p" * 250)  # a longer name is refused, to root too
    probe.touch()
    finding = checks.check_workspace(Location(probe))
    assert not finding.ok
    assert finding.message.startswith("Cannot write")


@pytest.mark.skipif(cuda_problem() != NO_CARD, reason="this machine has a card")
def test_the_gpu_that_ray_counts_on_a_mac_is_no_missing_card(monkeypatch):
    assert not checks.check_cards(1).ok
    monkeypatch.setattr("platform.system", lambda: "Darwin")
    assert checks.check_cards(1).ok
