"""The Ray Data job."""

import hashlib

import pytest

from pipeline.data.preprocess import content, stage
from pipeline.data.preprocess.stage import preprocess
from pipeline.data.statistics import summarise
from pipeline.data.synthetic.sample import write_sample
from pipeline.storage import Location
from tests.commands import SMALL_FLAGS, call_json
from tests.mirror import serving

pytestmark = pytest.mark.usefixtures("local_ray")


@pytest.mark.long
def test_ray_gives_the_same_bytes_as_one_process(workspace, files_of, tmp_path, monkeypatch):
    monkeypatch.setattr(content, "SHARD_CHARACTERS", 20_000)
    alone = preprocess(Location(tmp_path / "alone"), sample=True)
    monkeypatch.setattr(stage, "build_shard", None)
    assert files_of(preprocess(workspace, sample=True, always_ray=True)) == files_of(alone)
    assert len(alone.manifest["splits"]["train"]["shards"]) > 5


def test_webqa_mini_gives_its_known_counts(workspace, real_data):
    summary = summarise(
        preprocess(workspace, real_data / "webqa-mini", lexicon=real_data / "scorer")
    )
    keys = ("questions", "passages", "positives", "answer_not_found")
    assert {name: [split[key] for key in keys] for name, split in summary["splits"].items()} == {
        "train": [2802, 8141, 4132, 16],
        "validation": [600, 600, 600, 4],
        "test": [1512, 1512, 1512, 6],
    }
    assert summary["splits"]["train"]["skipped"] == {"answer_not_found": 16}
    assert summary["overlaps"] == []
    assert summary["official_lexicon"]
    # Runs are named after it, so a change here makes every user train again.
    assert summary["id"] == "5082569f0de6"


@pytest.mark.parametrize(
    ("name", "expected"),
    [("training.json.gz", "c9f5e8ac194a4bb3"), ("flat_squad.json", "cb5f91b787e8b87c")],
)
def test_words_features_and_marks_give_the_released_bytes(workspace, real_data, name, expected):
    """The manifest holds the data set's id and every shard's checksum."""
    dataset = preprocess(workspace, real_data / "formats" / name, always_ray=True)
    manifest = (dataset.location / "manifest.json").read_bytes()
    assert hashlib.sha256(manifest).hexdigest().startswith(expected)


@pytest.mark.long
def test_the_bare_commands_work_in_an_empty_folder(tmp_path, monkeypatch):
    write_sample(tmp_path / "stand-in", questions=20)
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    with serving(monkeypatch) as mirror:
        files = (tmp_path / "stand-in").iterdir()
        mirror.hold({f"WebQA.v1.0/data/{file.name}": file.read_bytes() for file in files})
        monkeypatch.setenv("A3NET_WEBQA_MD5", mirror.md5)
        assert call_json("preprocess")["name"] == "webqa"
    planned = call_json("tune", "--grid", "eps", "--dry-run")["runs"]
    assert {"base", "w_p@0.0002"} < {run["name"] for run in planned}
    smaller = ["--seeds", 1, "--target", "w_p", "--epsilon", "1e-4", *SMALL_FLAGS]
    runs = call_json("tune", "--grid", "eps", *smaller)["runs"]
    assert {"base", "w_p@0.0001"} <= {run["name"] for run in runs if run["done"]}
