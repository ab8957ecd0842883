"""BiDAF (Seo et al. 2017), on the same character-pooled embeddings as A3Net."""

import torch
from torch import Tensor, nn

from a3net.models.character_inputs import CharacterInputs
from a3net.models.pointer import PointerModel, Pointers, pool_words
from a3net.nn.batch import PackedBatch
from a3net.nn.layers import BidirectionalAttention, BiLSTM, Dropout
from a3net.nn.packing import Packing
from a3net.nn.target import Target


class BiDAF(PointerModel):
    def __init__(self, inputs: CharacterInputs) -> None:
        super().__init__(inputs)
        e, d, rate = self.config.embedding, self.config.hidden, self.config.dropout
        self.w_p, self.u_p, self.v_hat_p = Target(), Target(), Target()
        self.highways = nn.ModuleList(nn.Linear(e, 2 * e) for _ in range(2))
        self.context = BiLSTM(e, d, rate)
        self.attention = BidirectionalAttention(2 * d)
        self.modelling = nn.ModuleList([BiLSTM(8 * d, d, rate), BiLSTM(2 * d, d, rate)])
        self.end_modelling = BiLSTM(2 * d, d, rate)
        self.start_dropout, self.end_dropout = Dropout(rate), Dropout(rate)
        self.start, self.end = nn.Linear(10 * d, 1, bias=False), nn.Linear(10 * d, 1, bias=False)

    def forward(self, batch: PackedBatch) -> Pointers:
        passage, question = batch.passage, batch.question
        p, q = passage.rows, question.rows
        w_p = self.w_p(self.embedding(passage.symbols), passage.symbol_rows, passage.words)
        h = self._encode(self.u_p(pool_words(w_p, passage), p), p)
        u = self._encode(pool_words(self.embedding(question.symbols), question), q)
        u_tilde, h_tilde = self.attention(h, u, p, q)
        m = g = self.v_hat_p(torch.cat([h, u_tilde, h * u_tilde, h * h_tilde], dim=1), p)
        for layer in self.modelling:
            m = layer(m, p)
        start = self.start(self.start_dropout(torch.cat([g, m], dim=1), p))
        end = self.end(self.end_dropout(torch.cat([g, self.end_modelling(m, p)], dim=1), p))
        return Pointers(start[:, 0], end[:, 0])

    def _encode(self, x: Tensor, rows: Packing) -> Tensor:
        for highway in self.highways:
            change, gate = highway(x).chunk(2, dim=1)
            x = torch.lerp(x, change.relu(), gate.sigmoid())
        return self.context(x, rows)
