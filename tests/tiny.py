"""Tiny models and random pairs, for tests."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from a3net.config import parse_model_config
from a3net.models import build_model, load_inputs
from a3net.text.pairs import Pair
from a3net.text.segmentation import Text

ALPHABET = "天地玄黄宇宙洪荒日月盈昃辰宿列张寒来暑往谁，。"
PLUS = {
    "unit": "character",
    "features": ("match", "context", "boundary", "tag", "repeat", "rarity"),
    "character_dropout": 0.1,
    "pointer_reads_h": True,
    "question_gate": True,
    "whole_spans": True,
    "no_answer": True,
    "decoding": "pooled",
}
VARIANTS = {
    "paper": {},
    "no_u_hat_p": {"u_hat_p": False},
    "no_v_hat_p1": {"v_hat_p1": False},
    "no_v_hat_p1_p2": {"v_hat_p1": False, "v_hat_p2": False},
    "no_h_hat_p": {"h_hat_p": False},
    "plus": PLUS,
    "plus_words": {**PLUS, "unit": "word"},
    "bidaf": {"kind": "bidaf"},
    "lstm_softmax": {"kind": "lstm_softmax"},
    "lstm_crf": {"kind": "lstm_crf"},
}


def tiny_model(seed=0, **settings):
    sizes = {"embedding": 6, "hidden": 5, "encoder_layers": 2, "fusion_layers": 2}
    torch.manual_seed(seed)
    model = build_model(load_inputs(parse_model_config(sizes | settings), {"vocabulary": ALPHABET}))
    for parameter in model.parameters():  # zero biases would hide mistakes
        parameter.data += 0.1 * torch.randn_like(parameter)
    return model.eval()


def text_of(words):
    ends = np.cumsum([len(word) for word in words], dtype=np.int32)
    starts = np.concatenate([[0], ends[:-1]]).astype(np.int32)
    return Text("".join(words), starts, ends, np.zeros(len(words), np.uint8))


def random_pair(seed, words=9):
    """A pair whose answer is one of its words."""
    random = np.random.default_rng(seed)

    def text(count):
        sizes = random.integers(1, 4, count)
        return text_of(["".join(random.choice(list(ALPHABET), size)) for size in sizes])

    passage, answer = text(words), random.integers(words)
    return Pair(text(4), passage, np.array([[passage.starts[answer], passage.ends[answer]]]))


def batch_of(model, pairs, identities=None, salt=0):
    identities = np.arange(len(pairs)) if identities is None else np.array(identities)
    return model.inputs.collate(pairs, identities, salt)


def assert_same_answers(found, expected):
    """NumPy and torch round differently."""
    assert [replace(a, score=0) for a in found] == [replace(a, score=0) for a in expected]
    assert [a.score for a in found] == pytest.approx([a.score for a in expected], abs=1e-5)
