"""Which files make which splits."""

import json
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from a3net.errors import InputError
from a3net.scoring import Lexicon
from pipeline.data.dataset import open_dataset
from pipeline.data.preprocess import sources
from pipeline.data.preprocess.stage import preprocess
from pipeline.data.statistics import summarise
from tests.commands import call_json


def sizes(dataset):
    return {name: split["questions"] for name, split in summarise(dataset)["splits"].items()}


def test_one_file_is_split_by_question_and_seed(workspace, write_repack):
    file = write_repack("我的 数据.json", 50)
    first, other = preprocess(workspace, file), preprocess(workspace, file, seed=1)
    assert sizes(first) == sizes(other) == {"train": 40, "validation": 5, "test": 5}
    assert first.split("test").table["question"] != other.split("test").table["question"]
    assert first.name == "我的 数据"
    assert not first.synthetic


def test_validation_is_held_out_of_training_and_test_may_be_missing(workspace, write_repack):
    train, test = write_repack("a.json", 20), write_repack("b.json", {"谁？": [("是他。", "他")]})
    assert sizes(preprocess(workspace, train=train)) == {"train": 18, "validation": 2}
    expected = {"train": 18, "validation": 2, "test": 1}
    assert sizes(preprocess(workspace, train, test=test)) == expected


def test_several_training_files_make_one_split(workspace, write_repack, tmp_path, capsys):
    first, validation = write_repack("a.json", 2), write_repack("v.json", {"谁": [("他", "他")]})
    rows = [
        {"id": n, "question": f"问{n}", "passage": "在此", "answer": "此"}
        for n in ("Q1", "Q1@2", "R")
    ]
    second = tmp_path / "b.jsonl"
    second.write_text("\n".join(map(json.dumps, [*rows, rows[0] | {"id": "S", "question": ""}])))
    flags = ["--train", first, "--train", second, "--validation", validation]
    summary = call_json("preprocess", *flags, "--workspace", workspace)
    assert "b.jsonl: added @2 to ids" in capsys.readouterr().err
    assert summary["name"] == "a+b"
    assert summary["splits"]["train"]["skipped"] == {"no_question": 1}
    assert {key: (log["file"], log["questions"]) for key, log in summary["sources"].items()} == {
        "train": (str(first), 2),
        "train_2": (str(second), 3),
        "validation": (str(validation), 1),
    }
    table = open_dataset(workspace).split("train").table
    assert table["question_id"].to_pylist() == ["Q0", "Q1", "Q1@2", "Q1@2@2", "R"]
    assert len(set(table["passage_id"].to_pylist())) == 5
    assert preprocess(workspace, train=[first]).id == preprocess(workspace, train=first).id


def test_a_question_in_two_training_files_is_held_out_of_both(workspace, write_repack):
    dataset = preprocess(workspace, train=[write_repack(f"{name}.json", 10) for name in "ab"])
    assert sizes(dataset) == {"train": 18, "validation": 2}
    assert summarise(dataset)["overlaps"] == []
    assert len(set(dataset.split("validation").table["passage_id"].to_pylist())) == 2


def test_overlaps_are_reported_and_kept(workspace, write_repack, capsys):
    twin = {"新的问题": [("是他。", "他")], "第1座桥，有多长?": [("长10米。", "10米")]}
    write_repack("d/me_train.json", 5)
    write_repack("d/me_validation.ann.json", {"谁？": [("是他。", "他")]})
    write_repack("d/me_validation.ir.json", {"谁？": [("就是他。", "他")]})
    dataset = preprocess(workspace, write_repack("d/me_test.ann.json", twin).parent)
    assert sizes(dataset) == {"train": 5, "validation": 1, "test": 2, "validation_ir": 1}
    overlap = {"splits": ["train", "test"], "questions": 1, "ids": ["Q1"]}
    assert summarise(dataset)["overlaps"] == [overlap]
    assert "test shares 1 of its questions with train" in capsys.readouterr().err


def test_bad_records_are_counted_and_listed_every_time(workspace, tmp_path, capsys):
    rows = [{"question": f"问题{n}", "passage": "答案在此", "answer": "此"} for n in range(10)]
    rows[3]["question"] = ""
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    for _ in range(2):
        summary = summarise(preprocess(workspace, tmp_path / "a.jsonl"))
        assert summary["splits"]["train"]["skipped"] == {"no_question": 1}
        assert "line 4" in summary["sources"]["all"]["bad"][0]["place"]
        assert "line 4" in capsys.readouterr().err


def test_data_without_answers_gets_a_warning(workspace, write_repack, capsys):
    preprocess(workspace, write_repack("a.json", {q: [("没有。", "no_answer")] for q in "甲乙丙"}))
    assert "No passage of the train split holds a labelled answer" in capsys.readouterr().err


def test_negatives_that_will_lower_the_scores_get_a_warning(workspace, write_repack, capsys):
    positive, negative = ("答案在此。", "此"), ("没有。", "no_answer")
    preprocess(
        workspace,
        train=write_repack("a.json", {"甲": [positive, negative]}),
        validation=write_repack("b.json", {"乙": [positive]}),
        test=write_repack("c.json", {"丙": [positive, negative, ("也没有。", "no_answer")]}),
    )
    messages = capsys.readouterr().err
    assert "Only 1 of the test split's 3 passages hold an answer" in messages
    assert messages.count("Only ") == 1


