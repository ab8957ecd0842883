"""Each group of features against a plain version that takes one character at a time."""

import math
import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from a3net.text.alignment import BANDS, QUESTION_TYPES
from a3net.text.characters import Characters
from a3net.text.chinese_words import dictionary
from a3net.text.features import GROUPS, compute_features
from a3net.text.segmentation import join_words

WORDS = [
    "黄河",
    "河",
    "流",
    "入",
    "渤海",
    "海",
    "哪",
    "什么",
    "的",
    ",",
    "。",
    "中华人民共和国",
    "𠮷",
]
COUNTS = {w: n for w, n, _ in zip(*dictionary(), strict=True) if w in WORDS}


def characters(words):
    """Each character's place in the text, its word, and its place in that."""
    return enumerate((word, k) for word in words for k in range(len(word)))


def one_hot(value, width):
    return [value == n for n in range(width)]


def nearby(values, i, reach):
    return [sum(values[max(0, i - reach) : i]), sum(values[i + 1 : i + 1 + reach])]


def match(own, other):
    text, asked = "".join(own), "".join(other)
    for i, (word, _) in characters(own):
        share = np.mean([c in asked for c in word])
        with_next, with_last = i + 1 < len(text) and text[i : i + 2] in asked, text[i - 1 : i + 1]
        yield [text[i] in asked, word in other, share, with_next, i > 0 and with_last in asked]


def context(own, other):
    text, asked = "".join(own), "".join(other)
    matched, marks = [c in asked for c in text], [j for j, c in enumerate(asked) if c in "哪什"]
    for i, c in enumerate(text):
        row = [count / reach for reach in (2, 5, 12) for count in nearby(matched, i, reach)]
        for ends in ",。", "。":
            parts = list(re.finditer(f"[^{ends}]*[{ends}]|.+", text))
            covered = [len(set(part[0]) & set(asked)) for part in parts]
            here = next(n for part, n in zip(parts, covered, strict=True) if i < part.end())
            row += [here / len(asked), here / max(*covered, 1)]
        row.append(any(c in asked[max(0, j - 2) : j] for j in marks))
        yield [*row, any(c in asked[j + 1 : j + 4] for j in marks), c in asked[-4:]]


def boundary(own, other):
    for _, (word, k) in characters(own):
        yield one_hot((k == 0) + 2 * (k == len(word) - 1), 4) + one_hot(min(len(word), 4) - 1, 4)


def tag(own, other):
    for _, (word, _) in characters(own):
        yield one_hot(join_words([word]).tags[0], 64)


def repeat(own, other):
    text = "".join(own)
    pairs = Counter(text[i : i + 2] for i in range(len(text)))
    for i, (word, _) in characters(own):
        counts = own.count(word), pairs[text[i : i + 2]], pairs[text[i - 1 : i + 1]] if i else 1
        yield list(map(math.log, counts))


def rarity(own, other):
    common = {word: math.log1p(COUNTS.get(word, 0)) for word in own}
    weights = [(w in other) * (1 - common[w] / 14) / len(w) for _, (w, _) in characters(own)]
    for i, (word, _) in characters(own):
        yield [weights[i], *nearby(weights, i, 8), *one_hot(min(math.ceil(common[word] / 2), 6), 7)]


def alignment(own, other):
    text, asked = "".join(own), "".join(other)
    slot = next((j for j, c in enumerate(asked) if c in "哪什"), len(asked))

    def run(a, b):
        return max(n for n in range(min(len(a), len(b), 7)) if a[: n + 1] == b[: n + 1])

    for i, c in enumerate(text):
        places = [j for j in range(len(asked)) if asked[j] == c]
        runs = {j: (run(text[i::-1], asked[j::-1]), run(text[i:], asked[j:])) for j in places}
        j = max(runs, key=lambda j: sum(runs[j]), default=None)
        band = None if j is None else sum(j - slot >= edge for edge in BANDS)
        yield [n / 3 for n in runs.get(j, (0, 0))] + one_hot(band, len(BANDS) + 1)


def question_type(own, other):
    for _ in "".join(own):
        yield [any(cue in "".join(other) for cue in cues.split()) for cues in QUESTION_TYPES]


texts = st.lists(st.sampled_from(WORDS), min_size=1, max_size=20)


@pytest.mark.parametrize("group", GROUPS)
@given(examples=st.lists(st.tuples(texts, texts), min_size=1, max_size=3))
def test_a_batchs_features_are_the_plain_ones_of_each_example(group, examples):
    sides = (Characters(list(map(join_words, side))) for side in zip(*examples, strict=True))
    values = compute_features([group], *sides)
    expected = [row for example in examples for row in globals()[group](*example)]
    assert values.shape[1] == GROUPS[group][1]
    assert values == pytest.approx(np.array(expected, float), abs=1e-5)
