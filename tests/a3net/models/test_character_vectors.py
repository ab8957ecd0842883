import pytest
import torch
from safetensors.torch import save_file
from torch.nn.functional import normalize
from torch.testing import assert_close

from a3net import InputError
from tests.tiny import ALPHABET, tiny_model


def test_the_vectors_keep_the_encoders_geometry_and_stay_frozen(tmp_path):
    known = ALPHABET[:10]
    embeddings = torch.randn(11, 8, generator=torch.Generator().manual_seed(0))
    (tmp_path / "vocab.txt").write_text("\n".join(["[PAD]", *known[::-1]]), "utf-8")
    save_file({"bert.word_embeddings.weight": embeddings}, tmp_path / "model.safetensors")
    model = tiny_model(character_vectors=str(tmp_path))
    table = model.vectors.table.weight.zero_()
    model.load_pretrained(None)

    ours, theirs = torch.pdist(table[1:11]), torch.pdist(normalize(embeddings[1:].flip(0)))
    assert_close(ours / ours.mean(), theirs / theirs.mean())
    assert not table[0].any()
    assert not table[11:].any()
    assert not table.requires_grad

    (tmp_path / "vocab.txt").unlink()
    with pytest.raises(InputError, match=r"vocab\.txt"):
        model.load_pretrained(None)
