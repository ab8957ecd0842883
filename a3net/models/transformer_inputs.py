"""A pretrained encoder's inputs: its own tokens, each with its place in the user's text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress, groupby
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from a3net.config import TransformerConfig
from a3net.models.inputs import Corpus, Inputs, fit_longest_answer, fit_segmentation
from a3net.models.transformer_library import Description, build_tokenizer, fetch_description
from a3net.nn.batch import PackedBatch, Side
from a3net.nn.packing import Packing
from a3net.text.encoding import SURROGATE
from a3net.text.pairs import Pair
from a3net.text.segmentation import Text

_QUESTION, _PASSAGE, _NEITHER = 0, 1, -1


@dataclass(frozen=True)
class TokenBatch(PackedBatch):
    """A sequence is a question and a passage, with the encoder's special tokens. A window with too
    many tokens for the encoder becomes several sequences, each with the question.

    The `symbols` of `passage` and `question` are places in `tokens`.
    """

    tokens: Tensor  # [N] ids
    types: Tensor  # [N] token types
    sequences: Packing  # the tokens of each sequence
    examples: Packing  # the tokens of each example


class _Tokens(NamedTuple):
    ids: np.ndarray
    is_text: np.ndarray  # and not only whitespace, at which no answer starts or ends
    bounds: np.ndarray  # [tokens that are text, 2] characters


class Part(NamedTuple):
    """The passage's tokens in one sequence."""

    places: np.ndarray
    is_scored: np.ndarray  # here, and not in another part


class TransformerInputs(Inputs):
    config: TransformerConfig
    reads_whitespace: ClassVar[bool] = False  # whether the encoder gets tokens that are only that

    def __init__(self, config: TransformerConfig, description: Description) -> None:
        self.config, self.description = config, description
        self._tokenizer = build_tokenizer(description.tokenizer)
        # How the tokenizer joins a pair: runs of special tokens (None) around the two texts.
        pair = self._tokenizer.encode("1", "1")
        rows = zip(pair.sequence_ids, pair.ids, pair.type_ids, strict=True)
        self._template = [
            (text, np.array([row[1:] for row in run]))
            for text, run in groupby(rows, lambda r: r[0])
        ]
        self._room = description.positions - pair.sequence_ids.count(None)

    def __deepcopy__(self, memo: dict) -> Self:
        return self  # it never changes, and a tokenizer's copy would lose its settings

    @classmethod
    def fit(cls, config: TransformerConfig, corpus: Corpus, earlier: Self | None) -> Self:
        description = earlier.description if earlier else cls.describe(config.pretrained)
        tokenizer = build_tokenizer(description.tokenizer)

        def count(text: Text, start: int, end: int) -> int:
            if text.segmentation != "unicode":
                return end - start  # a Chinese character is a token
            return len(tokenizer.encode(text.string[start:end], add_special_tokens=False))

        longest = fit_longest_answer(config, corpus, fit_segmentation(corpus, earlier), count)
        return cls(config.model_copy(update={"longest_answer": longest}), description)

    @staticmethod
    def describe(name: str) -> Description:
        return fetch_description(name)

    def save(self) -> dict[str, Any]:
        return self.description._asdict()

    @classmethod
    def load(cls, config: TransformerConfig, saved: dict[str, Any]) -> Self:
        return cls(config, Description(*(saved[name] for name in Description._fields)))

    def collate(self, pairs: Sequence[Pair], identities: np.ndarray, salt: int) -> TokenBatch:
        passages = [self._tokenise(pair.passage) for pair in pairs]
        examples = [
            self._sequences(self._tokenise(pair.question).ids, passage)
            for pair, passage in zip(pairs, passages, strict=True)
        ]
        sequences = [sequence for example in examples for sequence in example]
        tokens, types, texts = np.concatenate(sequences).T.copy()
        rows = Packing.of(np.array([sum(map(len, e)) for e in examples]), identities, salt)

        def side(text: int) -> Side:
            places = np.flatnonzero(texts == text)
            own = Packing.of(np.bincount(rows.owner.numpy()[places]))
            return Side(torch.from_numpy(places), own, None, own, None)

        origins = np.cumsum([0, *(len(pair.passage.string) for pair in pairs[:-1])])
        bounds = [
            passage.bounds + origin for passage, origin in zip(passages, origins, strict=True)
        ]
        starts, ends = np.concatenate(bounds).T
        pairs = list(map(_with_tokenised_answers, pairs, passages))
        both = side(_PASSAGE), side(_QUESTION)
        return TokenBatch(
            **vars(PackedBatch.of(pairs, *both, origins, starts, ends, first_only=False)),
            tokens=torch.from_numpy(tokens),
            types=torch.from_numpy(types),
            sequences=Packing.of(np.array(list(map(len, sequences)))),
            examples=rows,
        )

    def _tokenise(self, text: Text) -> _Tokens:
        """The tokens of a text's window. At least one is text."""
        first, stop = int(text.starts[0]), int(text.ends[-1])
        string = SURROGATE.sub("\ufffd", text.string[first:stop])
        encoding = self._tokenizer.encode(string, add_special_tokens=False)
        pieces = [(string[start:end], start, end) for start, end in encoding.offsets]
        ids, is_text = encoding.ids, [bool(piece.strip()) for piece, _, _ in pieces]
        bounds = [
            (end - len(piece.lstrip()), start + len(piece.rstrip()))
            for piece, start, end in compress(pieces, is_text)
        ]
        if not bounds:
            ids, is_text, bounds = [self.description.unknown_token], [True], [(0, len(string))]
        elif not self.reads_whitespace:
            ids, is_text = list(compress(ids, is_text)), [True] * len(bounds)
        return _Tokens(np.array(ids, np.int64), np.array(is_text), np.array(bounds) + first)

    def parts(self, length: int, room: int) -> Iterator[Part]:
        """A passage of `length` tokens, in parts of at most `room`."""
        for places in np.array_split(np.arange(length), -(-length // room)):
            yield Part(places, np.ones(len(places), bool))

    def _sequences(self, question: np.ndarray, passage: _Tokens) -> list[np.ndarray]:
        """Each is [tokens, 3]: an id, a token type, and the text in which it counts."""
        question = question[: max(self._room - len(passage.ids), self._room // 4)]
        sequences = []
        for places, is_scored in self.parts(len(passage.ids), self._room - len(question)):
            counts_in = np.where(is_scored & passage.is_text[places], _PASSAGE, _NEITHER)
            runs = []
            for text, run in self._template:
                columns: tuple[Any, Any, Any]
                if text is None:
                    columns = run[:, 0], run[:, 1], _NEITHER
                elif text == _QUESTION:
                    columns = question, run[0, 1], _QUESTION
                else:
                    columns = passage.ids[places], run[0, 1], counts_in
                runs.append(np.stack(np.broadcast_arrays(*columns), 1))
            sequences.append(np.concatenate(runs))
        return sequences


def _with_tokenised_answers(pair: Pair, passage: _Tokens) -> Pair:
    """A tokenizer drops some characters, and an answer of those alone cannot be pointed at."""
    (starts, ends), answers = passage.bounds.T, pair.answers
    touches = (starts < answers[:, 1:]) & (ends > answers[:, :1])
    return replace(pair, answers=answers[touches.any(1)])
