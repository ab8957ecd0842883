"""Each candidate's chance of being right, in two steps: which is best, and whether it is right.

`python -m benchmarks.answers --fit` gives the weights.
"""

import math
from collections.abc import Sequence

import numpy as np

from a3net.documents.candidates import Candidate, Signs

# On files, a confident answer has at least this score. A model's own threshold is made for
# passages that are given because they have the answer, and is usually far lower.
THRESHOLD = 0.7
_SUREST = 0.99
_PART = 0.3  # what one item of a list keeps of its chance, where all are asked for
# A softmax over the candidates gives each text its share.
WHICH = Signs(
    rank=-9.69,
    closeness=5.49,
    outmatched=-3.51,
    missing_name=-2.78,
    span=1.17,
    presence=1.01,
    field=5.21,
    misfit=-1.58,
    unit=2.44,
    one_item=-3.01,
    row=0.53,
    cell=2.48,
)
# A logistic regression on the best text's signs, and the log of its share, gives its chance.
WHETHER = Signs(
    closeness=0.91,
    missing_name=-2.94,
    at_length=-0.76,
    yes_or_no=-2.46,
    span=0.11,
    presence=1.76,
    field=1.0,
    figure=-0.65,
    misfit=-0.86,
    unit=0.44,
    row=-1.63,
    cell=4.52,
    key=4.28,
    lacking=-4.3,
)
SHARE, BIAS = 2.28, 1.67


def chances(candidates: Sequence[Candidate]) -> list[tuple[Candidate, float]]:
    """The best candidate of each text, with that text's chance, best first."""
    if not (ranked := shares(candidates, WHICH)):
        return []
    (best, lead), *rest = ranked
    logit = BIAS + SHARE * math.log(lead) + float(np.dot(best.signs, WHETHER))
    # It is no likelier to be right than to beat the runner-up.
    beats = lead / (lead + rest[0][1]) if rest else 1
    chance = min(1 / (1 + math.exp(-logit)), _SUREST * beats)
    chance *= _PART if best.signs.one_item else 1
    scale = min(chance / lead, (1 - chance) / max(1 - lead, 1e-9))
    return [(best, chance), *((candidate, share * scale) for candidate, share in rest)]


def shares(
    candidates: Sequence[Candidate], weights: Sequence[float]
) -> list[tuple[Candidate, float]]:
    """Evidence for a text adds up over distinct sentences. Rows are rivals, of which at most one
    is meant, so only the best counts."""
    odds = np.exp([np.dot(candidate.signs, weights) for candidate in candidates])
    texts: dict[str, tuple[Candidate, dict[str, float]]] = {}
    for number in np.argsort(-odds, kind="stable").tolist():
        candidate = candidates[number]
        _, sources = texts.setdefault(candidate.gist, (candidate, {}))
        sources.setdefault("" if candidate.signs.row else candidate.sentence, float(odds[number]))
    totals = [(candidate, sum(sources.values())) for candidate, sources in texts.values()]
    whole = sum(total for _, total in totals)
    return sorted(((candidate, total / whole) for candidate, total in totals), key=lambda c: -c[1])
