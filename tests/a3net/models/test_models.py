import itertools
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from a3net.inference.decoding import best_spans
from a3net.models.tagger import AFTER, BEFORE, BEGIN, INSIDE, word_labels
from a3net.nn.crf import CRF
from a3net.nn.layers import LSTM
from a3net.nn.packing import Packing
from a3net.text.pairs import Pair
from tests.tiny import VARIANTS, batch_of, random_pair, text_of, tiny_model

every_model = pytest.mark.parametrize("variant", VARIANTS)


@every_model
@pytest.mark.parametrize("training", [False, True])
def test_an_example_scores_the_same_alone_and_beside_a_much_longer_one(variant, training):
    model = tiny_model(**VARIANTS[variant]).train(training)
    short, long = random_pair(1, words=5), random_pair(2, words=150)
    long = replace(long, question=random_pair(3, words=40).passage)
    alone, beside = batch_of(model, [short], [7]), batch_of(model, [long, short], [3, 7])
    assert_close(model.loss(beside)[1], model.loss(alone)[0])
    with torch.no_grad():
        first, second = model.decode(alone, 4)[0], model.decode(beside, 4)[1]
    assert np.array(second.spans) == pytest.approx(np.array(first.spans), abs=1e-5)


@every_model
def test_a_one_word_passage_gives_no_nan(variant):
    model = tiny_model(**VARIANTS[variant]).train()
    loss = model.loss(batch_of(model, [Pair(text_of("谁"), text_of("天"), np.array([[0, 1]]))]))
    loss.backward()
    assert loss.isfinite()
    assert all(p.grad.isfinite().all() for p in model.parameters() if p.grad is not None)


@pytest.mark.parametrize("variant", ["paper", "plus", "bidaf"])
def test_the_fused_path_has_the_plain_paths_gradients(variant):
    gradients = []
    for dtype in torch.float32, torch.float64:  # only float32 is fused
        model = tiny_model(**VARIANTS[variant]).to(dtype).train()
        model.loss(batch_of(model, [random_pair(1), random_pair(2, 20)])).sum().backward()
        gradients.append([p.grad.float() for p in model.parameters()])
    assert_close(*gradients, rtol=1e-3, atol=1e-4)


def test_all_occurrences_share_the_likelihood():
    pair, places = random_pair(0), [2, 6]
    spans = np.stack([pair.passage.starts[places], pair.passage.ends[places]], axis=1)
    model, first_only = tiny_model(), tiny_model(occurrences="first")
    pairs = [replace(pair, answers=answers) for answers in (spans[:1], spans[1:], spans)]
    one, other, both = (-model.loss(batch_of(model, pairs))).exp()
    assert_close(both, one + other)
    assert_close((-first_only.loss(batch_of(first_only, pairs)))[2].exp(), one)


@given(st.integers(1, 15), st.integers(0, 3), st.integers(1, 12), st.booleans(), st.booleans())
def test_the_decoder_matches_brute_force(length, padding, longest, by_sum, has_ties):
    random = np.random.default_rng(length)
    logs = -random.integers(1, 3, (2, length)) if has_ties else -5 * random.random((2, length))
    start, end = np.pad(logs.astype(float), ((0, 0), (0, padding)), constant_values=-np.inf)
    bounds = np.arange(length + padding)[:, None] + [0, 1]
    every = {
        (i, j + 1): (np.exp(start[i]) + np.exp(end[j])) / 2 if by_sum else np.exp(start[i] + end[j])
        for i in range(length)
        for j in range(i, min(i + longest, length))
    }
    best = sorted(every, key=lambda span: (-every[span], span))[:5]
    found = best_spans(start, end, bounds, longest, 5, by_sum)
    assert [span[:2] for span in found] == best
    assert [span.score for span in found] == pytest.approx([every[span] for span in best])


