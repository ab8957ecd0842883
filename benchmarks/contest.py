"""Time training steps side by side.

A round takes one batch of each order and gives it to every contender in turn. A ratio is the median
over rounds of the ratio on one batch, so neither a batch's size nor a slow spell favours anyone.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from statistics import median
from typing import Any

import numpy as np
import torch
from torch import nn

from a3net.errors import InputError
from a3net.models.a3net import A3Net
from a3net.models.character_inputs import FeatureInputs
from a3net.nn.batch import PackedBatch
from a3net.nn.layers import SRULayer
from a3net.text.pairs import Pair
from benchmarks.contenders import ADVERSARIAL, PEERS, Step
from pipeline.training.device import describe_device

BATCH_SIZE = 64
ORDERS = "shuffled", "sorted"
LABELS = {
    "ours": "ours",
    "sru": "the sru package",
    "lstm": "nn.LSTM, packed",
    "lstm_padded": "nn.LSTM, padded",
    "adversarial_fresh": "adversarial, fresh masks",
    "adversarial_shared": "adversarial, shared masks",
}
# Rows, inputs and outputs of the products that set the limit.
_PRODUCTS = {
    "cpu": [(4096, 200, 600), (1024, 1024, 1024), (2048, 2048, 2048)],
    "cuda": [(4096, 4096, 4096), (8192, 8192, 8192)],
}


def choose_batches(
    pairs: Sequence[Pair], inputs: FeatureInputs, rounds: int, size: int
) -> dict[str, list[PackedBatch]]:
    """A batch a round of each order. The sorted ones are spread evenly from short to long."""
    if rounds < 1 or len(pairs) < size:
        raise InputError(
            f"At least 1 round and {size} pairs are needed, not {rounds} and {len(pairs)}."
        )
    random = np.random.default_rng(0)
    by_length = np.argsort([len(pair.passage) for pair in pairs], kind="stable")
    starts = ((np.arange(rounds) + 0.5) / rounds * (len(pairs) - size)).astype(int)
    chosen = {
        "shuffled": [random.choice(len(pairs), size, replace=False) for _ in range(rounds)],
        "sorted": [by_length[start : start + size] for start in starts],
    }
    return {
        order: [inputs.collate([pairs[i] for i in rows], rows, 0) for rows in batches]
        for order, batches in chosen.items()
    }


def compete(
    steps: Mapping[str, Step],
    batches: Mapping[str, list[PackedBatch]],
    model: A3Net,
    device: torch.device,
) -> dict[str, Any]:
    """The figures of each order. `model` only says how many weights a token meets."""
    for step in steps.values():
        step(batches["sorted"][0])  # compiles, and makes the optimiser's state
    names, rounds, limit = list(steps), len(batches["sorted"]), 0.0
    seconds = {order: {name: np.zeros(rounds) for name in names} for order in ORDERS}
    for turn in range(rounds):
        limit = max(limit, _product_rate(device))
        first = turn % len(names)
        for order in ORDERS:
            for name in names[first:] + names[:first]:
                work = partial(steps[name], batches[order][turn])
                seconds[order][name][turn] = _seconds(work, device)
    return {
        "hardware": hardware(device),
        "rounds": rounds,
        "batch_size": len(batches["sorted"][0].answers),
        "product_gflops": limit / 1e9,
        **{order: _figures(seconds[order], batches[order], model, limit) for order in ORDERS},
    }


def _figures(
    seconds: Mapping[str, np.ndarray], batches: Sequence[PackedBatch], model: A3Net, limit: float
) -> dict[str, Any]:
    ours = seconds["ours"]
    rate = float(median([useful_flops(model, batch) for batch in batches] / ours))
    ratios = {name: float(median(times / ours)) for name, times in seconds.items()}
    return {
        "seconds": {name: float(median(times)) for name, times in seconds.items()},
        "speedup": {name: ratios[name] for name in PEERS if name in ratios},
        "adversarial_cost": {name: ratios[name] for name in ADVERSARIAL if name in ratios},
        "useful_gflops": rate / 1e9,
        "useful_share": rate / limit,
    }


def useful_flops(model: A3Net, batch: PackedBatch) -> int:
    """The SRU projections on real tokens, forward and backward: 6 a weight a token."""

    def weights(*stacks: nn.Module) -> int:
        layers = [m for stack in stacks for m in stack.modules() if isinstance(m, SRULayer)]
        matrices = [matrix for layer in layers for matrix in (layer.weight, layer.projection)]
        return sum(matrix.numel() for matrix in matrices if matrix is not None)

    passages = weights(model.passage_encoder, model.fusion) * len(batch.passage.rows.owner)
    return 6 * (passages + weights(model.question_encoder) * len(batch.question.rows.owner))


def _product_rate(device: torch.device) -> float:
    """The best rate of PyTorch's BLAS and, on a CPU, of NumPy's, which is faster on some."""
    rates = []
    for n, k, m in _PRODUCTS[device.type]:
        a, b, out = (torch.rand(shape, device=device) for shape in [(n, k), (k, m), (n, m)])
        products = [partial(torch.mm, a, b, out=out)]
        if device.type == "cpu":
            products.append(partial(np.dot, a.numpy(), b.numpy(), out.numpy()))
        for product in products:
            rates.append(2 * n * k * m / min(_seconds(product, device) for _ in range(2)))
            time.sleep(0.1)  # until that library's idle threads stop spinning
    return max(rates)


def _seconds(work: Callable[[], object], device: torch.device) -> float:
    finish = torch.get_device_module(device).synchronize
    finish(device)
    start = time.perf_counter()
    work()
    finish(device)
    return time.perf_counter() - start


def hardware(device: torch.device) -> str:
    places = dict.fromkeys([device, torch.device("cpu")])
    return "; ".join([*map(describe_device, places), f"PyTorch {torch.__version__}"])


def table(result: Mapping[str, Any]) -> str:
    """The figures as Markdown."""

    def rows(key: str, label: str, form: Callable[[float], str]) -> list[list[str]]:
        return [
            [label.format(LABELS[name]), *(form(result[order][key][name]) for order in ORDERS)]
            for name in result["shuffled"][key]
        ]

    cells = [
        ["Figure", "Shuffled", "Sorted"],
        ["---"] * 3,
        *rows("seconds", "Step: {}", lambda seconds: f"{1000 * seconds:.1f} ms"),
        *rows("speedup", "Speed against {}", "{:.1f}×".format),
        *rows("adversarial_cost", "Multiple of a plain step: {}", "{:.2f}×".format),
        ["Useful GFLOP/s", *(f"{result[order]['useful_gflops']:.0f}" for order in ORDERS)],
        ["Share of the product rate", *(f"{result[o]['useful_share']:.0%}" for o in ORDERS)],
    ]
    width = max(len(row[0]) for row in cells)
    return "\n".join(
        [
            result["hardware"],
            f"Batches of {result['batch_size']}, medians of {result['rounds']} rounds. "
            f"Best float32 matrix-product rate: {result['product_gflops']:.0f} GFLOP/s.\n",
            *(f"| {label:{width}} | {a:>10} | {b:>10} |" for label, a, b in cells),
        ]
    )
