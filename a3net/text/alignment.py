"""Input features that relate a passage to the question's interrogative."""

from collections.abc import Sequence

import numpy as np

from a3net.text.characters import Characters, code_points, contains
from a3net.text.unicode_words import analyse

INTERROGATIVES = "谁哪什几多何啥怎"
ENGLISH_INTERROGATIVES = "what", "who", "whom", "whose", "which", "when", "where", "why", "how"
ASKING_CODES = np.append(
    code_points(INTERROGATIVES), [analyse(word).code for word in ENGLISH_INTERROGATIVES]
)
LONGEST_RUN = 6
# Distances from the interrogative, in characters, at which a new band starts.
BANDS = -12, -7, -4, -3, -2, -1, 0, 2, 3, 4, 6, 10
# Each is a kind of question, known by any of its characters or pairs of characters.
QUESTION_TYPES = (
    *(
        "谁 哪位 何人",
        "哪里 哪儿 何处 何地 在哪 地方",
        "时候 何时 时间 哪天",
        "哪年 一年 几年 年份",
    ),
    *("多少", "几", "多长 多高 多大 多久 多远 多重", "为什 为何 原因 因何", "怎 如何 何种"),
    *("哪些 哪几 分别", "哪个 哪一", "什么", "有什 有何", "叫 称 名", "哪国 国家"),
    *("城市 哪座 省", "朝代 哪朝", "哪部 哪本 作品", "意思 指", "特点 特征 么样", "作用 用途 影响"),
)
# The same kinds in the same order, known by a word or a pair of words.
_ENGLISH_TYPES = (
    *("who whom whose", "where", "when what_date what_time", "what_year which_year"),
    *("how_much what_percent", "how_many", "how_long how_old how_far how_large how_high"),
    *("why", "how", "what_are what_were", "which", "what", "what_type what_kind"),
    *("called name term", "what_country which_country", "what_city which_city"),
    *("what_century what_decade", "what_book what_film", "mean", "example", "purpose effect"),
)


def alignment(own: Characters, other: Characters) -> np.ndarray:
    """The longest run through each character that the other side has too: how far it reaches each
    way, and how far its place there is from the interrogative."""
    padded = np.full((len(other.counts), other.counts.max()), -1, np.int32)
    padded[other.owner, other.places] = other.codes
    equal = own.codes.astype(np.int32)[:, None] == padded[own.owner]
    joins = equal[:-1, :-1] & equal[1:, 1:] & (own.owner[:-1] == own.owner[1:])[:, None]
    back, ahead = np.zeros((2, *equal.shape), np.int8)
    for _ in range(LONGEST_RUN):
        back[1:, 1:] = (back[:-1, :-1] + 1) * joins
        ahead[:-1, :-1] = (ahead[1:, 1:] + 1) * joins

    here, there = np.arange(len(equal)), (back + ahead + equal).argmax(1)
    asks = np.isin(padded, ASKING_CODES)
    slot = np.where(asks.any(1), asks.argmax(1), other.counts)
    band = np.searchsorted(BANDS, there - slot[own.owner], side="right")
    bands = np.eye(len(BANDS) + 1)[band] * equal[here, there, None]
    return np.column_stack([back[here, there] / 3, ahead[here, there] / 3, bands])


def question_type(own: Characters, other: Characters) -> np.ndarray:
    """The kinds of question that the other side looks like, for every character."""
    same_text = np.append(other.owner[1:] == other.owner[:-1], False)
    pairs = other.codes << 21 | np.roll(other.codes, -1) * same_text
    found = np.zeros((len(other.counts), len(QUESTION_TYPES)), np.float32)
    for keys in other.codes, pairs:
        places = np.flatnonzero(contains(_CUES, keys))
        rows, cues = np.nonzero(keys[places, None] == _CUES)
        found[other.owner[places[rows]], _CUE_TYPES[cues]] = 1
    return found[own.owner]


def _key(cue: Sequence[str]) -> int:
    """Of one or two characters or words."""
    first, *second = (ord(part) if len(part) == 1 else analyse(part).code for part in cue)
    return first << 21 | second[0] if second else first


_CUE_TYPES, _CUES = np.transpose(
    [
        (kind, _key(cue))
        for kind, (chinese, english) in enumerate(zip(QUESTION_TYPES, _ENGLISH_TYPES, strict=True))
        for cue in (*chinese.split(), *(cue.split("_") for cue in english.split()))
    ]
)
