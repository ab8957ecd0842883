"""Which examples an epoch holds, in which order, and each worker's batches of them."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from a3net.errors import InputError
from a3net.models.base import Model
from a3net.nn.batch import Batch
from a3net.nn.hashing import derive
from a3net.text.windows import cut_window, windows
from pipeline.data.dataset import KINDS, Split
from pipeline.experiment.config import Config
from pipeline.training.distributed import ProcessGroup


class Sampler:
    """An example is a row of the training split and the start of a window in its passage.

    Order and randomness follow from the seed and the step, so resuming needs only the step.
    """

    def __init__(self, split: Split, config: Config, seed: int) -> None:
        self._split, self._seed, self._window = split, seed, config.model.window
        self._batch_size = config.train.batch_size
        self.held_out = _held_out(split, config.train.held_out if config.model.can_abstain else 0)
        usable = ~np.isin(np.arange(len(split)), self.held_out) & split.has_words
        self._positives, elsewhere = self._windows(usable & split.has_answer)
        if not len(self._positives):
            raise InputError("No training passage holds its answer, so there is nothing to learn.")

        # Each epoch draws afresh from these (examples, how many).
        self._draws: list[tuple[np.ndarray, int]] = []
        if config.model.learns_from_negatives:
            hits, others = (
                self._windows(usable & (split.kinds == KINDS.index(kind)))[1]
                for kind in ("hit_negative", "negative")
            )
            others = np.concatenate([others, elsewhere])
            share = config.train.negatives + config.train.hit_negatives
            total = len(self._positives) / (1 - share)
            hit_count = min(len(hits), round(total * config.train.hit_negatives))
            other_count = min(len(others), round(total * share) - hit_count)
            self._draws = [(hits, hit_count), (others, other_count)]
        self.per_epoch = len(self._positives) + sum(count for _, count in self._draws)
        self.steps_per_epoch = -(-self.per_epoch // self._batch_size)

    def epoch(self, number: int) -> np.ndarray:
        """[examples, 2] rows and window starts, shuffled."""
        random = np.random.default_rng([self._seed, number])
        drawn = [pool[random.permutation(len(pool))[:count]] for pool, count in self._draws]
        return random.permutation(np.concatenate([self._positives, *drawn]))

    def batches(
        self, step: int, model: Model, group: ProcessGroup
    ) -> Iterator[tuple[Batch | None, int]]:
        """This worker's part of each batch, and the batch's whole size, from `step` to the end of
        its epoch. For a GPU, the next one is built and pinned while this one trains."""
        epoch, done = divmod(step, self.steps_per_epoch)
        order = self.epoch(epoch)

        def build(place: int) -> tuple[Batch | None, int]:
            whole = order[place * self._batch_size : (place + 1) * self._batch_size]
            rows, starts = whole.T
            pairs = self._split.pairs(rows)
            pairs = [cut_window(p, s, self._window) for p, s in zip(pairs, starts, strict=True)]
            own = group.partition(np.array([model.inputs.cost(pair) for pair in pairs]))
            if not len(own):
                return None, len(whole)
            identities, salt = (rows + (starts << 20))[own], derive(self._seed, epoch, place)
            pairs = [pairs[number] for number in own]
            batch = model.inputs.collate(pairs, identities, salt)
            return batch.pin_memory() if model.device.type == "cuda" else batch, len(whole)

        places = range(done, self.steps_per_epoch)
        if model.device.type == "cpu":
            yield from map(build, places)
            return
        with ThreadPoolExecutor(1) as background:
            coming = background.submit(build, done)
            for place in places:
                batch, size = coming.result()
                if place != places[-1]:
                    coming = background.submit(build, place + 1)
                yield batch and batch.to(model.device), size

    def _windows(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The chosen rows' examples: those that hold an answer, and those that do not."""
        is_long = self._split.passage_lengths > self._window
        short, long = np.flatnonzero(chosen & ~is_long), np.flatnonzero(chosen & is_long)
        of_long = [
            (row, start, len(part.answers))
            for row in long
            for start, part in windows(self._split.pairs(np.array([row]))[0], self._window).items()
        ]
        of_short = np.stack([short, np.zeros_like(short), self._split.has_answer[short]], axis=1)
        table = np.concatenate([of_short, np.array(of_long, np.int64).reshape(-1, 3)])
        return table[table[:, 2] > 0, :2], table[table[:, 2] == 0, :2]


def _held_out(split: Split, wanted: int) -> np.ndarray:
    """The rows of up to `wanted` questions that have positives and negatives, but of no more than
    a fifth of them. They are the same for every seed."""
    questions = split.question_numbers
    is_negative = np.isin(split.kinds, [KINDS.index("hit_negative"), KINDS.index("negative")])
    mixed = np.intersect1d(questions[split.has_answer], questions[is_negative])
    chosen = np.random.default_rng(0).permutation(mixed)[: min(wanted, len(mixed) // 5)]
    return np.flatnonzero(np.isin(questions, chosen))
