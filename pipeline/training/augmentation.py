"""Training examples made from others: crops, near misses, and passages with more text."""

import numpy as np

from a3net.text.alignment import ENGLISH_INTERROGATIVES, INTERROGATIVES
from a3net.text.pairs import Pair
from a3net.text.punctuation import Bounds, sentence_bounds
from a3net.text.ranking import Index, distinct, subject_of, terms_of
from a3net.text.script import to_simplified
from a3net.text.segmentation import TAGS, Text, segment
from a3net.text.unicode_words import is_foreign
from pipeline.data.split import Split

_NOUNS = [n for n, tag in enumerate(TAGS) if tag.startswith(("n", "unknown", "latin", "capital"))]
_RETRIEVED = 12


class NearMisses:
    """Finds the passages that a search would give a reader for a question, but lack its answer."""

    def __init__(self, split: Split, rows: np.ndarray) -> None:
        passages = dict(zip(split.table["passage"].take(rows).to_pylist(), rows, strict=True))
        self._split, self._rows = split, np.array(list(passages.values()))
        self._index = Index.build(passages)

    def of(self, row: int, count: int) -> list[Pair]:
        """The row's question with each of up to `count` passages, the best match first."""
        (pair,) = self._split.pairs(np.array([row]))
        own = pair.passage.string
        golds = self._split.table["answers"][row].as_py() or []
        answers = {to_simplified(gold).lower() for gold in golds}
        scores = self._index.scores(distinct(terms_of([subject_of(pair.question.string)])))
        top = min(_RETRIEVED, len(scores))
        near = np.flatnonzero(scores >= np.partition(scores, -top)[-top])
        best = near[np.argsort(-scores[near], kind="stable")[:_RETRIEVED]]
        misses = []
        for other in self._split.pairs(self._rows[best]):
            text = to_simplified(other.passage.string).lower()
            if other.passage.string != own and not any(answer in text for answer in answers):
                misses.append(Pair(pair.question, other.passage))
        return misses[:count]


def crop(pair: Pair, size: int, keep_answer: bool, random: np.random.Generator) -> Pair:
    """About `size` characters of whole sentences, with or without the answer.

    Sentences that share more with the question, or stand beside the answer's, are likelier to
    stay: they are the ones that a reader of the whole passage must tell apart.
    """
    string, asked = pair.passage.string, pair.question.string
    bounds = np.array(sentence_bounds(string, pair.passage.segmentation))
    starts, ends = bounds.T
    holds = (starts[:, None] < pair.answers[:, 1]) & (ends[:, None] > pair.answers[:, 0])
    n = 5 if pair.passage.segmentation == "unicode" and is_foreign(asked) else 2
    grams = {asked[i : i + n] for i in range(len(asked) - n + 1)}
    sentences = (string[start:end] for start, end in bounds.tolist())
    shared = np.array([sum(map(sentence.__contains__, grams)) for sentence in sentences])
    priority = shared / max(shared.max(), 1) + random.random(len(bounds))
    if keep_answer and len(pair.answers):
        own = holds[:, random.integers(len(pair.answers))]
        priority += 9 * own + 0.4 * np.roll(own, -1) + 0.2 * np.roll(own, 1)
        order, needed = np.argsort(-priority), own.sum()
    else:
        order, needed = np.argsort(-priority), 1
        order = order[~holds.any(1)[order]]
    lengths = (ends - starts)[order]
    count = max(needed, np.count_nonzero(lengths.cumsum() - lengths / 2 <= size))
    return _only(pair, bounds[np.sort(order[:count])].tolist()) if len(order) else pair


def _only(pair: Pair, sentences: list[Bounds]) -> Pair:
    """The words that start in these sentences, and the answers that lie whole in them."""
    text, kept = pair.passage, np.zeros(len(pair.passage.string), bool)
    for start, end in sentences:
        kept[start:end] = True
    words = kept[text.starts]
    if not words.any():
        return pair
    dropped = text.starts[~words, None] < pair.answers[:, 1]
    dropped &= text.ends[~words, None] > pair.answers[:, 0]
    return Pair(
        pair.question,
        text.only(words),
        pair.answers[~dropped.any(0)],
        None if pair.in_question is None else pair.in_question[words],
        [flags[words] for flags in pair.in_others],
    )


def distract(pair: Pair, donor: Pair, random: np.random.Generator) -> Pair:
    """With the question restated as a sentence about something else, first or last in the passage
    (after Jia and Liang 2017). `donor` supplies the other subject and its answer."""
    words, others = pair.question.words(), donor.question.words()
    cut = pair.passage.segmentation or "jieba"
    has_spaces = cut == "unicode" and " " in pair.question.string.strip()
    slots = [n for n, word in enumerate(words) if _asks(word, has_spaces)]
    nouns = [n for n in np.flatnonzero(np.isin(pair.question.tags, _NOUNS)) if n not in slots]
    if not nouns or not len(donor.answers):
        return pair
    subject = max(nouns, key=lambda n: len(words[n]))
    words[subject] = max(others, key=len)
    answer = donor.passage.string[slice(*donor.answers[0])]
    if slots:
        words[slots[0]] = answer
    gap, stop = (" ", ". ") if has_spaces else ("", "。")
    sentence = gap + gap.join(words).rstrip("?？؟" + gap) + ("" if slots else gap + answer) + stop
    return extended(pair, segment(sentence, cut), random.random() < 0.5)


def extended(pair: Pair, added: Text, before: bool) -> Pair:
    """With more text, which holds no answer, before or after the passage."""
    first, second = (added, pair.passage) if before else (pair.passage, added)
    shift = len(first.string)
    joined = Text(
        first.string + second.string,
        np.concatenate([first.starts, second.starts + shift]),
        np.concatenate([first.ends, second.ends + shift]),
        np.concatenate([first.tags, second.tags]),
        pair.passage.segmentation,
    )
    return Pair(pair.question, joined, pair.answers + shift * before)


def _asks(word: str, has_spaces: bool) -> bool:
    is_english = has_spaces and word.lower() in ENGLISH_INTERROGATIVES
    return is_english or bool(set(word) & set(INTERROGATIVES))
