"""What a step costs a card, counted on the meta device."""

from dataclasses import dataclass

import pytest
import torch

from a3net.config import A3NetConfig
from a3net.nn.batch import Batch
from benchmarks import launches

pytest.importorskip("a3net.nn.kernels.gpu.operators", reason="needs Triton")


@dataclass(frozen=True)
class Foreign(Batch):
    mask: torch.Tensor
    encoded: dict
    more: tuple
    name: str


def foreign_batch():
    ids = torch.arange(12).view(3, 4)
    encoded = {"ids": ids, "same": ids, "transposed": ids.T, "none": torch.ones(0, 2)}
    more = torch.tensor(2.5, dtype=torch.float64), [torch.rand(3).half()]
    return Foreign(torch.tensor([True, False, True]), encoded, more, "text")


def assert_same_tensors(moved, batch):
    assert moved.name == batch.name
    for part in "mask", "encoded", "more":
        got, wanted = getattr(moved, part), getattr(batch, part)
        torch.testing.assert_close(got, wanted, rtol=0, atol=0, check_device=False)


def test_the_counter_counts_work_and_copies_but_not_views():
    x = torch.ones(2, 3)
    counts = launches.count(lambda: (x.to("meta").T[0] + x.to("meta").sum(1), x * 2))
    assert counts == {"operators": 2, "copies": 2}


def test_a_step_takes_one_copy_and_the_crf_few_operators(short_texts):
    counts = launches.measure(A3NetConfig(embedding=8, hidden=6), size=2)
    for name, most in {"plain": 320, "adversarial_shared": 640, "adversarial_fresh": 690}.items():
        assert counts[name]["copies"] == 1
        assert counts[name]["operators"] <= most
    assert counts["crf_1000_words"]["operators"] < 200


def test_any_batch_moves_whole_in_one_copy():
    batch = foreign_batch()
    assert launches.count(lambda: batch.to(launches.META)) == {"operators": 0, "copies": 1}
    assert batch.to(launches.META).more[1][0].is_meta
    assert_same_tensors(batch._in_buffer(batch._gather(pinned=False)), batch)


def test_a_batch_reaches_a_card_unchanged(card):
    batch = foreign_batch()
    assert batch.pin_memory().mask.is_pinned()
    for moved in batch.to(card), batch.pin_memory().to(card):
        assert moved.encoded["ids"].device == card
        assert_same_tensors(moved, batch)
