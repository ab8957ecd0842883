"""A pretrained encoder such as BERT, with a start and an end pointer (Devlin et al. 2019, 4.2)."""

import torch
from torch import nn

from a3net.config import TransformerConfig
from a3net.models.inputs import Corpus
from a3net.models.pointer import Pointers, SpanModel
from a3net.models.transformer_inputs import TokenBatch, TransformerInputs
from a3net.models.transformer_library import build_encoder, fetch_weights
from a3net.nn.target import Target


class Transformer(SpanModel):
    inputs_class = TransformerInputs
    config: TransformerConfig
    inputs: TransformerInputs

    def __init__(self, inputs: TransformerInputs) -> None:
        super().__init__(inputs)
        self.encoder = build_encoder(inputs.description.encoder)
        self.w_p, self.h_p = Target(), Target()
        width = self.encoder.config.hidden_size
        self.pointer = nn.Linear(width, 2, bias=False)
        self.presence = nn.Linear(width, 1) if self.config.no_answer else None

    def load_pretrained(self, corpus: Corpus) -> None:
        fetch_weights(self.config.pretrained, self.encoder)

    def forward(self, batch: TokenBatch) -> Pointers:
        # The targets see packed tokens, so that padding counts in no norm.
        sequences, examples = batch.sequences, batch.examples
        w_p = self.w_p(self.encoder.get_input_embeddings()(batch.tokens), examples)
        padded = {
            "inputs_embeds": sequences.pad(w_p),
            "attention_mask": sequences.pad(torch.ones_like(batch.tokens)),
        }
        if self.inputs.description.token_types:
            padded["token_type_ids"] = sequences.pad(batch.types)
        h_p = self.h_p(sequences.unpad(self.encoder(**padded)[0]), examples)

        with torch.autocast(h_p.device.type, enabled=False):
            h_p = h_p.to(self.pointer.weight.dtype)
            passage, rows = h_p.index_select(0, batch.passage.symbols), batch.passage.rows
            start, end = self.pointer(passage).unbind(1)
            if self.presence is None:
                return Pointers(start, end)
            return Pointers(start, end, None, self.presence(rows.pool(passage, start))[:, 0])
