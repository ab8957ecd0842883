"""The benchmarks compare like with like, and run. Nothing here looks at a time."""

import json

import numpy as np
import torch
from torch import nn
from torch.testing import assert_close

from a3net.config import A3NetConfig
from a3net.models.a3net import A3Net
from a3net.models.character_inputs import FeatureInputs
from a3net.nn.layers import BiSRU
from benchmarks import contest, gpu_step
from benchmarks.peers import PaddedA3Net
from benchmarks.synthetic import synthetic_pairs

SMALL = A3NetConfig(embedding=8, hidden=6, encoder_layers=2, fusion_layers=2)


class PaddedBiSRU(BiSRU):
    def forward(self, x, shape):
        return shape.rows.pad(super().forward(shape.rows.unpad(x), shape.rows), fill=9)


def test_the_peers_network_is_ours_but_for_the_recurrent_layers():
    torch.manual_seed(0)
    pairs, vocabulary = synthetic_pairs(3)
    inputs = FeatureInputs(SMALL, vocabulary)
    ours, peer = A3Net(inputs), PaddedA3Net(inputs, PaddedBiSRU)
    nn.init.ones_(ours.pointer.start_to_end)
    weights = {name.removeprefix("pointer."): value for name, value in ours.state_dict().items()}
    weights["similarity"] = weights.pop("attention.weight")
    peer.load_state_dict(weights)
    batch = inputs.collate(pairs, np.arange(3), 0)
    assert_close(peer.double().eval().loss(batch), ours.double().eval().loss(batch))


def test_useful_flops_at_the_papers_sizes():
    config, ([pair], vocabulary) = A3NetConfig(), synthetic_pairs(1)
    passage_weights = (128 + 600) * 800 + 4 * 200 * 600  # two layers also project their highway
    question_weights = 64 * 800 + 3 * 200 * 600
    wanted = 6 * (passage_weights * len(pair.passage) + question_weights * len(pair.question))
    inputs = FeatureInputs(config, vocabulary)
    batch = inputs.collate([pair], np.arange(1), 0)
    assert contest.useful_flops(A3Net(inputs), batch) == wanted


def test_the_gpu_benchmark_runs_on_the_cpu(monkeypatch, short_texts):
    monkeypatch.setitem(contest._PRODUCTS, "cpu", [(8, 8, 8)])
    result = json.loads(json.dumps(gpu_step.measure(torch.device("cpu"), 1, 2, SMALL)))
    figures = result["sorted"]
    assert figures["speedup"]["lstm"] == figures["seconds"]["lstm"] / figures["seconds"]["ours"]
    assert result["launches"] == dict.fromkeys(figures["seconds"], 0)
    assert "Speed against nn.LSTM, packed" in gpu_step.report(result)
