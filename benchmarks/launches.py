"""The operators and host-to-device copies in a training step, counted without a card.

The step runs on the meta device, along the GPU's path. An operator is a Triton launch, or a PyTorch
operator that computes: views and allocations launch nothing. On a card an operator may be several
kernels; `benchmarks.gpu` counts those.
"""

import argparse
import json
from collections import Counter
from collections.abc import Callable
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from a3net.config import A3NetConfig
from a3net.models import build_model
from a3net.models.character_inputs import FeatureInputs
from a3net.nn.crf import CRF
from benchmarks.contenders import ADVERSARIAL, training_step
from benchmarks.contest import BATCH_SIZE
from benchmarks.synthetic import synthetic_pairs

META = torch.device("meta")
_NO_LAUNCH = ("empty", "new_empty", "_unsafe_view")


class _Counter(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.counts = Counter({"operators": 0, "copies": 0})

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None):
        result = operator(*args, **(kwargs or {}))
        tensors = [x for x in tree_leaves((args, result)) if torch.is_tensor(x)]
        name = operator.overloadpacket.__name__
        if not any(x.is_meta for x in tensors) or operator.is_view or name.startswith(_NO_LAUNCH):
            return result
        is_copy = name in ("_to_copy", "copy_") and any(x.is_cpu for x in tensors)
        self.counts["copies" if is_copy else "operators"] += 1
        return result


def count(work: Callable[[], object]) -> dict[str, int]:
    """The operators and copies of `work`, after one call that makes the optimiser's state."""
    from a3net.nn.kernels.gpu import operators

    counter = _Counter()

    def launch(program: Any, grid: Any, *arguments: Any) -> None:
        copied = sum(torch.is_tensor(x) and not x.is_contiguous() for x in arguments)
        counter.counts["operators"] += 1 + copied

    with (
        patch("a3net.nn.kernels._fused", lambda device: operators),
        patch.object(operators, "_launch", launch),
        patch("torch.nn.utils.clip_grad._device_has_foreach_support", lambda device: True),
    ):
        work()
        counter.counts["operators"] = 0
        with counter:
            work()
    return dict(counter.counts)


def count_crf(longest: int) -> dict[str, int]:
    """The CRF's loss and its backward pass."""
    crf, labels = CRF(4).to(META), torch.zeros(BATCH_SIZE, longest, dtype=torch.long, device=META)
    scores, real = torch.zeros(*labels.shape, 4, device=META, requires_grad=True), labels == 0
    inputs = [scores, *crf.parameters()]
    return count(lambda: torch.autograd.grad(crf.loss(scores, labels, real).sum(), inputs))


def measure(config: A3NetConfig | None = None, size: int = BATCH_SIZE) -> dict[str, Any]:
    pairs, vocabulary = synthetic_pairs(size)
    inputs = FeatureInputs(config or A3NetConfig(), vocabulary)
    batch, counts = inputs.collate(pairs, np.arange(size), 0), {}
    for name in "plain", *ADVERSARIAL:
        step = training_step(build_model(inputs).to(META), ADVERSARIAL.get(name))
        counts[name] = count(lambda step=step: step(batch))
    return counts | {f"crf_{longest}_words": count_crf(longest) for longest in (400, 1000)}


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    print(json.dumps(measure(), indent=2))
