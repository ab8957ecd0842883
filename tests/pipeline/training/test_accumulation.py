import itertools

import numpy as np
import pytest

from a3net.text.pairs import Pair
from a3net.text.segmentation import segment
from pipeline.training.accumulation import cut_into_parts


@pytest.mark.parametrize("seed", range(20))
def test_no_other_cut_has_a_smaller_largest_part(seed):
    random = np.random.default_rng(seed)
    lengths, count = random.integers(1, 60, 9), int(random.integers(1, 5))
    pairs = [Pair(segment("谁"), segment("甲" * length)) for length in lengths]
    own = random.permutation(9)[:7]

    def largest(parts):
        return max(len(part) * (lengths[part].max() + 1) for part in parts)

    parts = cut_into_parts(own, pairs, count)
    ordered = own[np.argsort(lengths[own])]
    others = (np.split(ordered, cuts) for cuts in itertools.combinations(range(1, 7), count - 1))
    assert len(parts) <= count
    assert sorted(np.concatenate(parts)) == sorted(own)
    assert largest(parts) == min(map(largest, others))


@pytest.mark.parametrize("count", [1, 4])
def test_a_worker_without_examples_has_no_parts(count):
    assert cut_into_parts(np.array([], int), [], count) == []
