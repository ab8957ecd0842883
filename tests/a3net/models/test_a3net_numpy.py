"""The NumPy forward pass against torch's."""

from contextlib import nullcontext
from typing import get_args

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from a3net.config import A3NetConfig, Feature, parse_model_config
from a3net.model_io import model_files, reading_model_from_files
from a3net.models import build_model, load_inputs
from a3net.models.a3net_numpy import NumpyA3Net
from a3net.text.pairs import Pair
from a3net.text.segmentation import segment
from tests.tiny import ALPHABET, VARIANTS

SWITCHES = [name for name, field in A3NetConfig.model_fields.items() if field.annotation is bool]
SETTINGS = {
    **dict.fromkeys(SWITCHES, st.booleans()),
    **dict.fromkeys(["character_vectors", "word_vectors"], st.sampled_from(["", "an encoder"])),
    **dict.fromkeys(["encoder_layers", "fusion_layers"], st.integers(1, 3)),
    "embedding": st.sampled_from([5, 6, 10]),  # a layer as wide as its input has no projection
    "hidden": st.sampled_from([3, 5]),
    "longest_answer": st.integers(1, 12),
    "unit": st.sampled_from(["word", "character"]),
    "decoding": st.sampled_from(["sum", "product", "pooled"]),
    "features": st.lists(st.sampled_from(get_args(Feature)), unique=True),
}
WITHOUT_EFFECT_ON_A_BATCH = {
    *("kind", "window", "dropout", "character_dropout", "embedding_deviation"),
    *("occurrences", "other_passages", "frozen_words"),
}
TEXTS = [
    ("谁", "天"),
    ("寒来暑往是谁？", ALPHABET + "日月盈昃，宇宙 2018 年。" * 3),
    ("Who played 天地?", "The players were playing 天地玄黄 in 1999."),
]


def assert_both_agree(settings, segmentation):
    saved = {
        "vocabulary": [*ALPHABET, "the", "play"],
        "vector_words": ["天地", "宇宙", "谁", "the"],
    }
    inputs = load_inputs(parse_model_config(settings), saved)
    inputs.segmentation = segmentation
    torch.manual_seed(0)
    model = build_model(inputs).eval()
    for weight in model.parameters():  # zeros would hide mistakes
        noise = torch.randn(weight.shape)
        weight.data += 0.1 * noise if weight.is_floating_point() else (30 * noise).to(weight.dtype)
    twin = reading_model_from_files(model_files(model).__getitem__, "the twin")
    assert isinstance(twin, NumpyA3Net)

    pairs = [inputs.normalise(Pair(*map(segment, texts))) for texts in TEXTS]
    identities = np.arange(len(pairs))
    with torch.no_grad():
        expected = model(inputs.collate(pairs, identities, 0))
    for found, logits in zip(twin.forward(twin.inputs.encode(pairs)), expected, strict=True):
        assert found is logits is None or found == pytest.approx(logits.numpy(), abs=1e-4)

    every_span = (each.decode_pairs(pairs, identities, 999, nullcontext) for each in (twin, model))
    for found, decoded in zip(*every_span, strict=True):
        assert found.presence == pytest.approx(decoded.presence, abs=1e-4)
        scores = [{span[:2]: span.score for span in each.spans} for each in (found, decoded)]
        assert scores[0] == pytest.approx(scores[1], rel=1e-3)


@pytest.mark.parametrize("variant", [name for name in VARIANTS if "kind" not in VARIANTS[name]])
def test_the_named_variants_agree(variant):
    assert_both_agree(VARIANTS[variant] | {"embedding": 6, "hidden": 5}, "jieba")


@given(st.fixed_dictionaries(SETTINGS), st.sampled_from(["jieba", "unicode"]))
def test_any_mixture_of_settings_agrees(settings, segmentation):
    if settings["whole_spans"] and settings["decoding"] == "sum":
        settings["decoding"] = "product"
    assert_both_agree(settings, segmentation)


def test_no_setting_is_left_out_of_the_mixtures():
    assert A3NetConfig.model_fields.keys() == SETTINGS.keys() | WITHOUT_EFFECT_ON_A_BATCH
