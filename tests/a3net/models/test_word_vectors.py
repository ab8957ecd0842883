import shutil
from types import SimpleNamespace

import pytest
import torch
import transformers
from torch.nn.functional import normalize
from torch.testing import assert_close

from a3net import InputError, Reader
from a3net.config import parse_model_config
from a3net.model_io import model_files, model_from_files
from a3net.models import build_model, character_inputs, word_vectors
from a3net.models.character_inputs import FeatureInputs
from a3net.text.pairs import Pair
from tests.encoders import write_bert
from tests.tiny import ALPHABET, PLUS, batch_of, text_of

WORDS = {"天地": 9, "玄黄": 5, "宇宙洪": 3, "日月": 2}
CORPUS = SimpleNamespace(
    segmentation="jieba", words=lambda: WORDS, characters=lambda: dict.fromkeys(ALPHABET, 9)
)


@pytest.fixture
def encoder(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.utils._cache_assets.HF_ASSETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(character_inputs, "_DICTIONARY_WORDS", 300)
    common, _ = character_inputs.choose_words(CORPUS)
    return write_bert(tmp_path / "bert", ALPHABET + "".join(common), num_hidden_layers=2)


def fitted(encoder, earlier=None, **settings):
    sizes = {"embedding": 6, "hidden": 5, "word_vectors": str(encoder)}
    inputs = FeatureInputs.fit(parse_model_config(PLUS | sizes | settings), CORPUS, earlier)
    model = build_model(inputs)
    if not earlier:
        model.load_pretrained(CORPUS)
    return model.eval()


def test_a_vector_is_the_middle_layers_mean_over_the_word(encoder):
    model = fitted(encoder)
    words = model.inputs.vector_words.symbols
    assert {"中国", "我们", "天地", "宇宙洪"} < set(words)
    assert "日月" not in words

    bert = transformers.AutoModel.from_pretrained(encoder).eval()
    tokenize = transformers.AutoTokenizer.from_pretrained(encoder)
    with torch.no_grad():
        outputs = [
            bert(**tokenize(w, return_tensors="pt"), output_hidden_states=True) for w in words
        ]
    states = torch.stack([out.hidden_states[1][0, 1:-1].mean(0) for out in outputs]).double()
    standard = (states - states[:300].mean(0)) / states[:300].std(0, correction=0)
    _, sizes, axes = torch.linalg.svd(standard[:300], full_matrices=False)
    plain = normalize(standard @ axes[:15].T / sizes[:15].sqrt())  # normalisation takes one of 16
    ours = normalize(model.word_vectors.table[1:].double())
    assert_close(ours @ ours.T, plain @ plain.T, atol=0.03, rtol=0)


@pytest.mark.parametrize("unit", ["character", "word"])
def test_tokens_get_their_words_vector_and_its_nearness_to_the_question(encoder, unit):
    model = fitted(encoder, unit=unit)
    pair = Pair(text_of(["玄黄", "中国"]), text_of(["天地", "地黄", "玄黄"]))
    batch = batch_of(model, [Pair(text_of(["天地"]), text_of(["我们"])), pair])
    words, layer = ["", *model.inputs.vector_words.symbols], model.word_vectors
    expected = (
        ["天地", "天地", "地", "黄", "玄黄", "玄黄"]
        if unit == "character"
        else ["天地", "黄", "玄黄"]
    )
    assert [words[n] for n in batch.passage.vector_ids[-len(expected) :]] == expected

    def vectors(strings):
        return normalize(layer.table[[words.index(string) for string in strings]].float())

    own, asked = vectors(expected), vectors(["玄黄", "中国"])
    cosines, topic = own @ asked.T, normalize(asked.sum(0), dim=0)
    near = [cosines.max(1).values, ((10 * cosines).softmax(1) * cosines).sum(1), own @ topic]
    plain = layer.projection(own * 128**0.5) + layer.nearness(2 * torch.stack(near, dim=1))
    assert_close(layer(batch.passage, batch.question)[-len(expected) :], plain, atol=1e-4, rtol=0)


def test_vectors_are_computed_once_and_a_saved_model_needs_no_encoder(encoder, tmp_path):
    first, second, third = [], [], []
    word_vectors.vector_table(str(encoder), CORPUS, lambda *told: first.append(told))
    moved = shutil.copytree(encoder, tmp_path / "moved")
    word_vectors.vector_table(str(moved), CORPUS, lambda *told: second.append(told))
    write_bert(moved, ALPHABET)
    word_vectors.vector_table(str(moved), CORPUS, lambda *told: third.append(told))
    assert first[-1][0] == first[-1][1] > 300
    assert not second
    assert third

    model = fitted(encoder)
    files = model_files(model)
    shutil.rmtree(encoder)
    loaded, asked = model_from_files(files.__getitem__, "model"), ("谁来", ALPHABET)
    assert Reader(loaded).answer(*asked, top_k=5) == Reader(model).answer(*asked, top_k=5)
    assert str(tmp_path).encode() not in files["model.json"]
    tuned = fitted(encoder, loaded.inputs)
    tuned.adopt(loaded)
    assert Reader(tuned).answer(*asked, top_k=5) == Reader(model).answer(*asked, top_k=5)
    encoder.mkdir()
    with pytest.raises(InputError, match=r"model\.word_vectors"):
        fitted(encoder)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")
def test_a_card_gives_the_same_vectors(encoder, tmp_path):
    tables = []
    for device in "cpu", "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        table = word_vectors.vector_table(str(encoder), CORPUS, device=torch.device(device))
        assert (torch.cuda.max_memory_allocated() > before) == (device == "cuda")
        tables.append(normalize(table.float()))
        shutil.rmtree(tmp_path / "cache")
    assert_close(*(table @ table.T for table in tables), atol=0.03, rtol=0)
