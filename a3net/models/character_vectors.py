"""Frozen character vectors from a pretrained BERT, under a trained projection."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from a3net.errors import InputError

_COMPONENTS = 256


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
    from huggingface_hub import hf_hub_download

    folder = Path(encoder).expanduser()
    try:
        vocabulary, weights = (
            folder / name if folder.is_dir() else Path(hf_hub_download(encoder, name))
            for name in ("vocab.txt", "model.safetensors")
        )
        tokens = vocabulary.read_text("utf-8").split("\n")
        with safe_open(weights, "pt") as file:
            (name,) = (key for key in file.keys() if key.endswith("word_embeddings.weight"))  # noqa: SIM118
            return {token: number for number, token in enumerate(tokens)}, file.get_tensor(name)
    except (OSError, ValueError, SafetensorError) as error:
        raise InputError(
            f"model.character_vectors: cannot read a BERT's vocab.txt and model.safetensors from "
            f"'{encoder}' ({error}). Name a folder, set HF_ENDPOINT to a mirror, or go without: "
            "--set model.character_vectors=\"''\"."
        ) from error
