import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from a3net import InputError, Reader
from a3net.inference.evidence import combine, final_answers
from a3net.inference.model import Calibration, Decoded, Span
from a3net.inference.reading import Reading, read
from a3net.model_io import load_model, model_files
from a3net.scoring import normalise
from a3net.text.pairs import Pair, windows
from a3net.text.segmentation import segment
from tests.tiny import ALPHABET, PLUS, VARIANTS, assert_same_answers, text_of, tiny_model

PIECES = [
    *ALPHABET,
    "  ",
    "\r\n",
    "\u3000",
    "５㎏",
    "𠮷",
    "👩‍👩‍👧",
    "&amp;",
    "İ",
    "\0",
    "\ud800",
    "x" * 40,
]
texts = st.text(max_size=200) | st.lists(st.sampled_from(PIECES), max_size=60).map("".join)
READERS = {name: tiny_model(**VARIANTS[name], window=64) for name in ("paper", "plus", "lstm_crf")}


@pytest.mark.parametrize("variant", READERS)
@given(question=texts.filter(str.strip), passages=st.lists(texts, max_size=3))
def test_offsets_slice_the_users_text(variant, question, passages):
    answers = Reader(READERS[variant]).answer(question, passages, top_k=4)
    for answer in answers:
        assert passages[answer.passage][answer.start : answer.end] == answer.text
        assert answer.text == answer.text.strip() != ""
        assert 0 <= answer.score <= 1 + 1e-6
    assert len({normalise(answer.text) for answer in answers}) == len(answers) <= 4
    assert [a.score for a in answers] == sorted((a.score for a in answers), reverse=True)
    if variant != "lstm_crf":
        assert bool(answers) == any(passage.strip() for passage in passages)


LONG = text_of(["天地玄", "黄", "宇宙" * 8] * 1000)


