"""Several texts as flat arrays, so that a batch is built without a loop over tokens."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np

from a3net.text.segmentation import LONGEST_WORD, Text
from a3net.text.unicode_words import MOST_PIECES, analyse

_POWERS = np.cumprod(np.full(LONGEST_WORD, 0x9E3779B97F4A7C15, np.uint64))


def code_points(string: str) -> np.ndarray:
    """Code points with ASCII's full-width and capital forms folded, one for each character."""
    codes = np.frombuffer(string.encode("utf-32-le", "surrogatepass"), np.uint32).astype(np.int64)
    codes[(codes >= 0xFF01) & (codes <= 0xFF5E)] -= 0xFEE0
    codes[(codes >= ord("A")) & (codes <= ord("Z"))] += ord("a") - ord("A")
    return codes


def ramps(lengths: np.ndarray) -> np.ndarray:
    """0, 1, …, length − 1 for each length in turn."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def hash_words(codes: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each word, given their characters end to end."""
    terms = codes.astype(np.uint64) * _POWERS[ramps(lengths) % LONGEST_WORD]
    return np.add.reduceat(terms, np.cumsum(lengths) - lengths).view(np.int64)


def hash_strings(strings: Sequence[str]) -> np.ndarray:
    lengths = np.fromiter(map(len, strings), np.int64, len(strings))
    return hash_words(code_points("".join(strings)), lengths) if len(strings) else lengths


class Characters:
    """The characters of the words of some texts. Offsets count through all of them, joined."""

    def __init__(self, texts: Sequence[Text]) -> None:
        # A window's words are a small part of its string.
        strings = [text.string[text.starts[0] : text.ends[-1]] for text in texts]
        places = np.cumsum([0] + [len(string) for string in strings[:-1]])
        self.origins = places - [text.starts[0] for text in texts]  # [B] where offset 0 falls
        self.word_counts = np.array([len(text) for text in texts])  # [B]

        # One entry a word.
        self.word_owner = np.repeat(np.arange(len(texts)), self.word_counts)
        origin = self.origins[self.word_owner]
        self.word_starts = np.concatenate([text.starts for text in texts]) + origin
        self.word_lengths = np.concatenate([t.ends - t.starts for t in texts]).astype(np.int64)
        self.word_ends = self.word_starts + self.word_lengths
        self.tags = np.concatenate([text.tags for text in texts])
        self._codes = code_points("".join(strings))
        self._spell_out()

    def _spell_out(self) -> None:
        """One entry a character."""
        self.word = np.repeat(np.arange(len(self.word_owner)), self.word_lengths)
        self.owner = self.word_owner[self.word]
        self.place_in_word = ramps(self.word_lengths)
        self.starts = self.word_starts[self.word] + self.place_in_word
        self.ends = self.starts + 1
        self.codes = self._codes[self.starts]
        self.weights = np.ones(len(self.word))  # how much it says that the other side has it too
        self.counts = np.bincount(self.owner, minlength=len(self.word_counts))  # [B]

    @cached_property
    def places(self) -> np.ndarray:
        """Each character's number in its text."""
        return ramps(self.counts)

    @cached_property
    def places_to_end(self) -> np.ndarray:
        """How many characters of its text follow it."""
        return self.counts[self.owner] - 1 - self.places

    @cached_property
    def word_hashes(self) -> np.ndarray:
        return hash_words(self.codes, self.word_lengths)

    @cached_property
    def word_keys(self) -> np.ndarray:
        """Equal for equal words of the same example, on either side of a batch."""
        return self.word_hashes + self.word_owner

    @cached_property
    def keys(self) -> np.ndarray:
        """Equal for equal characters of the same example, on either side of a batch."""
        return self.codes + (self.owner << 21)

    def word_means(self, values: np.ndarray) -> np.ndarray:
        """[characters, F] to [words, F]."""
        if len(values) == len(self.word_lengths):
            return values
        sums = np.add.reduceat(values, np.cumsum(self.word_lengths) - self.word_lengths)
        return sums / self.word_lengths[:, None].astype(np.float32)


class Tokens(Characters):
    """The same for any script: a word between spaces counts as one character, its stem's `code`.

    So no answer ends within such a word, and limits and features count words, not letters.
    """

    def __init__(self, texts: Sequence[Text]) -> None:
        rows = b"".join([_numbers(word) for text in texts for word in text.words()])
        table = np.frombuffer(rows, np.int64).reshape(-1, 2 + MOST_PIECES)
        self._piece_counts, self._word_codes, self._pieces = table[:, 0], table[:, 1], table[:, 2:]
        self.word_is_whole, self.word_hashes = self._piece_counts > 0, self._pieces[:, 0]
        super().__init__(texts)

    def _spell_out(self) -> None:
        self.word_lengths = np.where(self.word_is_whole, 1, self.word_lengths)
        super()._spell_out()
        whole = self.word_is_whole[self.word]
        self.ends[whole] = self.word_ends[self.word_is_whole]
        self.codes[whole] = self._word_codes[self.word_is_whole]

    def symbols(self) -> tuple[np.ndarray, np.ndarray]:
        """The hashes of the symbols that a model embeds, and how many each token has."""
        hashes, counts = self._pieces[self.word], np.maximum(self._piece_counts[self.word], 1)
        if (syllables := ~self.word_is_whole[self.word]).any():
            hashes[syllables, 0] = hash_words(self.codes[syllables], counts[syllables])
        return hashes[np.arange(MOST_PIECES) < counts[:, None]], counts


@lru_cache(maxsize=1 << 17)
def _numbers(string: str) -> bytes:
    """A word's count of pieces, its code, and the hashes of its folded form and other pieces."""
    word = analyse(string)
    hashes = hash_strings((word.folded, *word.pieces[1:])).tolist()
    return np.array([len(word.pieces), word.code, *hashes, 0, 0][: 2 + MOST_PIECES]).tobytes()


def contains(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """`np.isin(wanted, keys)`, several times faster at a batch's size."""
    keys = np.sort(keys)
    return keys[np.searchsorted(keys, wanted) % len(keys)] == wanted
