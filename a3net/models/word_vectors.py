"""Frozen word vectors from a pretrained encoder, and how near each is to the other side's."""

import hashlib
import itertools
import json
from collections.abc import Callable, Sequence
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from a3net.models import hub, pretrained_files
from a3net.models import transformer_library as library
from a3net.models.character_inputs import choose_words
from a3net.models.inputs import Corpus
from a3net.nn.batch import Side
from a3net.nn.kernels import backend
from a3net.nn.layers import Dropout
from a3net.text.vocabulary import Vocabulary

FORMAT = 1  # of the cache; part of each file's name
_SETTING = "model.word_vectors"
_COMPONENTS = 128
_SHARPNESS = 10.0  # of the attention over cosines
_WORDS_AT_ONCE = 256
_CPU = torch.device("cpu")

Progress = Callable[[int, int], None]


class WordVectors(nn.Module):
    def __init__(self, words: Vocabulary, width: int, dropout: float) -> None:
        super().__init__()
        # Only directions count, so a byte a component is enough, and needs no scale.
        table = torch.zeros(len(words), _COMPONENTS, dtype=torch.int8)
        self.table = nn.Parameter(table, requires_grad=False)
        self.dropout = Dropout(dropout)
        self.projection = nn.Linear(_COMPONENTS, width, bias=False)
        self.nearness = nn.Linear(3, width, bias=False)

    def load(self, encoder: str, corpus: Corpus) -> None:
        self.table[1:] = vector_table(encoder, corpus)

    def forward(self, own: Side, other: Side) -> Tensor:
        a, b = self._directions(own), self._directions(other)
        attended, nearest = backend(a).attend(_SHARPNESS * a, b, own.rows, other.rows)
        topic = own.rows.tile(normalize(other.rows.sum(b)))
        cosines = [nearest / _SHARPNESS, (a * attended).sum(1), (a * topic).sum(1)]
        meaning = self.projection(self.dropout(a * _COMPONENTS**0.5, own.rows))
        return meaning + self.nearness(2 * torch.stack(cosines, dim=1))

    def _directions(self, side: Side) -> Tensor:
        assert side.vector_ids is not None
        return normalize(self.table.index_select(0, side.vector_ids).to(self.nearness.weight.dtype))


@hub.pinned()
def vector_table(
    encoder: str, corpus: Corpus, progress: Progress = lambda *_: None, device: torch.device = _CPU
) -> Tensor:
    """A row for each chosen word, on the first list's principal components. Each list is encoded
    once on a machine for the same weights, on `device`. `progress` is told how many words are done,
    of how many."""
    from filelock import FileLock
    from huggingface_hub import cached_assets_path  # slow to import, and only training needs it

    lists = [words for words in choose_words(corpus) if words]
    axes: dict[str, Tensor] = {}
    tables, done = [], 0
    key = pretrained_files.fingerprint(hub.fetch_encoder(encoder, _SETTING))
    folder = cached_assets_path("a3net", "word-vectors")
    for words in lists:
        key = hashlib.sha256(json.dumps([FORMAT, key, words]).encode()).hexdigest()
        file = folder / f"{key[:32]}.safetensors"
        with FileLock(file.with_suffix(".lock")):
            if not file.exists():
                total = sum(map(len, lists))
                states = _encode(encoder, words, device, lambda n: progress(done + n, total))  # noqa: B023
                axes = axes or _principal_axes(states)
                made = {"table": _compact(states, **axes), **axes}
                safetensors.torch.save_file(made, file.with_suffix(".part"))
                file.with_suffix(".part").replace(file)
        axes = safetensors.torch.load_file(file)
        tables.append(axes.pop("table"))
        done += len(words)
    return torch.cat(tables)


@torch.no_grad()
def _encode(
    encoder: str, words: Sequence[str], device: torch.device, progress: Callable[[int], None]
) -> Tensor:
    """Each word is read by itself, and is the mean of the middle layer over its tokens."""
    description = library.fetch_description(encoder, _SETTING)
    with torch.random.fork_rng(devices=[]):
        model = _lower_half(encoder, description.encoder).to(device)
    encodings = library.build_tokenizer(description.tokenizer).encode_batch(list(words))
    states, done = torch.zeros(len(words), model.config.hidden_size), 0
    order = sorted(range(len(words)), key=lambda number: len(encodings[number]))
    for _, same_length in itertools.groupby(order, lambda number: len(encodings[number])):
        for numbers in torch.tensor(list(same_length)).split(_WORDS_AT_ONCE):
            batch = [encodings[number] for number in numbers.tolist()]
            ids = torch.tensor([each.ids for each in batch], device=device)
            hidden = model(input_ids=ids).last_hidden_state.cpu()
            own = 1 - torch.tensor([each.special_tokens_mask for each in batch])[..., None]
            states[numbers] = (hidden * own).sum(1) / own.sum(1).clamp_min(1)
            progress(done := done + len(batch))
    return states


def _lower_half(encoder: str, settings: dict[str, Any]) -> Any:
    depth = "n_layers" if "n_layers" in settings else "num_hidden_layers"  # DistilBERT's name
    model = library.build_encoder(settings | {depth: max(1, settings[depth] // 2)})
    library.fetch_weights(encoder, model, _SETTING)
    return model.eval()


def _principal_axes(states: Tensor) -> dict[str, Tensor]:
    """Half whitened, so that a few directions of great variance do not decide every cosine."""
    mean, scale = states.mean(0), states.std(0, correction=0).clamp_min(1e-6)
    standard = (states - mean) / scale
    variances, vectors = torch.linalg.eigh((standard.T @ standard).double() / len(states))
    variances, vectors = variances.flip(0)[:_COMPONENTS], vectors.flip(1)[:, :_COMPONENTS]
    basis = torch.zeros(len(mean), _COMPONENTS)
    basis[:, : len(variances)] = vectors / variances.clamp_min(1e-6) ** 0.25 / scale[:, None]
    return {"mean": mean, "basis": basis}


def _compact(states: Tensor, mean: Tensor, basis: Tensor) -> Tensor:
    components = (states - mean) @ basis
    return (127 * normalize(components, p=torch.inf)).round().to(torch.int8)
