"""Each reason for having no GPU gets its own message. The driver is a stand-in."""

from types import SimpleNamespace

import pytest
import torch

from a3net.errors import InputError
from a3net.nn import devices
from a3net.nn.devices import available_device, find_device


@pytest.fixture
def machine(monkeypatch, tmp_path):
    def build(driver=None, status=0, torch_for="13.0", pci=(), visible=None):
        def load(name):
            if driver is None:
                raise OSError(f"{name}: cannot open shared object file")
            return SimpleNamespace(
                cuInit=lambda flags: status,
                cuDriverGetVersion=lambda out: setattr(out._obj, "value", driver),
            )

        for number, (vendor, kind) in enumerate(pci):
            (tmp_path / str(number)).mkdir()
            (tmp_path / f"{number}/vendor").write_text(f"{vendor}\n")
            (tmp_path / f"{number}/class").write_text(f"{kind}\n")
        monkeypatch.setattr(devices, "_PCI_DEVICES", tmp_path)
        monkeypatch.setattr(devices.ctypes, "CDLL", load)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
        monkeypatch.setattr(torch.version, "cuda", torch_for)
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        if visible is not None:
            monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)

    return build


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({"pci": [("0x8086", "0x030000"), ("0x10de", "0x020000")]}, "has no NVIDIA card"),
        ({"torch_for": None}, "has no NVIDIA card"),
        ({"driver": 13000, "status": 100}, "has no NVIDIA card"),
        ({"pci": [("0x10de", "0x030200")]}, "card but no driver"),
        ({"driver": 13000, "status": 100, "visible": ""}, "CUDA_VISIBLE_DEVICES is ''"),
        ({"driver": 13000, "torch_for": None}, "is a CPU build.*Install a CUDA build"),
        ({"driver": 12040}, r"too old: it supports CUDA 12\.4.*built for 13\.0"),
        ({"driver": 12040, "status": 803, "torch_for": "12.8"}, r"does not start \(.* 803\)"),
    ],
)
def test_cuda_is_refused_with_the_cause(machine, parts, cause):
    machine(**parts)
    with pytest.raises(InputError, match=f"--device cuda.*{cause}.*--device cpu"):
        find_device("cuda")
    with pytest.raises(InputError, match=f"'cuda:1'.*{cause}"):
        available_device(torch.device("cuda", 1))
    assert find_device("auto") == torch.device("cpu")


def test_a_card_beyond_the_last_is_refused(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert available_device("cuda:1") == torch.device("cuda", 1)
    with pytest.raises(InputError, match=r"no device 'cuda:2'\. This machine has cuda:0, cuda:1"):
        available_device("cuda:2")


@pytest.mark.parametrize("name", ["mps", "xpu", "xla", "hpu"])
def test_another_accelerator_that_is_not_there_is_refused(name):
    if getattr(torch.accelerator.current_accelerator(), "type", None) == name:
        pytest.skip(f"this PyTorch has {name}")
    with pytest.raises(InputError, match=f"cannot use the device '{name}'"):
        available_device(name)


@pytest.mark.parametrize("name", ["cdua", "gpu", "", "cuda:x", None])
def test_a_name_that_is_no_device_is_refused(name):
    with pytest.raises(InputError, match="There is no device"):
        available_device(name)


def test_the_cpu_is_there_by_any_name():
    assert {available_device(d).type for d in ("cpu", "cpu:0", torch.device("cpu"))} == {"cpu"}
