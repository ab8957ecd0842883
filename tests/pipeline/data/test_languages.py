"""Data in other languages than Chinese, from a file to a trained model's answers."""

import json

import numpy as np
import pytest

from a3net import Reader
from a3net.model_io import load_model, model_files, model_from_files
from a3net.text.pairs import Pair
from a3net.text.segmentation import segment
from pipeline.data.preprocess.stage import preprocess
from tests.tasks import fit, small_task
from tests.tiny import PLUS, batch_of, tiny_model

KUNST = "Die Kunsthalle in Köln zeigt Kunst."


@pytest.fixture
def dataset_of(workspace, tmp_path):
    def make(*rows):
        records = [
            {"id": n, "question": question, "context": passage, "answers": answers}
            for n, (question, passage, answers) in enumerate(rows)
        ]
        (file := tmp_path / "data.json").write_text(json.dumps(records))
        return preprocess(workspace, train=file, validation=file)

    return make


@pytest.mark.parametrize(
    ("passage", "answer", "start", "expected"),
    [
        (KUNST, "Kunst", -1, [29]),
        (KUNST, "Kunst", 7, [29]),  # a wrong offset, nearest to "Kunsthalle"
        (KUNST, "Kunst", 4, [4]),
        (KUNST, "halle", -1, []),
        ("Мировой мир, мирный мир.", "мир", -1, [8, 20]),
        ("الكتاب هو كتاب جديد", "كتاب", -1, [10]),
        ("Thanh An và anh ấy", "anh", -1, [12]),
        ("東京タワーとスカイツリーがあります。", "ツリー", -1, [9]),
        ("수도는 서울이다.", "서울", -1, [4]),
        ("科隆的Kölner和Köln都在德国。", "Köln", -1, [10]),
    ],
)
def test_an_answer_is_found_at_word_boundaries(dataset_of, passage, answer, start, expected):
    dataset = dataset_of(("?", passage, {"text": [answer], "answer_start": [start]}))
    (pair,) = dataset.split("train").pairs(np.arange(1))
    assert dataset.segmentation == "unicode"
    assert pair.answers.tolist() == [[first, first + len(answer)] for first in expected]


def test_an_answer_is_found_however_its_accents_are_encoded(dataset_of):
    dataset = dataset_of(("Wo?", "In Ko\u0308ln.", ["Köln"]), ("Wann?", "Im März", ["Ma\u0308rz"]))
    pairs = dataset.split("train").pairs(np.arange(2))
    assert [pair.answers.tolist() for pair in pairs] == [[[3, 8]], [[3, 7]]]


def test_chinese_that_quotes_other_scripts_is_cut_as_before(dataset_of):
    dataset = dataset_of(
        ("科隆在哪里？", "科隆（Köln）在德国。", ["德国"]),
        *[("几时？", "二〇〇八年。", ["八年"])] * 2,
    )
    (pair,) = dataset.split("train").pairs(np.arange(1))
    assert pair.passage.words()[2:5] == ["K", "ö", "ln"]
    assert (dataset.segmentation, dataset.manifest["format"]) == ("jieba", 1)


def test_a_model_of_chinese_cuts_any_text_as_it_was_trained_to():
    files = model_files(tiny_model(**PLUS))
    assert json.loads(files["model.json"])["format"] == 1
    inputs = model_from_files(files.__getitem__, "model").inputs
    pair = inputs.normalise(Pair(segment("Wo?", "unicode"), segment("in Köln", "unicode")))
    assert pair.passage.words() == ["in", "K", "ö", "ln"]


@pytest.mark.parametrize(
    ("preset", "settings"),
    [("plus", []), ("plus", ["model.unit=word"]), ("sample", ["model.kind=lstm_crf"])],
)
def test_a_model_answers_in_whole_words(dataset_of, tmp_path, preset, settings):
    names = ["Jürgen Großmüller-Lüdenscheidt", "Анна Сергеевна", "Nguyễn Thị Minh", "محمد علي"]
    rows = [
        (f"Wer baute Brücke {n}?", f"Die Brücke {n} baute {name} für 東京タワー und 北京.", [name])
        for n, name in enumerate(names * 6)
    ]
    settings = [*settings, "adversarial=off", "train.held_out=0", "train.batch_size=4"]
    settings += ["train.learning_rate=0.05", "train.epochs=5", "model.longest_answer=auto"]
    task = small_task(tmp_path / "runs", dataset_of(*rows), *settings, preset=preset)
    fit(task)
    folder = task.run.model.local
    model = load_model(folder)
    assert model.config.longest_answer == 11  # words: the longest name has 29 letters

    for question, passage, (name,) in rows[:4]:
        assert Reader.load(folder).answer(question, passage, abstain=False)[0].text == name
    pair = model.inputs.normalise(Pair(segment("Wo?"), segment("in Köln")))
    assert batch_of(model, [pair]).bounds[0].tolist() == [[0, 2], [3, 7]]
