"""Pairs that adversarial training fixed and broke."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from pipeline.report.document import Answer, Example, Examples, counted
from pipeline.report.results import Results

_SHOWN = 5
_CONTEXT = 90  # characters kept on either side of a span

Line = dict[str, Any]


def find_examples(results: Results) -> Examples | None:
    rows = results.main_rows("adversarial", "base")
    paired = results.paired(rows["adversarial"], rows["base"]) if len(rows) == 2 else {}
    if not paired:
        return None
    seeds, gold = list(paired), results.gold[results.split_name]
    lines = [[results.predictions(record) for record in pair] for pair in paired.values()]
    # By seed, model (adversarial, base) and pair.
    answers = [[[line["answers"] for line in own] for own in pair] for pair in lines]
    right = np.array([[gold.correct(own)["fuzzy"] for own in pair] for pair in answers], int)
    change = right[:, 0] - right[:, 1]

    def clearest(direction: int) -> list[Example]:
        examples = []
        for row, places in gold.clearest_changes(direction * change, _SHOWN):
            adversarial, base = (own[row] for own in lines[places[0]])
            good, bad = (adversarial, base) if direction > 0 else (base, adversarial)
            example = Example(
                question=gold.questions[row],
                golds=list(gold.answers[row]),
                passage=marked(gold.passages[row], good["spans"], bad["spans"]),
                base=Answer(base["answers"], base is good),
                adversarial=Answer(adversarial["answers"], adversarial is good),
                seed=seeds[places[0]],
                seeds=len(places),
            )
            examples.append(example)
        return examples

    fixed, broken = ((change == direction).sum() / len(seeds) for direction in (1, -1))
    summary = (
        f"Of {counted(change.shape[1], 'pair')}, adversarial training fixed {fixed:.1f} and broke "
        f"{broken:.1f} by Fuzzy matching, as the mean of {counted(len(seeds), 'seed')}."
    )
    if len(seeds) > 1:
        flips = [(a != b).sum() / 2 for a, b in itertools.combinations(right[:, 1], 2)]
        summary += f" For scale, another seed of the base model alone turns {np.mean(flips):.1f}"
        summary += " each way."
    summary += " Those shown changed in the most seeds. They illustrate, and prove nothing."
    return Examples(summary, clearest(1), clearest(-1))


def marked(passage: str, right: Sequence[Line], wrong: Sequence[Line]) -> list[tuple[str, str]]:
    """The passage in pieces with their marks. Long stretches far from any span are cut short."""
    marks = [0] * len(passage)
    for bit, spans in (1, right), (2, wrong):
        for span in spans:
            for place in range(len(passage))[span["start"] : span["end"]]:
                marks[place] |= bit
    pieces, start = [], 0
    for mark, group in itertools.groupby(marks):
        end = start + len(list(group))
        text = passage[start:end]
        if not mark and len(text) > 2 * _CONTEXT + 1:
            before = text[:_CONTEXT] if start else ""
            after = text[-_CONTEXT:] if end < len(passage) else ""
            text = f"{before}…{after}"
        pieces.append((text, ("", "right", "wrong", "both")[mark]))
        start = end
    return pieces
