"""Frozen character vectors from a pretrained BERT, under a trained projection."""

import json
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from a3net.errors import InputError
from a3net.models import hub, pretrained_files

_SETTING = "model.character_vectors"
_INPUT_EMBEDDINGS = "word_embeddings.weight", "tok_embeddings.weight", "embed_tokens.weight"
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
        tokens, embeddings = read_input_embeddings(encoder)
        known = {n: tokens[symbol] for n, symbol in enumerate(symbols, 1) if symbol in tokens}
        if not known:
            raise InputError(f"model.character_vectors: {encoder} has none of these characters.")
        vectors = nn.functional.normalize(embeddings[list(known.values())].double())
        vectors -= vectors.mean(0)
        components = vectors @ torch.linalg.svd(vectors, full_matrices=False).Vh[:_COMPONENTS].T
        scaled = (components / components.std()).float()
        self.table.weight[list(known), : scaled.shape[1]] = scaled


def read_input_embeddings(encoder: str) -> tuple[dict[str, int], Tensor]:
    """An encoder's row for each token, and its matrix. It needs no `transformers`."""
    try:
        folder = hub.fetch_encoder(encoder, _SETTING)
        for file in pretrained_files.weight_files(folder):
            with safe_open(file, "pt") as weights:
                for key in weights.keys():  # noqa: SIM118
                    if key.endswith(_INPUT_EMBEDDINGS):
                        return _read_tokens(folder), weights.get_tensor(key)
        raise ValueError("no weight has a name like word_embeddings.weight")
    except InputError as error:
        raise InputError(f"{error} {_WITHOUT}") from error
    except (OSError, ValueError, KeyError, SafetensorError) as error:
        raise InputError(
            f"Cannot load {_SETTING}='{encoder}'. It needs vocab.txt or tokenizer.json, and input "
            f"embeddings in safetensors ({error}). {_WITHOUT}"
        ) from error


def _read_tokens(folder: Path) -> dict[str, int]:
    if (folder / "vocab.txt").exists():
        tokens = (folder / "vocab.txt").read_text("utf-8").split("\n")
    else:
        vocabulary = json.loads((folder / "tokenizer.json").read_bytes())["model"]["vocab"]
        if isinstance(vocabulary, dict):
            return vocabulary
        tokens = [token for token, _ in vocabulary]  # a unigram model gives each a score
    return {token: row for row, token in enumerate(tokens)}
