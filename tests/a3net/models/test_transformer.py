"""Pretrained encoders, with tiny random ones."""

import json
import shutil
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from a3net import InputError, Reader
from a3net.config import parse_model_config
from a3net.model_io import model_files, model_from_files
from a3net.models import build_model
from a3net.models.transformer_inputs import TransformerInputs
from a3net.text.pairs import Pair
from a3net.text.segmentation import segment
from tests.encoders import write_bert, write_roberta, write_with_vocabulary
from tests.tiny import ALPHABET, batch_of, random_pair

PAIRS = [random_pair(seed, words) for seed, words in enumerate([3, 40, 9])]


def pretrained(folder, **settings):
    config = parse_model_config({"kind": "transformer", "pretrained": str(folder)} | settings)
    corpus = SimpleNamespace(positives=lambda: PAIRS, segmentation="jieba")
    model = build_model(TransformerInputs.fit(config, corpus, None))
    model.load_pretrained(corpus)
    return model.eval()


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoders")
    return {
        "bert": write_bert(folder / "bert", ALPHABET, max_position_embeddings=64),
        "roberta": write_roberta(folder / "roberta", max_position_embeddings=96),
    }


@pytest.fixture(scope="module", params=["bert", "roberta"])
def model(request, folders):
    return pretrained(folders[request.param], window=64, no_answer=True)


def test_it_computes_what_the_library_does(model):
    folder, pair = model.config.pretrained, PAIRS[0]
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokens = tokenizer(pair.question.string, pair.passage.string, return_tensors="pt")
    h = transformers.AutoModel.from_pretrained(folder)(**tokens).last_hidden_state[0]
    places = [i for i, text in enumerate(tokens.sequence_ids()) if text == 1]
    start, end = model.pointer(h[places]).log_softmax(0).T
    first, last = tokens.char_to_token(0, int(pair.answers[0, 0]), 1), int(pair.answers[0, 1]) - 1
    last = max(i for i in places if tokens.token_to_chars(i).start == last)
    batch = batch_of(model, [pair])
    presence = -torch.nn.functional.logsigmoid(model(batch).presence)
    expected = -start[places.index(first)] - end[places.index(last)] + presence
    assert_close(model.loss(batch), expected)


def test_an_example_is_the_same_alone_and_in_a_batch(model):
    batch = batch_of(model, PAIRS)
    assert len(batch.sequences) > len(PAIRS)  # one is too long for the encoder
    alone = torch.cat([model.loss(batch_of(model, [pair])) for pair in PAIRS])
    assert_close(model.loss(batch), alone)


ODD = [
    *"天地谁，",
    "playing",
    "PLAY",
    "É",
    "한",
    "😀",
    "\ud800",
    " ",
    "\n",
    "\u200b",
    "\x00",
    "[SEP]",
]
TEXT = st.lists(st.sampled_from(ODD), min_size=1, max_size=90).map("".join).filter(str.strip)


@given(question=TEXT, passage=TEXT)
def test_any_text_is_read_to_its_end_with_offsets_into_itself(model, question, passage):
    first = len(passage) - len(passage.lstrip())
    pair = Pair(segment(question), segment(passage), np.array([[first, first + 1]]))
    batch = batch_of(model, [PAIRS[0], pair])
    bounds = batch.bounds[1, : int(batch.passage.rows.offsets.diff()[1])]
    covered = {i for start, end in bounds for i in range(start, end)}
    assert {i for i, c in enumerate(passage) if c.isalnum()} <= covered
    assert model.loss(batch).isfinite().all()
    (answer,) = Reader(model).answer(question, passage)
    assert answer.text == passage[answer.start : answer.end] == answer.text.strip() != ""


def test_word_pieces_and_special_tokens_in_the_text(folders):
    model = pretrained(folders["bert"])
    passage = " 天\u200b Playing[SEP]地"
    batch = batch_of(model, [Pair(segment("谁"), segment(passage), np.array([[4, 11]]))])
    pieces = [passage[start:end] for start, end in batch.bounds[0]]
    assert pieces == ["天", "Play", "ing", "[", "SEP", "]", "地"]
    assert batch.answers.tolist() == [[[1, 2]]]
    assert (batch.tokens == 3).sum() == 2  # the encoder's own [SEP]


