"""What goes into the shards comes out as pairs and statistics."""

import json
import pickle
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from a3net.errors import InputError
from a3net.text.segmentation import segment
from pipeline.data.preprocess import content
from pipeline.data.preprocess.serialise import to_line
from pipeline.data.preprocess.splitting import to_entries
from pipeline.data.preprocess.stage import preprocess
from pipeline.data.schema import KINDS
from pipeline.data.statistics import summarise
from pipeline.ingest import Passage, Question

QUESTIONS = {
    "首都是哪里？": [
        ("北京是首都，北京 很大。", "北京"),
        ("上海很大，北京也是。", "no_answer"),
        ("不知道。", "北京"),
    ],
    "郑州在哪里？": [("郑州在河南省。", "河南")],
}


def words_of(text):
    return [text.string[start:end] for start, end in zip(text.starts, text.ends, strict=True)]


@pytest.fixture
def dataset(workspace, write_repack):
    validation = write_repack("b.json", {"鲸是什么？": [("鲸是动物。", "哺乳类")]})
    return preprocess(workspace, train=write_repack("a.json", QUESTIONS), validation=validation)


def test_pairs_hold_the_text_the_words_and_every_occurrence(dataset):
    split = pickle.loads(pickle.dumps(dataset)).split("train")
    pairs = split.pairs(np.arange(4))
    assert [pair.answers.tolist() for pair in pairs] == [[[0, 2], [6, 8]], [], [], [[3, 5]]]
    assert pairs[0].passage.string == "北京是首都，北京 很大。"
    assert words_of(pairs[3].question) == ["郑州", "在", "哪里", "？"]
    assert words_of(pairs[3].passage) == ["郑州", "在", "河南省", "。"]
    assert pairs[3].passage.tags.tolist() == segment("郑州在河南省。").tags.tolist()
    assert [KINDS[kind] for kind in split.kinds] == ["positive", "negative", "positive", "positive"]
    assert split.has_answer.tolist() == [True, False, False, True]
    assert split.passage_lengths.tolist() == [12, 10, 4, 7]
    assert split.question_numbers.tolist() == [0, 0, 0, 1]
    assert split.table["answers"].to_pylist() == [["北京"], ["no_answer"], ["北京"], ["河南"]]


def test_raw_text_gets_one_other_passage_feature(dataset):
    first, *_, alone = dataset.split("train").pairs(np.arange(4))
    (flags,) = first.in_others
    unshared = [word for word, flag in zip(words_of(first.passage), flags, strict=True) if not flag]
    assert unshared == ["首都"]
    assert first.in_question is None
    assert alone.in_others == ()
    assert dataset.split("train").has_other_passages
    assert not dataset.split("validation").has_other_passages


def test_statistics(dataset):
    splits = summarise(dataset)["splits"]
    assert splits["train"] == {
        "questions": 2,
        "question_words": 8,
        "passages": 4,
        "passage_words": 21,
        "positives": 3,
        "positive_words": 14,
        "answer_not_found": 1,
        "answer_inside_word": 1,
        "answer_repeated": 1,
        "skipped": {"answer_not_found": 1},
        "mended": 0,
        "not_spans": 0,
        "best_strict": pytest.approx({"words": 100 / 3, "characters": 200 / 3}),
    }
    assert splits["validation"]["answer_not_found"] == splits["validation"]["passages"] == 1
    assert splits["validation"]["skipped"] == {}


def test_the_vocabulary_counts_training_text_only(dataset):
    texts = [*QUESTIONS, *(passage for rows in QUESTIONS.values() for passage, _ in rows)]
    assert dataset.characters() == Counter("".join(texts).replace(" ", ""))
    assert dataset.words() == Counter(word for text in texts for word in words_of(segment(text)))
    counts = list(dataset.words().values())
    assert counts == sorted(counts, reverse=True)


def test_a_missing_split_is_named(dataset):
    with pytest.raises(InputError, match="no split 'test'"):
        dataset.split("test")


def test_a_files_own_words_labels_and_features_stay_aligned(workspace, write_repack, tmp_path):
    def evidence(key, tokens, labels, in_question, other, in_other):
        return {
            "e_key": key,
            "evidence_tokens": tokens,
            "golden_answers": [["河南"]],
            "golden_labels": labels,
            "type": "positive" if "b" in labels else "hit_answer_negative",
            "q-e.comm_features": in_question,
            "eecom_features_list": [
                {"other_evi_key": key, "e-e.comm_features": [1] * len(tokens)},
                {"other_evi_key": other, "e-e.comm_features": in_other},
            ],
        }

    tokens = ["河南", " ", "x" * 40, "河", "南", "省"]
    labels = ["o1", "o1", "o1", "b", "i", "o2"]
    record = {
        "q_key": "Q",
        "question_tokens": ["哪个", "省"],
        "evidences": [
            evidence("Q#0", tokens, labels, [0, 1, 1, 0, 0, 1], "Q#1", [1, 0, 0, 1, 0, 0]),
            evidence("Q#1", ["河南", "人"], ["o1", "o1"], [0, 0], "Q#0", [1, 0]),
        ],
    }
    (tmp_path / "a.json").write_text(json.dumps(record) + "\n")
    dataset = preprocess(workspace, train=tmp_path / "a.json", validation=write_repack("b.json", 1))
    positive, negative = dataset.split("train").pairs(np.arange(2))
    assert words_of(positive.passage) == ["河南", "x" * 32, "x" * 8, "河", "南", "省"]
    assert positive.answers.tolist() == [[43, 45]]
    assert positive.in_question.tolist() == [0, 1, 1, 0, 0, 1]
    assert [flags.tolist() for flags in positive.in_others] == [[1, 0, 0, 1, 0, 0]]
    assert negative.answers.shape == (0, 2)
    assert dataset.split("train").kinds[1] == KINDS.index("hit_negative")


def test_rows_are_found_across_shards(workspace, write_repack, monkeypatch):
    monkeypatch.setattr(content, "SHARD_CHARACTERS", 100)
    files = {"train": write_repack("a.json", 50), "validation": write_repack("b.json", 1)}
    dataset = preprocess(workspace, **files)
    assert len(dataset.manifest["splits"]["train"]["shards"]) > 5
    split = dataset.split("train")
    rows = np.random.default_rng(0).permutation(50)
    assert [pair.passage.string for pair in split.pairs(rows)] == [f"桥长{n}0米。" for n in rows]
    assert split.question_numbers.tolist() == list(range(50))
    assert [
        np.diff(pair.answers[0]).item() for pair in split.pairs(np.flatnonzero(split.has_answer))
    ] == [3] * 10 + [4] * 40


def test_any_question_survives_its_arrow_row():
    words = st.lists(st.text(min_size=1, max_size=3), min_size=1, max_size=10).map(tuple)

    @given(words, st.booleans(), st.none() | st.lists(st.tuples(*[st.integers(0, 9)] * 2)))
    def check(words, segmented, marked):
        text, flags = "".join(words), bytes(len(word) % 2 for word in words)
        features = (flags, (flags, flags)) if segmented else ()
        own = words if segmented else None
        passage = Passage("p", text, "positive", words, own, marked, *features)
        (entry,) = to_entries([Question("q", text, (passage,), own)])
        assert to_line(*entry.row.to_pylist()) == entry.line

    check()
