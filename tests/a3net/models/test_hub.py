"""Encoders by name, from a hub on loopback."""

import pytest
import torch
import transformers
from huggingface_hub import constants

from a3net import InputError
from a3net.models.character_vectors import CharacterVectors, read_input_embeddings
from a3net.models.transformer_library import build_encoder, fetch_description, fetch_weights
from tests.encoders import write_bert
from tests.mock_hub import NAME, serving_hub


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with serving_hub(monkeypatch, tmp_path / "cache") as hub:
        hub.publish(write_bert(tmp_path / "hub", "天地"))
        yield hub


def load():
    encoder = build_encoder(fetch_description(NAME).encoder)
    fetch_weights(NAME, encoder)
    return encoder.get_input_embeddings().weight


@pytest.mark.parametrize("largest_file", ["1GB", "20KB"])
def test_an_encoder_is_downloaded_and_then_outlasts_the_hub(hub, largest_file):
    model = transformers.AutoModel.from_pretrained(hub.folder)
    (hub.folder / "model.safetensors").rename(hub.folder / "old")
    model.save_pretrained(hub.folder, max_shard_size=largest_file)
    faults = iter([503])
    hub.fault = lambda method, name: next(faults, None)
    assert torch.equal(load(), model.get_input_embeddings().weight)
    hub.fault, hub.requests = lambda method, name: 503, []
    assert torch.equal(load(), model.get_input_embeddings().weight)
    assert len(hub.requests) <= 3
    tokens, embeddings = read_input_embeddings(NAME)
    assert tokens == transformers.AutoTokenizer.from_pretrained(hub.folder).get_vocab()
    assert torch.equal(embeddings, model.get_input_embeddings().weight)


def test_pickled_weights_are_refused_and_never_sent_to_be_converted(hub, monkeypatch):
    conversions = []
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    monkeypatch.setattr(
        "transformers.modeling_utils.auto_conversion", lambda *a, **k: conversions.append(a)
    )
    (hub.folder / "model.safetensors").rename(hub.folder / "pytorch_model.bin")
    with pytest.raises(InputError, match=r"no model\.safetensors"):
        load()
    assert not conversions
    assert not [path for method, path in hub.requests if method == "POST" or ".bin" in path]


@pytest.mark.parametrize("use", [load, lambda: CharacterVectors(3, 4).load(NAME, "天地")])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda method, name: 503, "down or slow"),
        (lambda method, name: "slow", "down or slow"),
        (lambda method, name: "hangs up", "down or slow"),
        (lambda method, name: 503 if name == "model.safetensors" else None, "down or slow"),
        (lambda method, name: "hangs up" if method == "GET" else None, "down or slow"),
        (lambda method, name: 401, "no such model"),
    ],
)
def test_a_hub_that_fails_gives_one_short_line(hub, use, fault, message, monkeypatch, caplog):
    if fault("HEAD", "") == "slow":
        monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 0.05)
    hub.fault = fault
    with pytest.raises(InputError, match=message) as raised:
        use()
    assert len(str(raised.value)) < 300
    assert "\n" not in str(raised.value)
    assert not [record for record in caplog.records if record.levelname == "WARNING"]
