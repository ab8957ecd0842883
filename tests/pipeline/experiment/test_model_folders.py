import os

import pytest

from a3net.errors import InputError
from a3net.model_io import model_files
from pipeline.experiment.model_folders import (
    check_destination,
    export_model,
    files_of,
    find_model,
    open_model,
)
from pipeline.experiment.runs import RunFolder, all_runs
from pipeline.storage import Location
from tests.released import unpack
from tests.tiny import tiny_model

MODEL = ["model.json", "model.safetensors"]


@pytest.fixture
def runs(tmp_path):
    made = [RunFolder.at(Location(tmp_path), letter * 12) for letter in "ab"]
    for seed, run in enumerate(made):
        for name, content in model_files(tiny_model(seed)).items():
            (run.model / name).write_bytes(content)
        run.write("result", {})
    return made


def contents(folder):
    return {file.name: file.read_bytes() for file in Location(folder).children()}


def test_an_export_replaces_an_earlier_one_and_its_card(runs, tmp_path):
    export_model(runs[0].model, tmp_path / "out", card="# A reader")
    assert (tmp_path / "out" / "README.md").read_text().startswith("# A reader\n")
    export_model(runs[1].model, tmp_path / "out")
    assert sorted(os.listdir(tmp_path / "out")) == MODEL
    assert contents(tmp_path / "out") == contents(runs[1].model)


def test_a_model_of_the_first_release_is_ours_to_replace(runs, tmp_path):
    old = next(run for run in all_runs(unpack("format-1", tmp_path / "old")) if run.done)
    old.model.local.rename(tmp_path / "out")
    export_model(runs[0].model, tmp_path / "out")
    assert contents(tmp_path / "out") == contents(runs[0].model)


@pytest.mark.parametrize("over_an_export", [False, True])
@pytest.mark.parametrize("name", [*MODEL, "README.md", "notes.txt"])
def test_someone_elses_file_needs_force(runs, tmp_path, name, over_an_export):
    out = Location(tmp_path / "out")
    if over_an_export:
        export_model(runs[0].model, out, card="A card")
    (out / name).write_bytes(b'{"format": 1, "layers": 12}')
    before = contents(out)
    with pytest.raises(InputError, match="--force"):
        export_model(runs[1].model, out)
    assert contents(out) == before
    export_model(runs[1].model, out, force=True)
    assert contents(out) == {name: before[name]} | contents(runs[1].model)


def test_neither_the_initial_model_nor_a_runs_own_is_replaced(runs, tmp_path):
    export_model(runs[0].model, init := Location(tmp_path / "init"))
    with pytest.raises(InputError, match="is an input"):
        check_destination(init, force=True, inputs=files_of(init))
    (tmp_path / "link").symlink_to(runs[1].model.local)
    with pytest.raises(InputError, match="the model of run bbbb"):
        check_destination(tmp_path / "link", force=True)


def test_a_run_whose_model_was_deleted_is_named(runs, tmp_path):
    runs[0].model.remove()
    for name in "aaaa", str(runs[0].folder):
        with pytest.raises(InputError, match=r"run aaaa.* has been deleted.*--rerun"):
            open_model(find_model(Location(tmp_path), name))
    with pytest.raises(InputError, match="has been deleted"):
        export_model(runs[0].model, tmp_path / "out")
    assert not (tmp_path / "out").exists()
