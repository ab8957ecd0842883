"""Readers that `transformers` saved, against that library itself, with tiny random ones."""

import json
import math
import random
import shutil
from types import SimpleNamespace

import pytest
import safetensors.torch
import torch
import transformers

from a3net import InputError, Reader
from a3net.config import parse_model_config
from a3net.inference.evidence import final_answers
from a3net.inference.reading import read
from a3net.model_io import load_model, model_files, model_from_files
from a3net.models import build_model
from a3net.models.published import PublishedInputs
from a3net.objectives.adversary import Adversary
from a3net.text.pairs import Pair
from a3net.text.segmentation import segment
from tests.encoders import write_bert, write_reader
from tests.tiny import ALPHABET, batch_of, random_pair

KINDS = {
    "bert": {},
    "roberta": {},
    "distilbert": {"hidden_dim": 16},
    "longformer": {"attention_window": 8},  # it finds the question by its ids, and pads them
    "modernbert": {"pad_token_id": 0},  # its head has other layers
}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    folder = tmp_path_factory.mktemp("readers")
    return {k: write_reader(folder / k, k, [*ALPHABET, *"ab"], **own) for k, own in KINDS.items()}


@pytest.fixture
def folder(folders, tmp_path):
    return shutil.copytree(folders["bert"], tmp_path / "reader")


def texts(count, words):
    rng = random.Random(words)
    symbols = [*ALPHABET, " playing ", "  a", "\nb", " A "]
    for _ in range(count):
        yield ("".join(rng.choices(symbols, k=n)).strip() for n in (4, words))


def plain(folder):
    """The library's logits: each passage token's, from the window that gives it most context."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    network = transformers.AutoModelForQuestionAnswering.from_pretrained(folder)
    names = ["input_ids", *["token_type_ids"] * (network.config.model_type == "bert")]

    @torch.no_grad()
    def answer(question, passage):
        whole = tokenizer(question, passage, return_offsets_mapping=True)
        inside = [i for i, text in enumerate(whole.sequence_ids()) if text == 1]
        before, after = range(inside[0]), range(inside[-1] + 1, len(whole["input_ids"]))
        room, logits, nulls = 384 - len(before) - len(after), {}, []
        for first in range(0, len(inside), room - 128):
            part = inside[first : first + room]
            places = [*before, *part, *after]
            output = network(**{n: torch.tensor([whole[n]])[:, places] for n in names})
            both = torch.stack([output.start_logits[0], output.end_logits[0]], 1).tolist()
            nulls.append(sum(both[0]))
            for i in part:
                context = min(i - part[0], part[0] + room - 1 - i)
                logits[i] = max(logits.get(i, (-1,)), (context, both[places.index(i)]))
            if part[-1] == inside[-1]:
                break
        offsets = whole["offset_mapping"]
        tokens = [(logits[i][1], offsets[i]) for i in inside if passage[slice(*offsets[i])].strip()]
        best, start, end = max(
            (a[0] + b[1], first[0], last[1])
            for i, (a, first) in enumerate(tokens)
            for b, last in tokens[i : i + 30]
        )
        return start, end, best - min(nulls)

    return answer


@pytest.mark.parametrize(
    ("kind", "words"), [*((kind, 20) for kind in KINDS), ("bert", 700), ("roberta", 250)]
)
def test_it_answers_and_abstains_as_the_library_does(folders, kind, words):
    model, expected = load_model(folders[kind]), plain(folders[kind])
    given = list(map(tuple, texts(4, words)))
    readings = read(model, [Pair(segment(q), segment(p)) for q, p in given])
    for (question, passage), reading in zip(given, readings, strict=True):
        start, end, margin = expected(question, passage)
        assert reading.spans[0][:2] == (start, end)
        assert reading.presence == pytest.approx(1 / (1 + math.exp(-margin)), abs=1e-3)


def test_it_abstains_where_its_first_token_beats_every_span(folder):
    model, expected = load_model(folder), plain(folder)
    outcomes = set()
    for question, passage in texts(30, 2):
        has_answer = expected(question, passage)[2] > 0
        readings = read(model, [Pair(segment(question), segment(passage))])
        assert bool(final_answers(model, readings, abstain=True)) == has_answer
        assert final_answers(model, readings)
        outcomes.add(has_answer)
    assert outcomes == {True, False}


@pytest.mark.parametrize("kind", ["bert", "longformer"])
@pytest.mark.parametrize("target", ["w_p", "h_p"])
def test_it_is_stored_in_our_format_and_can_be_attacked(folders, kind, target):
    model, pairs = load_model(folders[kind]), [random_pair(1, 5), random_pair(2, 12)]
    files = model_files(model)
    assert str(folders[kind]).encode() not in files["model.json"]
    stored = model_from_files(files.__getitem__, "model")
    batch = batch_of(stored, pairs)
    clean = stored.loss(batch)
    assert torch.equal(clean, model.loss(batch))
    with Adversary(stored, {target: 1e-3}).perturbed(lambda: stored.loss(batch)):
        assert (stored.loss(batch) > clean).all()


def test_a_run_may_name_it_in_its_settings(folders):
    config = parse_model_config({"kind": "published", "pretrained": str(folders["bert"])})
    corpus, pairs = SimpleNamespace(segmentation="jieba"), [random_pair(1, 5)]
    model, loaded = (
        build_model(PublishedInputs.fit(config, corpus, None)),
        load_model(folders["bert"]),
    )
    model.load_pretrained(corpus)
    assert read(model, pairs) == read(loaded, pairs)


def edit(file, **entries):
    file.write_text(json.dumps(json.loads(file.read_text()) | entries))


@pytest.mark.parametrize("classes", [["BertForMaskedLM"], ["BertForQuestionAnswering"], None])
def test_an_encoder_without_an_answer_head_is_refused(tmp_path, classes):
    edit(write_bert(tmp_path, "天地") / "config.json", architectures=classes)
    with pytest.raises(InputError, match="no trained answer head"):
        Reader.load(tmp_path)


def test_no_pickle_and_no_code_is_loaded(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(torch, "load", lambda *a, **k: pytest.fail("a pickle was opened"))
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    torch.save(weights, folder / "adapter_model.bin")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    own = {"AutoConfig": "own.Config", "AutoModelForQuestionAnswering": "own.Model"}
    edit(folder / "config.json", auto_map=own, transformers_weights="adapter_model.bin")
    assert Reader.load(folder).answer("谁", "天地")

    (folder / "model.safetensors").unlink()
    torch.save(weights, folder / "pytorch_model.bin")
    with pytest.raises(InputError, match="pickled weights are never loaded"):
        Reader.load(folder)
    index = {"weight_map": dict.fromkeys(weights, "pytorch_model.bin")}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    with pytest.raises(InputError, match="must list safetensors"):
        Reader.load(folder)
    edit(folder / "config.json", model_type="own")
    with pytest.raises(InputError, match="code of its own"):
        Reader.load(folder)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda folder: edit(folder / "config.json", num_hidden_layers=2), "lacks 16"),
        (lambda folder: edit(folder / "config.json", intermediate_size=8), "other shapes"),
        (lambda folder: edit(folder / "config.json", quantization_config={"a": 1}), "quantised"),
        (lambda folder: (folder / "model.safetensors").write_text("version 1"), "Cannot load"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "no tokenizer"),
    ],
)
def test_a_damaged_folder_is_refused(folder, change, message):
    change(folder)
    with pytest.raises(InputError, match=message):
        Reader.load(folder)
