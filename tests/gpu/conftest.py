"""These tests stand alone: with --confcutdir=tests/gpu they need neither Ray, MLflow nor jieba."""

import os

import pytest
import torch


@pytest.fixture(autouse=True)
def one_thread():
    """The tensors are tiny, and on a busy machine threads would spend their time waiting."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def short_texts(monkeypatch):
    """Synthetic questions and passages of about three words."""
    for name in "_QUESTION", "_PASSAGE":
        monkeypatch.setattr(f"benchmarks.synthetic.{name}", (3, 0.4))


@pytest.fixture
def card(monkeypatch):
    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA card")
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    return torch.device("cuda", torch.cuda.device_count() - 1)  # not the current one, if possible


@pytest.fixture
def device(request):
    """Where Triton's programs run: on a card, or on the CPU under Triton's interpreter."""
    if os.environ.get("TRITON_INTERPRET") == "1":
        return torch.device("cpu")
    return request.getfixturevalue("card")
