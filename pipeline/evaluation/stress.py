"""The `stress` stage: a model's scores when its input is perturbed."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from rich.progress import track

from a3net.inference.reading import Reading, read
from a3net.models.base import Model
from a3net.nn.batch import Batch
from a3net.objectives.adversary import Adversary
from a3net.scoring import Lexicon, score
from a3net.text.pairs import Pair
from a3net.text.segmentation import segment
from pipeline.console import messages
from pipeline.data.occurrences import find_occurrences
from pipeline.evaluation.perturbations import KINDS, perturb
from pipeline.evaluation.predictions import given_answers
from pipeline.evaluation.stress_examples import EPSILONS, Example

_TARGETS = ("w_p", "v_hat_p")  # the paper's; a model that has neither is attacked on its first
_ATTACKS: dict[str, dict[str, Any]] = {
    "adversarial": {},
    "noise": {"kind": "noise"},
    "pgd": {"kind": "pgd", "steps": 5, "relative": True},
}
_PGD_EPSILONS = 2  # It costs a pass a step, so of the default ε only the largest get it.


class StressTest:
    """The perturbed texts are made once, and are the same for every model."""

    def __init__(self, examples: Sequence[Example], lexicon: Lexicon, seed: int = 0) -> None:
        self._golds, self._lexicon = [example.answers for example in examples], lexicon
        questions = [segment(example.question) for example in examples]
        others = [example.passage for example in examples]
        self._clean = [
            Pair(question, segment(example.passage), _occurrences(example))
            for question, example in zip(questions, examples, strict=True)
        ]
        self._changed = {}
        for kind in KINDS:
            rng = random.Random(f"{seed} {kind}")
            texts = (perturb(kind, e.question, e.passage, e.answers, rng, others) for e in examples)
            self._changed[kind] = list(map(Pair, questions, map(segment, texts)))

    def measure(self, model: Model, epsilons: Sequence[float] = EPSILONS) -> dict[str, Any]:
        conditions: list[tuple[str, float | None]] = [("clean", None)]
        if model.config.targets:
            conditions += [(kind, e) for kind in ("adversarial", "noise") for e in sorted(epsilons)]
            strongest = EPSILONS[-_PGD_EPSILONS:] if epsilons == EPSILONS else sorted(epsilons)
            conditions += [("pgd", epsilon) for epsilon in strongest]
        conditions += [(kind, None) for kind in KINDS]
        results = []
        quiet = not messages.is_terminal
        for kind, epsilon in track(
            conditions, "Stress", console=messages, transient=True, disable=quiet
        ):
            answers = [given_answers(model, r) for r in self._read(model, kind, epsilon)]
            scores = score(self._golds, answers, self._lexicon)
            f1 = {name: scores[name]["f1"] for name in ("strict", "fuzzy")}
            results.append({"kind": kind, "epsilon": epsilon, **f1})
        return {
            "pairs": len(self._golds),
            "comparable": scores["comparable"],
            "conditions": results,
        }

    def _read(self, model: Model, kind: str, epsilon: float | None) -> list[Reading]:
        if epsilon is None:
            return read(model, self._changed.get(kind, self._clean))
        own = model.config.targets
        targets = [target for target in _TARGETS if target in own] or own[:1]
        adversary = Adversary(model, dict.fromkeys(targets, epsilon), **_ATTACKS[kind])
        return read(model, self._clean, around=partial(_attacked, model, adversary))


def _occurrences(example: Example) -> np.ndarray:
    return np.array(find_occurrences(example.passage, example.answers), np.int32).reshape(-1, 2)


@contextmanager
def _attacked(model: Model, adversary: Adversary, batch: Batch) -> Iterator[None]:
    model.requires_grad_(False)  # only the targets' gradients are wanted
    # cuDNN's LSTM has no backward pass in evaluation mode.
    with_cudnn, torch.backends.cudnn.enabled = torch.backends.cudnn.enabled, False
    try:
        with adversary.perturbed(partial(model.loss, batch)):
            yield
    finally:
        torch.backends.cudnn.enabled = with_cudnn
