"""A3Net, with the paper's names and equation numbers."""

from collections.abc import Collection, Iterator

import torch
from torch import Tensor, nn

from a3net.config import A3NetConfig
from a3net.models.character_inputs import FeatureInputs
from a3net.models.character_vectors import CharacterVectors
from a3net.models.inputs import Corpus
from a3net.models.pointer import PointerModel, Pointers, pool_words
from a3net.models.word_vectors import WordVectors
from a3net.nn.batch import PackedBatch, Side
from a3net.nn.kernels import backend
from a3net.nn.layers import BidirectionalAttention, BiSRU, Dropout, simple_match
from a3net.nn.packing import Packing
from a3net.nn.target import Target
from a3net.text.features import feature_width
from a3net.text.vocabulary import UNKNOWN


class A3Net(PointerModel):
    inputs_class = FeatureInputs
    config: A3NetConfig

    def __init__(self, inputs: FeatureInputs) -> None:
        super().__init__(inputs)
        config = inputs.config
        e, d, rate = config.embedding, config.hidden, config.dropout
        self.w_p, self.u_p, self.u_hat_p = Target(), Target(), Target()
        self.v_hat_p1, self.v_hat_p, self.h_hat_p = Target(), Target(), Target()

        self.character_dropout = Dropout(config.character_dropout)
        self.features = nn.Linear(feature_width(config.features), e) if config.features else None
        token = e * (1 + bool(config.features) + bool(config.word_vectors))
        self.passage_encoder = BiSRU(token + e * config.u_hat_p, d, config.encoder_layers, rate)
        self.question_encoder = BiSRU(token, d, config.encoder_layers, rate)
        merges = config.v_hat_p1 + config.v_hat_p2
        self.attention = BidirectionalAttention(2 * d) if merges else None
        self.gate = QuestionGate(2 * d) if config.question_gate else None
        merged = 2 * d * (1 + merges + config.question_gate)
        self.fusion = BiSRU(merged, d, config.fusion_layers, rate)
        evidence = 2 * d * (1 + config.v_hat_p1 + (config.h_hat_p and config.pointer_reads_h))
        self.pointer = PointerLayer(evidence, config)
        self.symbols = inputs.vocabulary.symbols
        wanted = config.character_vectors
        self.vectors = CharacterVectors(len(inputs.vocabulary), e) if wanted else None
        words = inputs.vector_words
        self.word_vectors = WordVectors(words, e, rate) if config.word_vectors else None

    def load_pretrained(self, corpus: Corpus) -> None:
        if self.vectors:
            self.vectors.load(self.config.character_vectors, self.symbols)
        if self.word_vectors:
            self.word_vectors.load(self.config.word_vectors, corpus)

    def forward(self, batch: PackedBatch) -> Pointers:
        config, passage, question = self.config, batch.passage, batch.question
        p, q = passage.rows, question.rows

        # Embedding layer.
        w_p = self.w_p(self._embed(passage), passage.symbol_rows, passage.words)
        u_p = self.u_p(pool_words(w_p, passage), p)
        u_q = pool_words(self._embed(question), question)
        u_hat_p = self.u_hat_p(simple_match(u_p, u_q, p, q), p) if config.u_hat_p else None  # (1)

        # Representation layer.
        f_p, f_q = self._describe(passage, question), self._describe(question, passage)
        v_p = self.passage_encoder(_join(u_p, u_hat_p, *f_p), p)  # (2)
        v_q = self.question_encoder(_join(u_q, *f_q), q)
        merged = self.attention(v_p, v_q, p, q) if self.attention else (None, None)  # (3)
        v_hat_p1 = self.v_hat_p1(merged[0], p) if config.v_hat_p1 else None
        v_hat_p2 = merged[1] if config.v_hat_p2 else None
        gated = self.gate(v_p, v_q, p, q) if self.gate else None

        # Understanding layer.
        v_hat_p = self.v_hat_p(_join(v_hat_p1, v_hat_p2, v_p, gated), p)  # (4)
        h_p = self.fusion(v_hat_p, p)
        h_hat_p = self.h_hat_p(simple_match(h_p, h_p, p, p), p) if config.h_hat_p else None  # (5)

        # Pointer layer.
        reads_h = config.pointer_reads_h or not config.h_hat_p
        return self.pointer(_join(h_hat_p, h_p if reads_h else None, v_hat_p1), p)  # (6)

    def unaffected_by(self, targets: Collection[str]) -> list[nn.Module]:
        parts: list[nn.Module] = [self.question_encoder]
        if set(targets) <= {"v_hat_p1", "v_hat_p", "h_hat_p"}:
            parts.append(self.passage_encoder)
        if set(targets) <= {"h_hat_p"}:
            parts.append(self.fusion)
        return parts

    def _embed(self, side: Side) -> Tensor:
        symbols = side.symbols
        if self.training and self.config.character_dropout:
            ones = torch.ones(len(symbols), 1, device=symbols.device)
            dropped = self.character_dropout(ones, side.symbol_rows)[:, 0] == 0
            symbols = symbols.masked_fill(dropped, UNKNOWN)
        own = self.embedding(symbols)
        return own + self.vectors(symbols) if self.vectors else own

    def _describe(self, side: Side, other: Side) -> Iterator[Tensor]:
        """The inputs beyond the paper's."""
        if self.features and side.features is not None:
            yield self.features(side.features.to(self.features.weight.dtype))
        if self.word_vectors:
            yield self.word_vectors(side, other)


class PointerLayer(nn.Module):
    """Equation 6, and the optional heads beside it."""

    def __init__(self, width: int, config: A3NetConfig) -> None:
        super().__init__()
        self.dropout = Dropout(config.dropout)
        self.logits = nn.Linear(width, 2, bias=False)
        self.start_to_end = nn.Parameter(torch.zeros(()))  # the last entry of W_Pe
        self.inside = nn.Linear(width, 1) if config.whole_spans else None
        self.presence = nn.Linear(2 * width, 1) if config.no_answer else None

    def forward(self, x: Tensor, rows: Packing) -> Pointers:
        rate, site = self.dropout.current_rate, self.dropout.site
        if self.inside or self.presence:  # they read the dropped values too
            x, rate = self.dropout(x, rows), 0
        start, end = backend(x).dropped_linear(x, self.logits.weight, rate, site, rows).unbind(1)
        end = end + self.start_to_end * rows.log_softmax(start).exp()
        inside = self.inside(x)[:, 0] if self.inside else None
        if self.presence is None:
            return Pointers(start, end, inside)
        summary = _join(rows.pool(x, start), backend(x).max_pool(x, rows))
        return Pointers(start, end, inside, self.presence(summary)[:, 0])


class QuestionGate(nn.Module):
    """Beyond the paper: each passage vector times a summary of the question, which lets "who"
    look for a name and "when" for a date."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.salience = nn.Linear(width, 1, bias=False)
        self.summary = nn.Linear(width, width)

    def forward(self, v_p: Tensor, v_q: Tensor, p: Packing, q: Packing) -> Tensor:
        return v_p * p.tile(self.summary(q.pool(v_q, self.salience(v_q)[:, 0])))


def _join(*parts: Tensor | None) -> Tensor:
    return torch.cat([part for part in parts if part is not None], dim=1)