@pytest.fixture
def release(write_repack, tmp_path):
    root = write_repack("WebQA/data/training.json", 10).parents[1]
    companions = {
        "embedding/wordvecs.vcb": "<unk> 9\n桥\t5\n\u3000 1\n",
        "embedding/wordvecs.txt": "0,0\n0.5,-1\n2,3e-1\n",
        "evaluation/synsets.py": "synsets=[\n    [ur'大桥', ur'桥梁'],\n]\n",
        "evaluation/state_names.py": 'names = u"""\n110000\u3000北京市\n"""\n',
        "evaluation/names.py": "".join(
            f"{name}_names = (\n    ur'座',\n)\n"
            for name in ("measure", "country_and_region", "chemical_element", "ethnic_group")
        ),
    }
    for name, text in companions.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text, "utf-8")
    return root


def test_a_release_brings_its_lexicon_and_vectors(workspace, release, tmp_path):
    with zipfile.ZipFile(tmp_path / "WebQA.zip", "w") as archive:
        for path in release.rglob("*"):
            archive.write(path, path.relative_to(tmp_path))
    dataset = preprocess(workspace, tmp_path / "WebQA.zip")
    assert dataset.lexicon().are_synonyms("大桥", "桥梁")
    words, vectors = dataset.word_vectors()
    assert words == ["<unk>", "桥", "\u3000"]
    assert vectors.ravel().tolist() == pytest.approx([0, 0, 0.5, -1, 2, 0.3])
    assert preprocess(workspace, release).id == dataset.id
    assert preprocess(workspace, train=release / "data/training.json").id == dataset.id


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("embedding/wordvecs.txt", "0.5", "0.6"), ("evaluation/synsets.py", "桥梁", "桥樑")],
)
def test_the_id_covers_the_lexicon_and_vectors(workspace, release, name, old, new):
    before = preprocess(workspace, release)
    (release / name).write_text((release / name).read_text("utf-8").replace(old, new), "utf-8")
    assert preprocess(workspace, release).id != before.id


@pytest.mark.parametrize(
    "text", ["", "0,0\n1,1\n", "0,0\n1\n2,2\n", "0,0\n1,x\n2,2\n", "0\nnan\n1"]
)
def test_damaged_vectors_are_refused(workspace, release, text):
    (release / "embedding/wordvecs.txt").write_text(text)
    with pytest.raises(InputError, match=r"wordvecs\.txt.*Restore the embedding folder"):
        preprocess(workspace, release)


def test_the_fingerprint_covers_all_the_code_that_reading_runs(release, tmp_path, monkeypatch):
    source, lexicon = sources.choose_files(release, {}), Lexicon.builtin()
    called = set()
    sys.setprofile(lambda frame, *_: called.add(Path(frame.f_code.co_filename)))
    try:
        assert sources.read_content(source, lexicon, 0)[0].id
    finally:
        sys.setprofile(None)

    root, copy = sources._ROOT, tmp_path / "code"
    modules = []
    for package in ("a3net", "pipeline"):
        shutil.copytree(root / package, copy / package, ignore=shutil.ignore_patterns("*.pyc"))
        modules += [p.relative_to(root) for p in called if p.is_relative_to(root / package)]
    modules.remove(Path("pipeline/console.py"))  # only prints
    assert len(modules) > 10
    monkeypatch.setattr(sources, "_ROOT", copy)
    for module in modules:
        before = sources.fingerprint(source, lexicon, 0)
        (copy / module).write_text("# edited")
        assert sources.fingerprint(source, lexicon, 0) != before, module


def test_impossible_requests_change_nothing(workspace, write_repack, tmp_path):
    file = write_repack("a.json", 5)
    (tmp_path / "empty").mkdir()
    for arguments, message in [
        ({"train": [file, tmp_path / "absent.json"]}, "absent.json"),
        ({"source": file, "sample": True}, "one or the other"),
        ({"source": file, "train": file}, "Choose one"),
        ({"test": file}, "no training data"),
        ({"source": file, "name": "a\nb"}, "cannot name"),
        ({"source": tmp_path / "absent.json"}, "absent.json"),
        ({"train": tmp_path / "absent.json"}, "absent.json"),
        ({"train": tmp_path / "empty"}, "empty holds no data file"),
        ({"source": file, "lexicon": tmp_path / "absent"}, "absent"),
    ]:
        with pytest.raises(InputError, match=message):
            preprocess(workspace, **arguments)
    assert not workspace.exists()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("training.json.gz", (500, 6185, 1926)),
        ("passage_list.json", (11, 220, 96)),
        ("flat_squad.json", (103, 103, 103)),
        ("cmrc2018_trial.json", (1002, 1002, 1002)),
    ],
)
def test_real_layouts_keep_their_counts(workspace, real_data, monkeypatch, name, expected):
    monkeypatch.setattr("pipeline.data.preprocess.stage.RAY_MIN_CHARACTERS", float("inf"))
    splits = summarise(preprocess(workspace, real_data / "formats" / name))["splits"].values()
    keys = ("questions", "passages", "positives")
    assert tuple(sum(split[key] for split in splits) for key in keys) == expected
