"""Which examples an epoch holds, in which order, and each worker's batches of them."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa

from a3net.errors import InputError
from a3net.models.base import Model
from a3net.nn.batch import Batch
from a3net.nn.hashing import derive
from a3net.text.pairs import Pair, cut_window, windows
from pipeline.data.schema import KINDS
from pipeline.data.split import Split
from pipeline.experiment.config import Config
from pipeline.training.accumulation import cut_into_parts
from pipeline.training.augmentation import NearMisses, crop, distract, extended
from pipeline.training.distributed import ProcessGroup
from pipeline.training.selection import hold_out

# In place of a window's start: how an example is made from its row.
_CROP, _CROP_WITHOUT_ANSWER, _UNRELATED, _BESIDE, _RETRIEVED = -1, -2, -3, -4, -5
_NEAR_MISSES = 4  # the best so many of a question are drawn from
_SURROUNDING = 80  # characters on each side
_NEIGHBOURS = 50  # rows so near may be about the same subject
# Beside replayed examples, so few of the run's own are repeated within an epoch.
_FEW_EXAMPLES, _MOST_REPEATS = 200, 5


class Sampler:
    """An example is a row of the training split, and the start of a window in its passage.

    Order and randomness follow from the seed and the step, so resuming needs only the step.
    """

    def __init__(self, own: Split, config: Config, seed: int, replay: Split | None = None) -> None:
        self._seed, self._window, self._train = seed, config.model.window, config.train
        train, self.split = config.train, _joined(own, replay) if replay else own
        split, rows = self.split, np.arange(len(self.split))
        usable, self.held_out = split.has_words.copy(), rows[:0]
        if train.held_out and config.model.can_abstain:
            untrained, unseen = hold_out(split, train, first_replayed=len(own))
            usable, self.held_out = usable & ~untrained, rows[unseen]
        self._donors = np.flatnonzero(usable & split.has_answer)
        if train.near_misses or train.surround:
            self._near_misses = NearMisses(split, np.flatnonzero(usable))
        replayed, _ = self._windows(usable & split.has_answer & (rows >= len(own)))
        usable &= rows < len(own)
        self._positives, elsewhere = self._windows(usable & split.has_answer)
        if not len(self._positives):
            advice = " Raise train.fraction." if train.fraction < 1 else ""
            raise InputError(
                f"No training passage holds its answer, so there is nothing to learn.{advice}"
            )

        # Each epoch draws afresh from these (examples, how many).
        self._draws: list[tuple[np.ndarray, int]] = []
        if config.model.learns_from_negatives:
            hits, others = (
                self._windows(usable & (split.kinds == KINDS.index(kind)))[1]
                for kind in ("hit_negative", "negative")
            )
            others = np.concatenate([others, elsewhere])
            share = train.negatives + train.hit_negatives
            total = len(self._positives) / (1 - share - train.unrelated - train.near_misses)
            hit_count = min(len(hits), round(total * train.hit_negatives))
            other_count = min(len(others), round(total * share) - hit_count)
            self._draws = [(hits, hit_count), (others, other_count)]
            if count := round(total * train.unrelated):
                self._draws.append((_marked(np.unique(self._positives[:, 0]), _UNRELATED), count))
        if replay:
            repeats = min(_MOST_REPEATS, -(-_FEW_EXAMPLES // len(self._positives)))
            self._positives = np.tile(self._positives, (repeats, 1))
            self._draws.append((replayed, round(train.replay * len(self._positives))))
        if config.model.can_abstain and train.near_misses:
            # Of replayed questions too, or fine-tuning would unlearn theirs.
            shares = [(self._positives, 1.0), *([(replayed, train.replay)] if replay else [])]
            for pool, share in shares:
                wanted = share * len(self._positives) * train.near_misses / (1 - train.near_misses)
                for how in _BESIDE, _RETRIEVED:
                    self._draws.append((_marked(np.unique(pool[:, 0]), how), round(wanted / 2)))
        self._draws = [(pool, min(count, len(pool))) for pool, count in self._draws]
        self.per_epoch = len(self._positives) + sum(count for _, count in self._draws)
        self.steps_per_epoch = -(-self.per_epoch // train.batch_size)

    def epoch(self, number: int) -> np.ndarray:
        """[examples, 2] rows and window starts, shuffled."""
        random = np.random.default_rng([self._seed, number])
        drawn = [pool[random.permutation(len(pool))[:count]] for pool, count in self._draws]
        return random.permutation(np.concatenate([self._positives, *drawn]))

    def batches(
        self, step: int, model: Model, group: ProcessGroup
    ) -> Iterator[tuple[list[Batch], int]]:
        """This worker's parts of each batch, and the batch's whole size, from `step` to the end of
        its epoch. For a GPU, the next one is built and pinned while this one trains."""
        epoch, done = divmod(step, self.steps_per_epoch)
        order = self.epoch(epoch)

        def build(place: int) -> tuple[list[Batch], int]:
            size = self._train.batch_size
            whole = order[place * size : (place + 1) * size]
            rows, starts = whole.T
            pairs = [self._pair(r, s, epoch, model.inputs.normalise) for r, s in whole.tolist()]
            own = group.partition(np.array([model.inputs.cost(pair) for pair in pairs]))
            identities, salt = rows + (starts << 20), derive(self._seed, epoch, place)
            parts = [
                model.inputs.collate([pairs[number] for number in part], identities[part], salt)
                for part in cut_into_parts(own, pairs, self._train.accumulation)
            ]
            pinned = model.device.type == "cuda"
            return [part.pin_memory() if pinned else part for part in parts], len(whole)

        places = range(done, self.steps_per_epoch)
        if model.device.type == "cpu":
            yield from map(build, places)
            return
        with ThreadPoolExecutor(1) as background:
            coming = background.submit(build, done)
            for place in places:
                parts, size = coming.result()
                if place != places[-1]:
                    coming = background.submit(build, place + 1)
                yield [part.to(model.device) for part in parts], size

    def negatives_of(self, row: int) -> list[Pair]:
        """Negatives made from a positive row, of the kinds that training makes."""
        train, kinds = self._train, []
        if train.unrelated:
            kinds.append(_UNRELATED)
        if train.near_misses:
            kinds += [_BESIDE, _RETRIEVED]
        elif train.crop and self.split.passage_lengths[row] > 2 * train.crop:
            kinds.append(_CROP_WITHOUT_ANSWER)
        return [pair for how in kinds if not len((pair := self._pair(row, how, 0)).answers)]

    def _pair(
        self, row: int, start: int, epoch: int, normalise: Callable[[Pair], Pair] = lambda p: p
    ) -> Pair:
        train, (pair,) = self._train, self.split.pairs(np.array([row]))
        if start >= 0 and not train.distractors and not train.surround:
            return cut_window(normalise(pair), start, self._window)
        random = np.random.default_rng([self._seed, epoch, row, (start - _UNRELATED) % 2**32])
        size = train.crop or self._window
        if start == _UNRELATED:
            pair = Pair(pair.question, self._donor(row, random).passage)
        elif start == _RETRIEVED and (misses := self._near_misses.of(row, _NEAR_MISSES)):
            pair = misses[random.integers(len(misses))]
        pair = normalise(pair)
        if start >= 0:
            pair = cut_window(pair, start, self._window)
        elif len(pair.passage.string) > size or start == _BESIDE:
            pair = crop(pair, size, start == _CROP, random)
        if random.random() < train.distractors:
            pair = distract(pair, normalise(self._donor(row, random)), random)
        if train.surround and random.random() < train.surround:
            misses = self._near_misses.of(row, 2 * _NEAR_MISSES)
            for number in random.permutation(len(misses))[: random.integers(1, 3)]:
                added = crop(normalise(misses[number]), _SURROUNDING, False, random).passage
                pair = extended(pair, added, random.random() < 0.5)
        return pair

    def _donor(self, row: int, random: np.random.Generator) -> Pair:
        """A positive that stands far from `row`."""
        count = len(self._donors)
        gap = min(_NEIGHBOURS, count // 3)
        place = np.searchsorted(self._donors, row) + random.integers(gap, count - gap + 1)
        return self.split.pairs(self._donors[[place % count]])[0]

    def _windows(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The chosen rows' examples: those that hold an answer, and those that do not."""
        lengths, has_answer = self.split.passage_lengths, self.split.has_answer
        if size := self._train.crop:
            elsewhere = np.flatnonzero(chosen & (~has_answer | (lengths > 2 * size)))
            positives = np.flatnonzero(chosen & has_answer)
            return _marked(positives, _CROP), _marked(elsewhere, _CROP_WITHOUT_ANSWER)
        is_long = lengths > self._window
        short, long = np.flatnonzero(chosen & ~is_long), np.flatnonzero(chosen & is_long)
        of_long = [
            (row, start, len(part.answers))
            for row in long
            for start, part in windows(self.split.pairs(np.array([row]))[0], self._window).items()
        ]
        of_short = np.stack([short, np.zeros_like(short), has_answer[short]], axis=1)
        table = np.concatenate([of_short, np.array(of_long, np.int64).reshape(-1, 3)])
        return table[table[:, 2] > 0, :2], table[table[:, 2] == 0, :2]


def _joined(*splits: Split) -> Split:
    return Split([pa.table(batch) for split in splits for batch in split.table.to_batches()])


def _marked(rows: np.ndarray, how: int) -> np.ndarray:
    return np.stack([rows, np.full_like(rows, how)], axis=1)
