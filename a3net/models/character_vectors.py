"""Frozen character vectors from a pretrained BERT, under a trained projection."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from a3net.errors import InputError

_COMPONENTS = 256
_WITHOUT = "To go without: --set model.character_vectors=\"''\"."


class CharacterVectors(nn.Module):
    def __init__(self, symbols: int, width: int) -> None:
        super().__init__()
        self.table = nn.Embedding.from_pretrained(torch.zeros(symbols, _COMPONENTS))
        self.projection = nn.Linear(_COMPONENTS, width, bias=False)

    def forward(self, symbols: Tensor) -> Tensor:
        return self.projection(self.table(symbols))

    def load(self, encoder: str, symbols: Sequence[str]) -> None:
        """Take the principal components of its input embeddings. Symbols it lacks stay at zero."""
        tokens, embeddings = _read_embeddings(encoder)
        known = {n: tokens[symbol] for n, symbol in enumerate(symbols, 1) if symbol in tokens}
        if not known:
            raise InputError(f"model.character_vectors: {encoder} has none of these characters.")
        vectors = nn.functional.normalize(embeddings[list(known.values())].double())
        vectors -= vectors.mean(0)
        components = vectors @ torch.linalg.svd(vectors, full_matrices=False).Vh[:_COMPONENTS].T
        scaled = (components / components.std()).float()
        self.table.weight[list(known), : scaled.shape[1]] = scaled


def _read_embeddings(encoder: str) -> tuple[dict[str, int], Tensor]:
    from a3net.models import hub  # slow to import, and only training needs it

    try:
        return hub.read_input_embeddings(encoder, "model.character_vectors")
    except InputError as error:
        raise InputError(f"{error} {_WITHOUT}") from error
