"""Data sets side by side, made twice, interrupted and damaged."""

import json
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from a3net.errors import InputError
from pipeline.data.dataset import open_dataset
from pipeline.data.preprocess import stage
from pipeline.data.preprocess.stage import preprocess
from pipeline.storage import Location


def folders(workspace):
    return {child.name for child in (workspace / "data").children()} - {"names.json"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gb18030"])
def test_a_resaved_file_gives_the_same_bytes(workspace, write_repack, files_of, tmp_path, encoding):
    clean = preprocess(workspace, write_repack("a.json", 20))
    file = write_repack("别的 文件夹/b.json", 20, encoding, "\r\n")
    resaved = preprocess(Location(tmp_path / "other"), file)
    assert resaved.id == clean.id
    assert files_of(resaved) == files_of(clean)


def test_the_same_input_is_not_worked_on_again(workspace, write_repack, monkeypatch, capsys):
    file = write_repack("a.json", 10)
    first = preprocess(workspace, file)
    preprocess(workspace, write_repack("b.json", 11))
    monkeypatch.delattr(stage, "build_shard")
    assert preprocess(workspace, write_repack("copy.json", 10)).id == first.id
    capsys.readouterr()
    assert preprocess(workspace, file, name="again").id == first.id
    assert "Reading" not in capsys.readouterr().err
    assert open_dataset(workspace, None).name == "again"


def test_other_data_under_the_same_name_destroys_nothing(workspace, write_repack, files_of, capsys):
    first = preprocess(workspace, write_repack("a.json", 10), name="=1+1 [red]/..")
    before = files_of(first)
    second = preprocess(workspace, write_repack("a.json", 12), name=first.name)
    assert f"--data {first.id}" in capsys.readouterr().err
    assert open_dataset(workspace, first.name).id == second.id != first.id
    assert files_of(open_dataset(workspace, first.id[:6])) == before


def test_an_unknown_data_set_is_refused_with_advice(workspace, write_repack):
    with pytest.raises(InputError, match="holds no data set"):
        open_dataset(workspace, None)
    preprocess(workspace, write_repack("bridges.json", 10))
    with pytest.raises(InputError, match="Did you mean 'bridges'"):
        open_dataset(workspace, "briges")


def test_commands_at_once_all_take_effect(workspace, write_repack):
    files = [
        write_repack(f"{name}.json", size) for name, size in zip("abcd", [9, 9, 9, 8], strict=True)
    ]
    with ThreadPoolExecutor(4) as pool:
        made = list(pool.map(lambda file: preprocess(workspace, file), files))
    assert len(folders(workspace)) == 2
    assert [open_dataset(workspace, name).id for name in "abcd"] == [each.id for each in made]
    assert [len(each.split("train")) for each in made] == [7, 7, 7, 6]


DAMAGE = {
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:-9]),
    "altered": lambda path: path.write_bytes(path.read_bytes().replace(b"0", b"7")),
    "deleted": lambda path: path.unlink(),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", ["train-00000.arrow", "vocabulary.json", "manifest.json"])
def test_damage_is_named_and_then_repaired(workspace, write_repack, files_of, name, damage):
    file = write_repack("a.json", 10)
    dataset = preprocess(workspace, file)
    before = files_of(dataset)
    DAMAGE[damage](dataset.location.local / name)

    def read_everything():
        return open_dataset(workspace, None).split("train"), dataset.words()

    with pytest.raises(InputError, match=f"{name} is (damaged|missing)"):
        read_everything()
    assert files_of(preprocess(workspace, file)) == before


@pytest.mark.parametrize("name", ["manifest.json", "../names.json"])
def test_a_newer_format_is_refused(workspace, write_repack, name):
    path = preprocess(workspace, write_repack("a.json", 10)).location.local / name
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"format": 9}))
    with pytest.raises(InputError, match=r"format version 9.*Upgrade"):
        open_dataset(workspace, None)


def test_a_full_disk_leaves_earlier_data_whole(workspace, write_repack, files_of):
    first = preprocess(workspace, write_repack("a.json", 10))
    before, file = files_of(first), write_repack("b.json", 1000)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(InputError, match=r"Cannot write .*train-00000.*free space"):
            preprocess(workspace, file)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert folders(workspace) == {first.id}
    assert files_of(open_dataset(workspace, None)) == before
    assert len(preprocess(workspace, file).split("train")) == 800


KILLED_BEFORE_THE_MANIFEST = """
import os, signal, sys
from pipeline.data.preprocess import stage
from pipeline.storage import Location
stage.write_manifest = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
stage.preprocess(Location(sys.argv[1]), sys.argv[2])
"""


@pytest.mark.long
def test_a_kill_leaves_earlier_data_whole(workspace, write_repack, files_of, tmp_path):
    first = preprocess(workspace, write_repack("a.json", 10))
    before, file = files_of(first), write_repack("b.json", 20)
    command = [sys.executable, "-c", KILLED_BEFORE_THE_MANIFEST, str(workspace), file]
    assert subprocess.run(command, capture_output=True).returncode == -signal.SIGKILL
    assert len(folders(workspace)) == 2
    assert files_of(open_dataset(workspace, None)) == before
    unhindered = preprocess(Location(tmp_path / "other"), file)
    assert files_of(preprocess(workspace, file)) == files_of(unhindered)
