"""Random pairs of WebQA-like lengths, for machines with neither the data nor jieba."""

import numpy as np

from a3net.text.pairs import Pair
from a3net.text.segmentation import Text
from a3net.text.vocabulary import Vocabulary

_CHARACTERS = np.array([chr(0x4E00 + i) for i in range(4000)])
# The median and the deviation of the logarithm of a length in words. They fit the 1,926 positive
# pairs of 500 WebQA training questions, whose passages average 79 words of 1.5 characters.
_PASSAGE, _QUESTION = (55, 0.86), (11, 0.43)


def synthetic_pairs(count: int, seed: int = 0) -> tuple[list[Pair], Vocabulary]:
    random, pairs = np.random.default_rng(seed), []
    for _ in range(count):
        question, passage = _text(random, *_QUESTION), _text(random, *_PASSAGE)
        word = random.integers(len(passage))
        pairs.append(
            Pair(question, passage, np.array([[passage.starts[word], passage.ends[word]]]))
        )
    return pairs, Vocabulary(_CHARACTERS.tolist())


def _text(random: np.random.Generator, median: int, deviation: float) -> Text:
    words = int(np.clip(round(random.lognormal(np.log(median), deviation)), 1, 16 * median))
    lengths = random.choice([1, 2, 3, 4], words, p=[0.57, 0.385, 0.025, 0.02]).astype(np.int32)
    ends = lengths.cumsum(dtype=np.int32)
    string = "".join(random.choice(_CHARACTERS, ends[-1]))
    return Text(string, ends - lengths, ends, np.zeros(words, np.uint8))