def test_a_stored_model_needs_neither_its_source_nor_code_that_it_names(folders, tmp_path):
    model = pretrained(shutil.copytree(folders["bert"], tmp_path / "source"))
    files = model_files(model)
    shutil.rmtree(tmp_path / "source")
    description = json.loads(files["model.json"])
    description["encoder"] |= {
        "auto_map": {"AutoModel": "absent.Model"},
        "attn_implementation": "absent/kernel",
        "_attn_implementation_internal": "absent/kernel",
    }
    files["model.json"] = json.dumps(description)
    loaded, batch = model_from_files(files.__getitem__, "model"), batch_of(model, PAIRS)
    assert torch.equal(loaded.loss(batch_of(loaded, PAIRS)), model.loss(batch))

    files["model.json"] = json.dumps(description | {"tokenizer": {}})
    with pytest.raises(InputError, match="is damaged"):
        model_from_files(files.__getitem__, "model")


def test_a_folders_own_code_is_never_run(folders, tmp_path):
    folder = shutil.copytree(folders["bert"], tmp_path / "source")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = json.loads((folder / "config.json").read_text())
    config["auto_map"] = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (folder / "config.json").write_text(json.dumps(config))
    pretrained(folder)
    (folder / "config.json").write_text(json.dumps(config | {"model_type": "own"}))
    with pytest.raises(InputError, match="code of its own, which is never run"):
        pretrained(folder)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("model.safetensors", None, "Cannot load model.pretrained=.*model.safetensors"),
        ("config.json", None, "Cannot load model.pretrained="),
        ("tokenizer.json", None, "has no tokenizer"),
        ("config.json", {"model_type": "gpt2"}, "an encoder like BERT"),
        ("config.json", {"vocab_size": 5}, "not of the same model"),
        ("config.json", {"num_hidden_layers": 2}, "lacks 16 of its weights"),
    ],
)
def test_what_a_folder_lacks_is_named(folders, tmp_path, file, change, message):
    path = shutil.copytree(folders["bert"], tmp_path / "source") / file
    if change:
        path.write_text(json.dumps(json.loads(path.read_text()) | change))
    else:
        path.unlink()
    with pytest.raises(InputError, match=message):
        pretrained(path.parent)


def read(model, text):
    batch = batch_of(model, [Pair(segment("谁"), segment(text))])
    return batch.tokens[batch.passage.symbols].tolist()


def test_capitals_and_accents_are_folded_only_where_no_token_has_any(tmp_path):
    plain = pretrained(write_bert(tmp_path / "plain", [*"usbe谁", "<S>"], cased=True))
    assert read(plain, "U S B É") == read(plain, "u s b e")
    assert len({1, *read(plain, "U S B É")}) == 5  # 1 is [UNK]
    cased = pretrained(write_bert(tmp_path / "cased", "uUeé谁", cased=True))
    assert len({1, *read(cased, "u U e é")}) == 5

    files = model_files(plain)
    assert read(model_from_files(files.__getitem__, "model"), "U") == read(plain, "u")
    as_released = json.loads((tmp_path / "plain/tokenizer.json").read_text())
    files["model.json"] = json.dumps(json.loads(files["model.json"]) | {"tokenizer": as_released})
    assert read(model_from_files(files.__getitem__, "model"), "U") == [1]


@pytest.mark.parametrize("kind", ["albert", "roberta", "deberta-v2", "layoutlm"])
def test_any_encoder_may_come_with_only_berts_vocabulary(kind, tmp_path):
    model = pretrained(write_with_vocabulary(tmp_path, kind, "谁天地"))
    assert read(model, "天地") == [6, 7]
    assert model.loss(batch_of(model, PAIRS)).isfinite().all()


@pytest.mark.parametrize("rjieba", [None, SimpleNamespace()])
def test_a_tokenizer_that_cannot_be_saved_is_refused_with_a_way_out(rjieba, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "rjieba", rjieba)
    folder = write_with_vocabulary(tmp_path, "roformer", "谁天地")
    with pytest.raises(InputError, match=r"cannot be saved.*BertTokenizer"):
        pretrained(folder)
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "BertTokenizer"}')
    assert read(pretrained(folder), "天地") == [6, 7]
