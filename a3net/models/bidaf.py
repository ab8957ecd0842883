"""BiDAF (Seo et al. 2017), on the same character-pooled embeddings as A3Net."""

import torch
from torch import Tensor, nn

from a3net.config import ModelConfig
from a3net.models.pointer import PointerModel, Pointers, pool_words
from a3net.nn.batch import Batch, Side
from a3net.nn.layers import BidirectionalAttention, BiLSTM, Dropout
from a3net.text.vocabulary import Vocabulary


class BiDAF(PointerModel):
    def __init__(self, config: ModelConfig, vocabulary: Vocabulary) -> None:
        super().__init__(config, vocabulary)
        e, d, rate = config.embedding, config.hidden, config.dropout
        self.highways = nn.ModuleList(nn.Linear(e, 2 * e) for _ in range(2))
        self.context = BiLSTM(e, d, rate)
        self.attention = BidirectionalAttention(2 * d)
        self.modelling = nn.ModuleList([BiLSTM(8 * d, d, rate), BiLSTM(2 * d, d, rate)])
        self.end_modelling = BiLSTM(2 * d, d, rate)
        self.start_dropout, self.end_dropout = Dropout(rate), Dropout(rate)
        self.start, self.end = nn.Linear(10 * d, 1, bias=False), nn.Linear(10 * d, 1, bias=False)

    def forward(self, batch: Batch) -> Pointers:
        p = batch.passage.rows
        h, u = self._encode(batch.passage), self._encode(batch.question)
        u_tilde, h_tilde = self.attention(h, u, p, batch.question.rows)
        m = g = torch.cat([h, u_tilde, h * u_tilde, h * h_tilde], dim=1)
        for layer in self.modelling:
            m = layer(m, p)
        start = self.start(self.start_dropout(torch.cat([g, m], dim=1), p))
        end = self.end(self.end_dropout(torch.cat([g, self.end_modelling(m, p)], dim=1), p))
        return Pointers(start[:, 0], end[:, 0])

    def _encode(self, side: Side) -> Tensor:
        x = pool_words(self.embedding(side.symbols), side)
        for highway in self.highways:
            change, gate = highway(x).chunk(2, dim=1)
            x = torch.lerp(x, change.relu(), gate.sigmoid())
        return self.context(x, side.rows)
