"""A model's answers when its input is perturbed."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch

from a3net.inference.reading import Reading, read
from a3net.models.base import Model
from a3net.nn.batch import Batch
from a3net.objectives.adversary import Adversary
from a3net.scoring.metrics import Answers
from a3net.text.pairs import Pair
from a3net.text.segmentation import Text, segment
from pipeline.data.occurrences import answer_occurrences
from pipeline.evaluation.given_answers import given_answers
from pipeline.evaluation.perturbations import Perturber
from pipeline.evaluation.progress import with_progress
from pipeline.evaluation.tests import EPSILONS, Condition
from pipeline.ingest import Question

_TARGETS = ("w_p", "v_hat_p")  # the paper's; a model that has neither is attacked on its first
_ATTACKS: dict[str, dict[str, Any]] = {
    "adversarial": {},
    "noise": {"kind": "noise"},
    "pgd": {"kind": "pgd", "steps": 5, "relative": True},
}
_PGD_EPSILONS = 2  # It costs a pass a step, so of the default ε only the largest get it.


class Stress:
    """Answers positive pairs under each condition. All models get the same changed texts."""

    def __init__(
        self,
        questions: Sequence[Question],
        epsilons: Sequence[float] = EPSILONS,
        seed: int = 0,
        abstain: bool = False,
    ) -> None:
        pairs = [(question.text, p) for question in questions for p in question.passages]
        perturb = Perturber([passage.text for _, passage in pairs])
        cut = partial(segment, segmentation="jieba" if perturb.is_chinese else "unicode")
        asked = [cut(text) for text, _ in pairs]
        self._epsilons, self._abstain, self._changed = epsilons, abstain, {}
        self._clean = [
            _labelled(question, cut(passage.text), passage.answers)
            for question, (_, passage) in zip(asked, pairs, strict=True)
        ]
        for kind in perturb.kinds:
            rng = random.Random(f"{seed} {kind}")
            texts = (perturb(kind, text, p.text, p.answers, rng) for text, p in pairs)
            self._changed[kind] = list(map(Pair, asked, map(cut, texts)))

    def __call__(self, model: Model, progress: bool = False) -> dict[Condition, Answers]:
        conditions: list[Condition] = [("clean", None)]
        if model.config.targets:
            sizes = sorted(self._epsilons)
            conditions += [(kind, size) for kind in ("adversarial", "noise") for size in sizes]
            strongest = sizes[-_PGD_EPSILONS:] if self._epsilons == EPSILONS else sizes
            conditions += [("pgd", size) for size in strongest]
        conditions += [(kind, None) for kind in self._changed]
        abstain = self._abstain and model.config.can_abstain
        answers = (
            [given_answers(model, r, abstain) for r in self._read(model, *c)] for c in conditions
        )
        shown = with_progress(answers, len(conditions), "Conditions") if progress else answers
        return dict(zip(conditions, shown, strict=True))

    def _read(self, model: Model, kind: str, epsilon: float | None) -> list[Reading]:
        if epsilon is None:
            return read(model, self._changed.get(kind, self._clean))
        own = model.config.targets
        targets = [target for target in _TARGETS if target in own] or own[:1]
        adversary = Adversary(model, dict.fromkeys(targets, epsilon), **_ATTACKS[kind])
        return read(model, self._clean, around=partial(_attacked, model, adversary))


def _labelled(question: Text, passage: Text, answers: Sequence[str]) -> Pair:
    spans = answer_occurrences(passage, answers)
    return Pair(question, passage, np.array(spans, np.int32).reshape(-1, 2))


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