def test_a_diverged_model_gives_no_spans():
    logs = np.full(4, np.nan, np.float32)
    assert best_spans(logs, logs, np.arange(8).reshape(4, 2), 3, 5, False) == []


def test_whole_spans_are_normalised_together():
    model, pair = tiny_model(whole_spans=True, decoding="product"), random_pair(0, words=6)
    batch = batch_of(model, [pair, random_pair(1, words=20)])
    start, end, inside, _ = model(batch)
    spans = [(i, j) for i in range(6) for j in range(i, 6)]
    logits = torch.stack([start[i] + inside[i : j + 1].sum() + end[j] for i, j in spans])
    expected = dict(zip(spans, logits.softmax(0).tolist(), strict=True))
    gold = tuple(batch.answers[0, 0].tolist())
    assert model.loss(batch)[0].item() == pytest.approx(-np.log(expected[gold]), rel=1e-4)
    with torch.no_grad():
        found = {span[:2]: span.score for span in model.decode(batch, 99)[0].spans}
    places = [(pair.passage.starts[i], pair.passage.ends[j]) for i, j in spans]
    assert found == pytest.approx(dict(zip(places, expected.values(), strict=True)), rel=1e-3)


def test_the_crf_matches_brute_force():
    torch.manual_seed(0)
    crf, lengths = CRF(4).double(), [1, 4, 2, 5]
    for parameter in crf.parameters():
        parameter.data.normal_()
    scores, labels = torch.randn(4, 5, 4).double(), torch.randint(4, (4, 5))
    real = torch.arange(5) < torch.tensor(lengths)[:, None]
    losses, best = crf.loss(scores, labels, real), crf.best_labels(scores, real)
    for b, length in enumerate(lengths):
        paths = {
            path: (
                crf.first[path[0]]
                + sum(scores[b, t, label] for t, label in enumerate(path))
                + sum(crf.transition[step] for step in itertools.pairwise(path))
                + crf.last[path[-1]]
            ).item()
            for path in itertools.product(range(4), repeat=length)
        }
        gold = paths[tuple(labels[b, :length].tolist())]
        assert losses[b].item() == pytest.approx(np.logaddexp.reduce(list(paths.values())) - gold)
        assert tuple(best[b, :length].tolist()) == max(paths, key=paths.get)


def test_taggers_label_every_occurrence_and_answer_with_every_chunk(monkeypatch):
    model, passage = (
        tiny_model(kind="lstm_softmax"),
        text_of(["天", "地", "玄黄", "宇", "宙", "洪"]),
    )
    pairs = [Pair(passage, passage, np.array([[1, 4], [5, 6]])), Pair(passage, passage)]
    batch = batch_of(model, pairs)
    labels = word_labels(batch)
    assert labels.tolist() == [[BEFORE, BEGIN, INSIDE, AFTER, BEGIN, AFTER], [BEFORE] * 6]
    monkeypatch.setattr(model, "forward", lambda _: torch.eye(4)[labels] * 9)
    marked, negative = model.decode(batch, 1)
    assert [span[:2] for span in marked.spans] == [(1, 4), (5, 6)]
    assert negative.spans == []


@pytest.mark.parametrize("backward", [False, True])
def test_the_packed_lstm_is_torchs_on_each_sequence(backward):
    torch.manual_seed(0)
    lengths, lstm = [3, 70, 1, 20, 40], LSTM(4, 3, backward)
    x = torch.randn(sum(lengths), 4)
    turn = (lambda y: y.flip(0)) if backward else (lambda y: y)
    expected = torch.cat([turn(lstm.cell(turn(part))[0]) for part in x.split(lengths)])
    assert_close(lstm(x, Packing.of(lengths)), expected)


@pytest.mark.long
def test_the_library_imports_none_of_the_pipelines_dependencies():
    code = (
        "import sys, a3net.models; from a3net import Reader, Adversary;"
        "print(sorted({'jieba', 'ray', 'mlflow', 'typer', 'pyarrow'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
