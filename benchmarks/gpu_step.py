"""A training step on a GPU at the paper's sizes, against cuDNN's LSTM, on synthetic batches.

A step includes the copy of its pinned batch to the card. Everyone runs in float32 without TF32.
See `peers` for what the peers are, and `contest` for the method.
"""

from typing import Any

import torch
from torch.profiler import DeviceType, ProfilerActivity, profile

from a3net.config import A3NetConfig
from a3net.models.a3net import A3Net
from a3net.models.character_inputs import FeatureInputs
from a3net.nn.batch import PackedBatch
from a3net.nn.kernels import backend
from benchmarks.contenders import Step, contender
from benchmarks.contest import BATCH_SIZE, LABELS, choose_batches, compete, table
from benchmarks.synthetic import synthetic_pairs

ROUNDS = 50


def measure(
    device: torch.device,
    rounds: int = ROUNDS,
    batch_size: int = BATCH_SIZE,
    config: A3NetConfig | None = None,
) -> dict[str, Any]:
    pairs, vocabulary = synthetic_pairs(rounds * batch_size)
    inputs = FeatureInputs(config or A3NetConfig(), vocabulary)
    batches = choose_batches(pairs, inputs, rounds, batch_size)
    if device.type == "cuda":
        batches = {order: [b.pin_memory() for b in some] for order, some in batches.items()}
    steps = {name: contender(name, inputs, device) for name in LABELS if name != "sru"}
    result = compete(steps, batches, A3Net(inputs), device)
    result["kernels"] = backend(torch.zeros(1, dtype=torch.float32, device=device)).NAME
    # Last, because a profiler that has once been attached slows every later launch.
    batch = batches["shuffled"][0]
    result["launches"] = {name: _launches(step, batch, device) for name, step in steps.items()}
    return result


def _launches(step: Step, batch: PackedBatch, device: torch.device) -> int:
    """The kernels and copies that the card runs in one step."""
    with profile(activities=[getattr(ProfilerActivity, device.type.upper())]) as trace:
        step(batch)
        torch.get_device_module(device).synchronize(device)
    on_card = (event for event in trace.events() if event.device_type == DeviceType.CUDA)
    return sum(not event.is_user_annotation for event in on_card)


def report(result: dict[str, Any]) -> str:
    launches = (f"  {LABELS[name]}: {count}" for name, count in result["launches"].items())
    lines = table(result), f"\nKernels: {result['kernels']}", "Launches a step:", *launches
    return "\n".join(lines)
