"""Pairs that the leading row fixed and broke, with their answers marked."""

import itertools
from collections.abc import Sequence

import numpy as np

from a3net.scoring.metrics import METRICS, is_chinese
from pipeline.evaluation.compare import changes
from pipeline.experiment.studies import StudyRow
from pipeline.report.document import Datum, counted
from pipeline.report.results import Results

_SHOWN = 5
_CONTEXT = 90  # characters kept on either side of a span


def changed_examples(results: Results, reference: StudyRow, row: StudyRow) -> Datum | None:
    """The `changes` from the reference to the row, with marked passages and a `summary`."""
    test = results.test
    if not (paired := results.paired(reference, row, test)):
        return None
    lines = [[test.predictions(results.run(r)) for r in pair] for pair in paired.values()]
    base, other = ([[line["answers"] for line in own[n]] for own in lines] for n in (0, 1))
    found = changes(test.gold, results.metric, base, other, _SHOWN)
    for name, order in ("fixed", -1), ("broken", 1):
        for example in found[name]["examples"]:
            place, pair = example["place"], test.gold.ids.index(example["id"])
            right, wrong = (own[pair]["spans"] for own in lines[place][::order])
            example |= {
                "seed": list(paired)[place],
                "pieces": marked(example["passage"], right, wrong),
            }
    metric = METRICS[found["fixed"]["by"]]
    summary = (
        f"Of {counted(len(test.gold.ids), 'pair')}, {row.label} fixed "
        f"{found['fixed']['pairs']:.1f} and broke {found['broken']['pairs']:.1f} against "
        f"{reference.label}, by {metric.label}, as the mean of {counted(len(paired), 'seed')}."
    )
    correct = [test.gold.credits(metric, own) == 1 for own in base]
    if flips := [(a != b).sum() / 2 for a, b in itertools.combinations(correct, 2)]:
        summary += f" Another seed of {reference.label} alone turns {np.mean(flips):.1f} each way."
    summary += " Those shown changed in the most seeds, and prove nothing."
    language = "zh" if is_chinese(test.gold.text) else ""
    return {**found, "summary": summary, "a": reference.label, "b": row.label, "language": language}


def marked(passage: str, right: Sequence[Datum], wrong: Sequence[Datum]) -> list[tuple[str, str]]:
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
