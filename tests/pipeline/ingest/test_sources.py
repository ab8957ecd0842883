import gzip
import pickle
import shutil

import pytest

from a3net.errors import InputError
from pipeline.ingest import find_source, read_questions

RELEASE = {
    "train": "training.json.gz",
    "validation": "validation.ann.json.gz",
    "test": "test.ann.json.gz",
    "validation_ir": "validation.ir.json.gz",
    "test_ir": "test.ir.json.gz",
}


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        content = f"question,passage\n{name},文\n".encode()
        (folder / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return folder


@pytest.mark.parametrize(
    "given", ["下 载", "下 载/WebQA.v1.0", "下 载/WebQA.v1.0/data", "z/r.zip", "z"]
)
def test_a_release_however_it_is_named(tmp_path, given):
    data = [f"data/{name}" for name in RELEASE.values()]
    beside = ["evaluation/synsets.py", "evaluation/test.json", "embedding/wordvecs.txt"]
    make(tmp_path / "下 载/WebQA.v1.0", *data, *beside, "readme.txt")
    shutil.make_archive(tmp_path / "z/r", "zip", tmp_path / "下 载")

    source = pickle.loads(pickle.dumps(find_source(tmp_path / given)))
    assert {split: file.name for split, file in source.splits.items()} == RELEASE
    assert [q.text for q in read_questions(source.splits["test"])] == ["data/test.ann.json.gz"]
    assert (list(source.embedding), source.unused) == (["wordvecs.txt"], ())
    with source.evaluation_folder() as folder:
        assert "evaluation/synsets.py" in (folder / "synsets.py").read_text("utf-8")


@pytest.mark.parametrize(
    "names",
    [
        ("me_train.json", "me_validation.ann.json", "me_test.ann.json"),
        ("train-v2.0.json", "dev-v2.0.json", "cmrc2018_test.json"),
        ("TrainSet.CSV", "valid.tsv", "myTest.txt"),
        ("训练集.csv", "验证集.csv", "测试集.csv"),
        ("train/data.jsonl", "val/data.jsonl", "test/data.jsonl"),
    ],
)
def test_usual_names(tmp_path, names):
    source = find_source(make(tmp_path, *names, "latest.json", ".train.json", "old/x/train.json"))
    assert [file.path for file in source.splits.values()] == [tmp_path / name for name in names]
    assert list(source.splits) == ["train", "validation", "test"]
    assert [file.name for file in source.unused] == ["latest.json", "train.json"]


def test_data_with_no_splits(tmp_path):
    make(tmp_path, "qa.csv", "evaluation/notes.md", "work/data/names.json")
    for given in (tmp_path, tmp_path / "qa.csv"):
        source = find_source(given)
        assert {split: file.name for split, file in source.splits.items()} == {"all": "qa.csv"}
        with source.evaluation_folder() as folder:
            assert folder is None


def test_a_file_unpacked_beside_its_gzip_is_no_rival(tmp_path):
    source = find_source(make(tmp_path, "train.json", "train.json.gz"))
    assert source.splits["train"].name == "train.json"


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ((), "holds no data file"),
        (("a.csv", "b.csv"), "no name says train, validation or test: 'a.csv', 'b.csv'"),
        (("dev.json", "valid.json"), "could be the validation split: 'dev.json', 'valid.json'"),
        (("a/train.json", "b/test.json"), "several folders"),
    ],
)
def test_an_ambiguous_folder_is_refused(tmp_path, names, message):
    with pytest.raises(InputError, match=message):
        find_source(make(tmp_path, *names))