@given(start=st.integers(0, 19_999), size=st.integers(1, 250), window=st.sampled_from([64, 1000]))
@example(start=19_999, size=1, window=1000)
@example(start=749, size=250, window=1000)
def test_an_answer_anywhere_in_a_long_passage_lies_whole_in_a_window(start, size, window):
    end = min(start + min(size, window // 4), 20_000)
    parts = windows(Pair(text_of("谁"), LONG, np.array([[start, end]])), window).values()
    holding = [part.passage for part in parts if len(part.answers)]
    assert holding
    assert all(part.starts[0] <= start and end <= part.ends[-1] for part in holding)
    assert {int(s) for part in parts for s in part.passage.starts} == set(LONG.starts.tolist())


def test_the_window_that_holds_the_answer_wins(monkeypatch):
    model, passage = tiny_model(**PLUS, window=64), "天地" * 500 + "谁" + "玄黄" * 300

    def decode(batch, count):
        sees = (batch.bounds[..., 0] == 1000).any(1)
        return [
            Decoded([Span(1000, 1001, 0.6)], 2.0)
            if here
            else Decoded([Span(*bounds[0], 0.9)], -6.0)
            for here, bounds in zip(sees, batch.bounds.tolist(), strict=True)
        ]

    monkeypatch.setattr(model, "decode", decode)
    (reading,) = read(model, [Pair(segment("谁"), segment(passage))])
    assert reading.spans == [Span(1000, 1001, 0.6)]
    assert reading.presence == pytest.approx(torch.tensor(2.0).sigmoid().item())


def test_evidence_adds_up_over_passages():
    readings = [
        Reading("甲乙", [Span(0, 1, 0.6), Span(1, 2, 0.4)], 1.0),
        Reading("丙乙", [Span(1, 2, 0.9)], 0.5),
        Reading("丁", [Span(0, 1, 1.0)], 0.1),
    ]
    found = [(a.text, a.passage, a.score * 1.6) for a in combine(readings)]
    assert found == [
        ("乙", 1, pytest.approx(0.85)),
        ("甲", 0, pytest.approx(0.6)),
        ("丁", 2, pytest.approx(0.1)),
    ]


@pytest.mark.parametrize("calibration", [None, Calibration(0.8, 0.5, 0.2)])
def test_abstaining_withholds_the_best_answer_and_never_swaps_it(calibration):
    model, random, refused = tiny_model(**PLUS), np.random.default_rng(0), 0
    model.calibration, model.threshold = calibration, 0.4
    for _ in range(100):
        readings = [
            Reading("甲乙丙", [Span(n, n + 1, p) for n, p in enumerate(shares)], random.random())
            for shares in random.dirichlet([0.5] * 3, random.integers(1, 4))
        ]
        free, careful = (final_answers(model, readings, abstain) for abstain in (False, True))
        assert careful in (free, [])
        assert [a.text for a in free] == [a.text for a in combine(readings)]
        assert [a.score for a in free] == sorted((a.score for a in free), reverse=True)
        if calibration:
            assert bool(careful) == (free[0].score >= 0.4)
        elif len(readings) == 1:
            assert bool(careful) == (readings[0].presence >= 0.4)
        refused += not careful
    assert 10 < refused < 90


def test_either_script_gets_the_same_answers_in_its_own_characters():
    reader = Reader(tiny_model(**PLUS, simplify=True))
    simplified = reader.answer("谁来", "寒来暑往，辰宿列张。", top_k=9)
    for question in "谁来", "誰來":
        traditional = reader.answer(question, passage := "寒來暑往，辰宿列張。", top_k=9)
        assert traditional == [replace(a, text=passage[a.start : a.end]) for a in simplified]


def test_trimmed_answers_pool_the_scores_of_their_bracketed_forms():
    def scores(trim):
        reader = Reader(tiny_model(**PLUS, trim=trim))
        return {a.text: a.score for a in reader.answer("谁来", "《寒》", top_k=9)}

    plain, trimmed = scores(False), scores(True)
    assert set(trimmed) == {"《", "寒", "》"}
    assert trimmed["寒"] == pytest.approx(sum(plain[text] for text in plain if "寒" in text))


def save(model, folder):
    for name, content in model_files(model).items():
        (folder / name).write_bytes(content)


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_saved_model_gives_the_same_answers(variant, tmp_path):
    model = tiny_model(**VARIANTS[variant])
    model.threshold = 0.25
    model.calibration = Calibration(0.8, 0.5, 0.2) if variant == "plus" else None
    save(model, tmp_path)
    loaded, asked = Reader.load(tmp_path), ("谁来", [ALPHABET, ALPHABET[::-1]])
    assert_same_answers(loaded.answer(*asked, top_k=5), Reader(model).answer(*asked, top_k=5))
    assert model_files(load_model(tmp_path)) == model_files(model)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("model.safetensors", lambda b: b[:-1], "model.safetensors is damaged"),
        ("model.safetensors", lambda b: b[:-4] + b"1234", "model.safetensors is damaged"),
        ("model.json", lambda b: b[:50], "model.json is damaged"),
        ("model.json", lambda b: b"[]", "model.json is damaged"),
        (
            "model.json",
            lambda b: b.replace(b'"hidden": 5', b'"hidden": 6'),
            "model.json is damaged",
        ),
        ("model.json", lambda b: json.dumps(json.loads(b) | {"format": 9}).encode(), "Upgrade"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(name, change, message, tmp_path):
    save(tiny_model(), tmp_path)
    (tmp_path / name).write_bytes(change((tmp_path / name).read_bytes()))
    with pytest.raises(InputError, match=message):
        Reader.load(tmp_path)


def test_mistakes_are_named(tmp_path):
    reader = Reader(tiny_model())
    with pytest.raises(InputError, match="not a model folder"):
        Reader.load(tmp_path)
    with pytest.raises(InputError, match="question is empty"):
        reader.answer(" ", "天地")
    with pytest.raises(InputError, match="must be strings"):
        reader.answer("谁", [None])
    with pytest.raises(InputError, match="not learned to abstain"):
        reader.answer("谁", "天地", abstain=True)
