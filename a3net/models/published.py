"""A reader that `transformers` saved, run with its own answer head as its makers' scripts do
(Devlin et al. 2019, 4.2 and 4.3)."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from a3net.config import PublishedConfig
from a3net.models import hub, pretrained_files
from a3net.models import transformer_library as library
from a3net.models.inputs import Corpus
from a3net.models.pointer import Pointers, SpanModel
from a3net.models.transformer_inputs import Part, TokenBatch, TransformerInputs
from a3net.nn.target import Target

# In tokens, as in BERT's script for SQuAD and in `transformers`.
_LONGEST_SEQUENCE, _OVERLAP = 384, 128


class PublishedInputs(TransformerInputs):
    """The tokens that the model was trained on."""

    reads_whitespace = True

    @staticmethod
    def describe(name: str) -> library.Description:
        return _describe(hub.fetch_encoder(name, "model.pretrained"))

    def parts(self, length: int, room: int) -> Iterator[Part]:
        """They overlap, and a token is scored where it has the most context."""
        overlap = min(_OVERLAP, room // 2)
        starts = range(0, max(length - overlap, 1), room - overlap)
        borders = [0, *(start + overlap // 2 for start in starts[1:]), length]
        for start, first, stop in zip(starts, borders, borders[1:], strict=False):
            places = np.arange(start, min(start + room, length))
            yield Part(places, (first <= places) & (places < stop))


class Published(SpanModel):
    inputs_class = PublishedInputs
    config: PublishedConfig
    inputs: PublishedInputs

    def __init__(self, inputs: PublishedInputs, network: Any = None) -> None:
        super().__init__(inputs)
        self.network = network or library.build_reader(inputs.description.encoder)
        self.w_p, self.h_p = Target(), Target()

    def load_pretrained(self, corpus: Corpus) -> None:
        folder = hub.fetch_encoder(self.config.pretrained, "model.pretrained")
        trained = library.read_reader(folder, self.inputs.description.encoder)
        self.network.load_state_dict(trained.state_dict())

    def forward(self, batch: TokenBatch) -> Pointers:
        start, end = self._logits(batch)
        symbols = batch.passage.symbols
        pointers = Pointers(start.index_select(0, symbols), end.index_select(0, symbols))
        if not self.config.no_answer:
            return pointers
        # The model abstains by pointing at a sequence's first token. Of several, the lowest counts.
        firsts, rows = batch.sequences.offsets[:-1], batch.passage.rows
        null = start.new_zeros(len(rows)).scatter_reduce(
            0, batch.examples.owner[firsts], (start + end)[firsts], "amin", include_self=False
        )
        longest = int(self.config.longest_answer)
        ends = torch.nn.functional.pad(
            rows.pad(pointers.end, -torch.inf), (0, longest - 1), value=-torch.inf
        )
        best = rows.pad(pointers.start, -torch.inf) + ends.unfold(1, longest, 1).amax(2)
        return pointers._replace(presence=best.amax(1) - null)

    def _logits(self, batch: TokenBatch) -> tuple[Tensor, Tensor]:
        """[N] start and end logits. Some networks need the ids themselves, so hooks put the
        targets in."""
        sequences, network = batch.sequences, self.network
        places = sequences.owner, sequences.slots % sequences.longest

        def through(target: Target, states: Tensor) -> Tensor:
            # The targets see packed tokens, so that padding counts in no norm.
            return states.index_put(places, target(states[places], batch.examples))

        def after_embedding(module: Any, arguments: Any, states: Tensor) -> Tensor:
            return through(self.w_p, states)

        def after_encoder(module: Any, arguments: Any, output: Any) -> None:
            output["last_hidden_state"] = through(self.h_p, output["last_hidden_state"])

        padded = {
            "input_ids": sequences.pad(batch.tokens, network.config.pad_token_id or 0),
            "attention_mask": sequences.pad(torch.ones_like(batch.tokens)),
        }
        if self.inputs.description.token_types:
            padded["token_type_ids"] = sequences.pad(batch.types)
        with ExitStack() as hooks:
            hooks.enter_context(
                network.get_input_embeddings().register_forward_hook(after_embedding)
            )
            hooks.enter_context(network.base_model.register_forward_hook(after_encoder))
            output = network(**padded, return_dict=True)
        kind = next(self.parameters()).dtype  # under autocast, the logits have fewer bits
        return output.start_logits[places].to(kind), output.end_logits[places].to(kind)


def load_published(folder: Path) -> Published:
    description = _describe(folder)
    inputs = PublishedInputs(
        PublishedConfig(pretrained=pretrained_files.name_of(folder)), description
    )
    inputs.segmentation = "unicode"  # it only cuts windows, and needs no dictionary
    return Published(inputs, library.read_reader(folder, description.encoder)).eval()


def _describe(folder: Path) -> library.Description:
    pretrained_files.check_answer_head(folder)
    description = library.read_description(
        folder, f"Cannot load '{pretrained_files.name_of(folder)}'."
    )
    return description._replace(positions=min(description.positions, _LONGEST_SEQUENCE))
