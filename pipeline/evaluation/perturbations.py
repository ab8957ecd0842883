"""Changes that people really make to text, applied to a passage but never to its answers."""

import functools
import itertools
import math
import random
import re
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import opencc
from pypinyin import lazy_pinyin

from a3net.errors import InputError, suggest
from a3net.scoring.matching import NO_ANSWER
from a3net.scoring.metrics import is_chinese
from a3net.text.segmentation import TAGS, segment

CHINESE_KINDS = ("homophone", "traditional", "distractor")
OTHER_KINDS = ("typo", "distractor")  # for English, and other languages that space their words
TYPO_RATE = 0.1

_HAN = re.compile("[\u4e00-\u9fff]+")
_SENTENCE_END = re.compile(r"[。！？!?；\n]+[”’」』）]*")
_LONGEST_DISTRACTOR = 100  # characters
_MOST_PASSAGES_SEARCHED = 2000
# Parts of speech that say nothing of a question's topic: pronouns, particles and the like.
_FUNCTION_TAG = re.compile(r"symbol|[cdeopqruxy].?")

_WORD = re.compile(r"\w+")
_MISTYPED_WORD = re.compile(r"\b[^\W\d_]{3,}\b")
# A full stop ends no sentence after an initial or a short title, or before a small letter.
_SPACED_SENTENCE_END = re.compile(
    r"(?<!\b[A-Z])(?<!\b[A-Z][a-z])(?<!\bMrs)[.!?]+[\"'”’)]*\s+(?![\sa-z])|\n+"
)
_MOST_DISTRACTING_WORDS = 40
_KEYBOARD = "qwertyuiop", "asdfghjkl", "zxcvbnm"


class Perturber:
    """Changes the passages of one test. Distracting sentences are drawn from its `passages`."""

    def __init__(self, passages: Sequence[str]) -> None:
        self.passages, self.is_chinese = passages, is_chinese(" ".join(passages[:500]))
        self.kinds = CHINESE_KINDS if self.is_chinese else OTHER_KINDS

    def __call__(
        self, kind: str, question: str, passage: str, answers: Sequence[str], rng: random.Random
    ) -> str:
        """`passage` after one kind of change."""
        answers = [answer for answer in answers if answer.strip() and answer != NO_ANSWER]
        if kind == "homophone":
            return _rewrite_han(passage, answers, lambda run: _with_homophones(run, rng))
        if kind == "traditional":
            return _rewrite_han(passage, answers, _to_traditional().convert)
        if kind == "typo":
            return _with_typos(passage, answers, rng)
        if kind == "distractor" and self.is_chinese:
            sentence = _distractor(question, passage, answers, rng, self.passages)
            return _insert(sentence, passage, _SENTENCE_END, answers, rng)
        if kind == "distractor":
            sentence = self._nearest_sentence(question, passage, answers)
            return _insert(sentence and f"{sentence} ", passage, _SPACED_SENTENCE_END, answers, rng)
        raise InputError(f"There is no change to text called '{kind}'. {suggest(kind, self.kinds)}")

    def _nearest_sentence(self, question: str, passage: str, answers: Sequence[str]) -> str:
        """Of another passage and without an answer, by the rarity of the words that it shares."""
        sentences, places = self._index
        shared = np.zeros(len(sentences))
        for word in dict.fromkeys(_WORD.findall(question.casefold())):
            if word in places:
                shared[places[word]] += math.log(1 + len(sentences) / len(places[word]))
        nearest = (sentences[n] for n in np.argsort(-shared, kind="stable"))
        return next(
            (s for s in nearest if s[:-1] not in passage and not _answer_spans(s, answers)), ""
        )

    @functools.cached_property
    def _index(self) -> tuple[list[str], dict[str, np.ndarray]]:
        """The distinct sentences, and for each word the places of those that have it."""
        pieces = (
            p for text in dict.fromkeys(self.passages) for p in _pieces(text, _SPACED_SENTENCE_END)
        )
        short = (piece for piece in pieces if len(piece.split()) <= _MOST_DISTRACTING_WORDS)
        sentences = list(dict.fromkeys(s if s[-1] in '.!?"”)' else f"{s}." for s in short))
        places = defaultdict(list)
        for place, sentence in enumerate(sentences):
            for word in set(_WORD.findall(sentence.casefold())):
                places[word].append(place)
        return sentences, {word: np.array(own) for word, own in places.items()}


def _answer_spans(text: str, answers: Sequence[str]) -> list[tuple[int, int]]:
    """Every occurrence, overlaps included, and also in another spacing or letter case."""
    loose = [r"\s*".join(map(re.escape, "".join(answer.split()))) for answer in answers]
    return [
        match.span(1)
        for pattern in {*map(re.escape, answers), *loose}
        for match in re.finditer(f"(?=({pattern}))", text, re.IGNORECASE)
    ]


def _rewrite_han(passage: str, answers: Sequence[str], rewrite: Callable[[str], str]) -> str:
    """Rewrite each run of Han characters that lies outside the answers."""
    kept = {i for span in _answer_spans(passage, answers) for i in range(*span)}
    pieces = []
    for keep, group in itertools.groupby(enumerate(passage), lambda item: item[0] in kept):
        piece = "".join(character for _, character in group)
        pieces.append(piece if keep else _HAN.sub(lambda run: rewrite(run[0]), piece))
    return "".join(pieces)


