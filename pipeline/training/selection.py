"""Which training questions a run uses (`train.fraction`), and which it holds out."""

from typing import NamedTuple

import numpy as np

from pipeline.data.groups import Links, numbered, text_key
from pipeline.data.split import Split
from pipeline.experiment.config import TrainConfig


def training_share(split: Split, fraction: float, seed: int) -> Split:
    """That share of the questions. For one seed, a smaller share is part of every larger one."""
    if fraction == 1:
        return split
    questions = split.question_numbers
    # Spawned, to be independent of the seed's other draws.
    order = np.random.default_rng(seed).spawn(1)[0].permutation(questions[-1] + 1)
    return split.only(np.isin(questions, order[: max(1, round(fraction * len(order)))]))


class HeldOut(NamedTuple):
    """Masks over a split's rows."""

    untrained: np.ndarray
    unseen: np.ndarray  # of those, the rows whose question and passage training never meets


def hold_out(split: Split, train: TrainConfig, first_replayed: int) -> HeldOut:
    """The rows to tune abstention on, the same for every seed. Replayed data gives the same ones as
    in a training on it alone."""
    questions, passages = (
        numbered(hash(text_key(text.as_py())) for text in split.table[column])
        for column in ("question", "passage")
    )
    links = Links(questions, passages, split.question_numbers, split.has_answer)
    # A question needs a negative of its own, unless training makes them.
    eligible = split.is_negative | bool(train.unrelated or train.near_misses)
    sources = [rows for rows in np.split(np.arange(len(split)), [first_replayed]) if len(rows)]
    drawn = [_draw(links[rows], eligible[rows], train) for rows in sources]
    untrained, unseen = map(np.concatenate, zip(*drawn, strict=True))
    for texts in questions, passages:
        unseen &= ~np.isin(texts, texts[~untrained])
    return HeldOut(untrained, unseen)


def _draw(links: Links, eligible: np.ndarray, train: TrainConfig) -> HeldOut:
    """Up to `train.held_out` answered questions: at most a fifth of those with negatives or, where
    negatives can be made, a thirtieth of all."""
    records = links.records
    order = np.random.default_rng(0).permutation(
        np.intersect1d(records[links.positive], records[eligible])
    )
    size = min(train.held_out, len(order) // (30 if train.unrelated or train.near_misses else 5))

    # Where few questions share passages, single ones are drawn, and those that do share go unused.
    drawn = np.isin(records, order[:size])
    sharing = np.unique(records[drawn & np.isin(links.passages, links.passages[~drawn])])
    if 2 * len(sharing) <= size:
        return HeldOut(drawn, drawn & ~np.isin(records, sharing))

    # Numbered afresh, so that the draw does not depend on the rows beside these.
    questions = numbered(links.questions.tolist())
    links = Links(questions, links.passages, records, links.positive)
    asked = dict.fromkeys(questions[np.searchsorted(records, order)].tolist())
    sides = links.hold_out(np.array(list(asked)), size)
    if sides is None or len(np.unique(records[sides == 1])) > max(2 * size, len(order) // 5):
        sides = np.zeros_like(records)  # all groups are too large to spare
    return HeldOut(sides != 0, sides == 1)
