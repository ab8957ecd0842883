"""All that can be learned about the GPU path without a card."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from a3net.nn.kernels.gpu import check as gpu_check
from a3net.nn.packing import Packing

gpu = pytest.importorskip("a3net.nn.kernels.gpu.operators", reason="needs Triton")

ROOT = Path(__file__).parents[2]
PROGRAMS = ["sru_forward", "sru_backward", "dropout", "max_pool_forward", "max_pool_backward"]
BARE_PYTEST = """
import sys
sys.modules.update(dict.fromkeys(["ray", "mlflow", "jieba"]))  # imports now fail
import pytest
sys.exit(pytest.main(sys.argv[1:]))
"""


def test_the_suite_passes_in_the_interpreter_without_ray_mlflow_or_jieba():
    """In a process of its own, because Triton chooses the interpreter when it is imported."""
    arguments = "-q -rp -p no:cacheprovider --confcutdir=tests/gpu tests/gpu".split()  # noqa: SIM905
    run = subprocess.run(
        [sys.executable, "-c", BARE_PYTEST, *arguments, "-k", "not test_no_card"],
        cwd=ROOT,
        env={**os.environ, "TRITON_INTERPRET": "1", "CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr
    for test in "test_triton_kernels.py::test_sru[", "test_benchmarks.py::test_the_gpu_benchmark":
        assert f"PASSED tests/gpu/{test}" in run.stdout


@pytest.mark.parametrize("capability", [80, 90])
def test_each_program_compiles_to_one_binary_whatever_it_is_given(monkeypatch, capability):
    """Triton's own launcher picks the binary, for a card that only has a name."""
    from triton.backends.compiler import GPUTarget
    from triton.runtime import driver

    binaries = {name: {} for name in PROGRAMS}
    named_card = SimpleNamespace(
        get_current_device=lambda: f"sm_{capability}",
        get_current_stream=lambda device: 0,
        get_current_target=lambda: GPUTarget("cuda", capability, 32),
    )

    def compile_only(program, grid, *arguments):
        binary = program.warmup(*arguments, grid=grid)
        binaries[program.__name__][binary.hash] = binary

    monkeypatch.setattr(driver, "_active", named_card)
    monkeypatch.setattr(gpu, "_launch", compile_only)
    with pytest.raises(ArithmeticError):  # nothing ran
        gpu_check._compare(gpu, torch.device("cpu"))
    # Triton would specialise on ones, on multiples of 16 and on aligned addresses.
    for salt, (n, d) in enumerate([(1, 1), (16, 16), (5, 100)] * 16):
        rows = Packing.of([n]).salted(salt)
        x = torch.zeros(n * d + 1, requires_grad=True)[salt % 2 :][: n * d].view(n, d)
        u = gpu.dropout(x, salt / 64, 3, rows)[:, None, None].repeat(1, 3, 2, 1)
        h = gpu.sru(u, u[:, 0], torch.zeros(2, 2, d), 1, rows)
        gpu.max_pool(h.flatten(1), rows).sum().backward()

    for name in PROGRAMS:
        (binary,) = binaries[name].values()
        assert f".target sm_{capability}" in binary.asm["ptx"]
        assert binary.asm["cubin"].startswith(b"\x7fELF")
        assert "f64" not in binary.asm["ttir"]