def _with_typos(passage: str, answers: Sequence[str], rng: random.Random) -> str:
    """Now and then a word gets one slip of the finger, after its first letter."""
    kept = {i for span in _answer_spans(passage, answers) for i in range(*span)}

    def mistyped(match: re.Match[str]) -> str:
        word = match[0]
        if rng.random() >= TYPO_RATE or not kept.isdisjoint(range(*match.span())):
            return word
        at = rng.randrange(1, len(word))
        before, letter, after = word[:at], word[at], word[at + 1 :]
        slips = [after, letter * 2 + after, after[:1] + letter + after[1:]]
        if keys := _neighbouring_keys(letter):
            slips.append(rng.choice(keys) + after)
        return before + rng.choice([slip for slip in slips if before + slip != word])

    return _MISTYPED_WORD.sub(mistyped, passage)


def _neighbouring_keys(letter: str) -> str:
    row = next((row for row in _KEYBOARD if letter in row), "")
    return row[max(0, row.find(letter) - 1) : row.find(letter) + 2].replace(letter, "")


def _with_homophones(run: str, rng: random.Random) -> str:
    """Pick the wrong candidate now and then, as with a pinyin keyboard, which ignores tones."""
    characters = list(run)
    slips = [i for i in range(len(run)) if rng.random() < TYPO_RATE]
    # Read the whole run, since context decides the sound: 行 is hang in 银行.
    sounds = lazy_pinyin(run, errors=list) if slips else []  # type: ignore[arg-type]
    for i in slips:
        if candidates := [c for c in _common_characters().get(sounds[i], ()) if c != run[i]]:
            characters[i] = rng.choice(candidates)
    return "".join(characters)


@functools.cache
def _common_characters() -> dict[str, list[str]]:
    """The 3,755 characters of GB 2312's first level, by their usual sound."""
    by_sound: dict[str, list[str]] = {}
    for code in itertools.product(range(0xB0, 0xD8), range(0xA1, 0xFF)):
        if character := bytes(code).decode("gb2312", errors="ignore"):
            by_sound.setdefault(lazy_pinyin(character)[0], []).append(character)
    return by_sound


@functools.cache
def _to_traditional() -> opencc.OpenCC:
    return opencc.OpenCC("s2t")


def _distractor(
    question: str, passage: str, answers: Sequence[str], rng: random.Random, others: Sequence[str]
) -> str:
    """The sentence of `others` that shares most with the question, and holds no answer.

    Failing that, one made of the question's words; "" if even those would give the answer away.
    """
    words = _topic_words(question)
    if len(others) > _MOST_PASSAGES_SEARCHED:
        others = rng.sample(others, _MOST_PASSAGES_SEARCHED)

    def shared(sentence: str) -> int:
        return sum(len(word) for word in words if word in sentence)

    related = filter(re.compile("|".join(map(re.escape, words))).search, others) if words else ()
    found = [sentence for other in related for sentence in _sentences(other) if shared(sentence)]
    rng.shuffle(found)  # to break ties
    found.sort(key=shared, reverse=True)
    topic = "".join(word for word in words if not _answer_spans(word, answers))
    made = [f"关于{topic}，还有别的说法。", f"{topic}。"] if topic else []
    usable = (s for s in found + made if s[:-1] not in passage and not _answer_spans(s, answers))
    return next(usable, "")


def _topic_words(question: str) -> list[str]:
    text = segment(question)
    words = (
        question[start:end]
        for start, end, tag in zip(text.starts, text.ends, text.tags, strict=True)
        if not _FUNCTION_TAG.fullmatch(TAGS[tag])
    )
    topical = [word for word in dict.fromkeys(words) if word not in ("是", "有", "叫", "多少")]
    # One character turns up in too many unrelated words to count, unless there is nothing else.
    return [word for word in topical if len(word) > 1] or topical


def _boundaries(text: str, sentence_end: re.Pattern[str]) -> list[int]:
    return [0, *(end.end() for end in sentence_end.finditer(text))]


def _pieces(text: str, sentence_end: re.Pattern[str]) -> list[str]:
    cuts = itertools.pairwise([*_boundaries(text, sentence_end), len(text)])
    return [piece for start, end in cuts if (piece := text[start:end].strip())]


def _sentences(text: str) -> list[str]:
    return [
        piece if _SENTENCE_END.search(piece) else piece + "。"
        for piece in _pieces(text, _SENTENCE_END)
        if len(piece) <= _LONGEST_DISTRACTOR
    ]


def _insert(
    sentence: str,
    passage: str,
    sentence_end: re.Pattern[str],
    answers: Sequence[str],
    rng: random.Random,
) -> str:
    inside = {i for start, end in _answer_spans(passage, answers) for i in range(start + 1, end)}
    at = rng.choice([cut for cut in _boundaries(passage, sentence_end) if cut not in inside])
    return passage[:at] + sentence + passage[at:]
