"""A name on the hub can come to stand for other weights."""

import shutil
from types import SimpleNamespace

import huggingface_hub
import pytest
import torch
import transformers

from a3net import InputError
from a3net.models.transformer_library import build_encoder, fetch_description, fetch_weights
from a3net.models.word_vectors import vector_table
from pipeline.experiment.presets import load_recipe
from pipeline.experiment.task import Task
from pipeline.launch.driver import check_stored
from pipeline.launch.options import Launch
from pipeline.storage import Location
from pipeline.training.trainer import Trainer
from tests.encoders import write_bert
from tests.mock_hub import NAME, serving_hub
from tests.tasks import Stop, fit, outcome, stop_at


@pytest.fixture(scope="module")
def versions(sample_dataset, tmp_path_factory):
    """The second has other weights, and its tokens in another order."""
    characters = list(sample_dataset.characters())
    return [
        write_bert(tmp_path_factory.mktemp("bert"), characters[::step], initializer_range=deviation)
        for step, deviation in ((1, 0.02), (-1, 0.3))
    ]


@pytest.fixture
def hub(versions, tmp_path, monkeypatch):
    with serving_hub(monkeypatch, tmp_path / "cache") as hub:
        hub.publish(versions[0])
        yield hub


def embeddings():
    encoder = build_encoder(fetch_description(NAME).encoder)
    fetch_weights(NAME, encoder)
    return encoder.get_input_embeddings().weight


def test_a_mirror_serves_the_weights_itself_and_not_through_xet(hub):
    hub.passes_xet_on = True
    expected = transformers.AutoModel.from_pretrained(hub.folder).get_input_embeddings().weight
    assert torch.equal(embeddings(), expected)
    assert not [path for _, path in hub.requests if "xet" in path]
    assert not huggingface_hub.constants.HF_HUB_DISABLE_XET  # the caller's own setting


@pytest.mark.parametrize("who", ["we", "another program"])
def test_an_outage_after_half_a_newer_commit_leaves_the_older_one(hub, versions, who):
    before = embeddings()
    hub.publish(versions[1])
    if who == "we":
        hub.fault = lambda method, name: 503 if name == "model.safetensors" else None
        assert torch.equal(embeddings(), before)
    else:
        huggingface_hub.hf_hub_download(NAME, "config.json")
    hub.go_down()
    assert torch.equal(embeddings(), before)
    hub.fault = lambda method, name: None
    assert not torch.equal(after := embeddings(), before)
    hub.go_down()
    assert torch.equal(embeddings(), after)


def test_word_vectors_are_not_kept_for_other_weights(hub, versions, sample_dataset):
    words = dict(list(sample_dataset.words().items())[:40])
    corpus = SimpleNamespace(segmentation="unicode", words=lambda: words)
    first = vector_table(NAME, corpus)
    hub.publish(versions[1])
    assert not torch.equal(vector_table(NAME, corpus), first)
    hub.publish(versions[0])
    assert torch.equal(vector_table(NAME, corpus, lambda *_: pytest.fail("not kept")), first)


def task_in(folder, dataset):
    settings = {"model.pretrained": NAME, "train.epochs": 2, "train.fraction": 0.1}
    settings |= {"train.accumulation": 1, "adversarial": "off"}
    return Task(Location(folder), dataset, load_recipe("bert", settings).resolve(), 0, "bert")


def test_a_run_is_not_reused_for_other_weights(hub, versions, sample_dataset, tmp_path):
    task, first = task_in(tmp_path, sample_dataset), hub.main
    fit(task)
    card_only = shutil.copytree(versions[0], tmp_path / "copy")
    (card_only / "README.md").write_text("A better card.")
    hub.publish(card_only)
    check_stored([task], Launch())

    hub.publish(versions[1])
    with pytest.raises(InputError, match=f"{task.id}.*{first[:12]}.*--rerun"):
        check_stored([task], Launch())
    assert task.run.read("revisions")["sources"]["model.pretrained"]["revision"] == first
    assert task_in(tmp_path, sample_dataset).id == task.id
    check_stored([task], Launch(rerun=True))
    check_stored([task], Launch(reuse=True))
    check_stored([task], Launch())

    shutil.rmtree(tmp_path / "cache")
    hub.go_down()
    check_stored([task], Launch())  # a finished run needs no hub


def test_a_run_resumes_with_the_commit_that_it_began_with(hub, versions, sample_dataset, tmp_path):
    whole, broken = (task_in(tmp_path / name, sample_dataset) for name in ("whole", "broken"))
    steps = fit(whole).sampler.steps_per_epoch
    with pytest.raises(Stop):
        fit(broken, on_progress=stop_at(steps + 1))
    hub.publish(versions[1])
    Trainer(broken, torch.device("cpu")).fit()
    assert outcome(broken.run) == outcome(whole.run)
