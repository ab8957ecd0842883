"""The open data sets, from a mirror on loopback or from a folder."""

import gzip
import hashlib
from dataclasses import replace

import pytest

from a3net.errors import InputError
from pipeline.data import open_sets
from pipeline.data.open_sets import OPEN_FILES, local_open_files
from tests.mirror import serving

CONTENTS = {file.name: f"stands in for {file.name}".encode() for file in OPEN_FILES}


@pytest.fixture
def mirror(monkeypatch):
    files = [replace(f, sha256=hashlib.sha256(CONTENTS[f.name]).hexdigest()) for f in OPEN_FILES]
    monkeypatch.setattr(open_sets, "OPEN_FILES", files)
    with serving(monkeypatch) as server:
        server.files |= CONTENTS
        yield server


def test_each_file_is_fetched_once_and_again_if_damaged(workspace, mirror, capsys):
    mirror.cuts = [5]
    paths = local_open_files(workspace)
    assert mirror.starts == [0, 5, 0, 0, 0, 0, 0]
    assert "DRCD (Shao et al., CC BY-SA 3.0)" in capsys.readouterr().err
    next(iter(paths.values())).write_bytes(b"damaged")
    assert local_open_files(workspace) == paths
    assert len(mirror.starts) == 8
    assert {file.name: path.read_bytes() for file, path in paths.items()} == CONTENTS


def test_a_changed_file_on_the_mirror_is_refused(workspace, mirror):
    mirror.files["DRCD_dev.json"] = b"other"
    with pytest.raises(InputError, match=r"DRCD_dev\.json sent has the SHA256.*--open"):
        local_open_files(workspace)


def test_a_folder_is_searched_and_all_its_problems_are_named(workspace, mirror, tmp_path):
    below = tmp_path / "数据 [1]" / "below"
    below.mkdir(parents=True)
    for name, content in CONTENTS.items():
        (below / f"{name}.gz").write_bytes(gzip.compress(content))
    (below.parent / "DRCD_dev.json").write_bytes(b"another version")
    assert set(local_open_files(workspace, below.parent).values()) == set(below.iterdir())

    (below / "DRCD_dev.json.gz").unlink()
    (below / "xquad.zh.json.gz").unlink()
    problems = r"DRCD_dev\.json has the wrong SHA-256.*\n.*xquad\.zh\.json is missing"
    with pytest.raises(InputError, match=problems):
        local_open_files(workspace, below.parent)
    with pytest.raises(InputError, match="takes a folder"):
        local_open_files(workspace, tmp_path / "absent")
    assert mirror.starts == []


def test_the_checksums_are_those_of_the_real_files(workspace, real_data):
    assert tuple(local_open_files(workspace, real_data)) == OPEN_FILES
