"""The Ray Data job."""

import pytest

from pipeline.data.preprocess import content, stage
from pipeline.data.preprocess.stage import preprocess
from pipeline.data.statistics import summarise
from pipeline.storage import Location

pytestmark = pytest.mark.usefixtures("local_ray")


def test_ray_gives_the_same_bytes_as_one_process(workspace, files_of, tmp_path, monkeypatch):
    monkeypatch.setattr(content, "SHARD_CHARACTERS", 10_000)
    alone = preprocess(Location(tmp_path / "alone"), sample=True)
    monkeypatch.setattr(stage, "RAY_MIN_CHARACTERS", 0)
    monkeypatch.setattr(stage, "build_shard", None)
    assert files_of(preprocess(workspace, sample=True)) == files_of(alone)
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
