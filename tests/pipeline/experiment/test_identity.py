"""Plugins and local encoders count by their content, and no model names their folder."""

import json
import shutil
from dataclasses import replace

import pytest

from a3net.errors import InputError
from a3net.model_io import load_model
from pipeline.experiment.grids import Grid
from pipeline.experiment.identity import run_id
from pipeline.experiment.model_folders import export_model
from pipeline.experiment.presets import load_recipe
from pipeline.experiment.search_records import SearchRecord
from pipeline.experiment.studies import plan_study, record_study
from pipeline.experiment.task import Task
from pipeline.storage import Location
from pipeline.tuning.search import plan_search
from tests.a3net.test_plugins import METHOD, MODEL, loaded
from tests.encoders import write_bert
from tests.tasks import fit

SIGN = "adversarial.kind=sign", "adversarial.epsilon.w_p=0.01"


def ids(*settings, preset="quick"):
    """Of a run and of a search."""
    request = plan_search(load_recipe(preset, settings), ["train.clip=1,2"], 2)
    search = SearchRecord.new(request.recipe, request.space, "data")
    return {run_id(request.recipe.resolve(), 0, "data"), search.id}


def edit(file, old="= True", new="= False"):
    assert old in file.read_text("utf-8")
    file.write_text(file.read_text("utf-8").replace(old, new), "utf-8")


@pytest.fixture
def plugin(tmp_path):
    (tmp_path / "own.py").write_bytes(METHOD.read_bytes())
    return tmp_path / "own.py"


def test_an_edited_plugin_makes_new_runs_and_a_moved_or_unused_one_does_not(plugin):
    plain = ids()
    with loaded(METHOD):
        original = ids(*SIGN)
    plugin.write_bytes(b"# A note.\r\n" + plugin.read_bytes())
    with loaded(plugin, MODEL):
        assert (ids(*SIGN), ids()) == (original, plain)
    edit(plugin)
    with loaded(METHOD, plugin):
        assert not ids(*SIGN) & original
    with loaded(METHOD, plugin, METHOD):
        assert ids(*SIGN) == original


def test_the_users_modules_that_a_plugin_imports_count(plugin, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "own_parts").mkdir()
    (tmp_path / "own_parts/outer.py").write_text("from . import inner")
    (tmp_path / "own_parts/inner.py").write_text("IS_ON = True")
    edit(plugin, "\nclass ", "\ndef parts():\n    import own_parts.outer\nclass ")
    with loaded(plugin):
        before = ids(*SIGN)
        edit(tmp_path / "own_parts/inner.py")
        assert not ids(*SIGN) & before


def test_a_study_keeps_no_seed_or_grid_of_a_plugin_that_has_been_edited(plugin, tmp_path):
    row = {"name": "sign", "set": {"adversarial.kind": "sign", "adversarial.epsilon.w_p": 0.1}}

    def tune(name, seeds):
        with loaded(plugin):
            recipe, grid = load_recipe("quick"), Grid(name=name, base="sign", rows=[row])
            planned = plan_study(recipe, [grid], seeds).on("data", "data")
            study = record_study(Location(tmp_path), planned)
        return {id for grid in study.grids.values() for id in grid.rows[0].runs.values()}

    before = tune("first", 3) | tune("second", 3)
    edit(plugin)
    assert not tune("second", 1) & before


@pytest.mark.parametrize(("preset", "key"), [("bert", "pretrained"), ("plus", "character_vectors")])
def test_a_local_encoder_counts_by_content_and_no_model_names_its_folder(
    preset, key, sample_dataset, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    characters = list(sample_dataset.characters())
    folder = write_bert(tmp_path / "encoder", characters)
    (folder / "vocab.txt").write_text("\n".join(characters), "utf-8")
    original = ids(f"model.{key}=encoder", preset=preset)
    moved = shutil.move(folder, tmp_path / "moved")
    (moved / "README.md").write_text("Notes")
    assert ids(f"model.{key}={moved}", preset=preset) == original

    small = ["train.epochs=1", "train.batch_size=200", "adversarial=off"]
    small += ["model.hidden=4", "model.embedding=8"] * (preset == "plus")
    config = load_recipe(preset, [f"model.{key}=moved", *small]).resolve()
    task = Task(Location(tmp_path / "work"), sample_dataset, config, 0, "own")
    sent = task.of_trial(task.trial_config())
    monkeypatch.chdir(moved)  # as a worker is elsewhere
    stored = fit(sent).task.run.model / "model.json"
    assert tmp_path.name not in stored.read_bytes().decode()
    as_released = json.loads(stored.read_bytes())
    as_released["config"][key] = str(moved)
    stored.write_json(as_released)
    export_model(task.run.model, tmp_path / "exported")
    assert tmp_path.name not in (tmp_path / "exported/model.json").read_text("utf-8")

    write_bert(moved, characters, initializer_range=0.5)
    assert not ids(f"model.{key}={moved}", preset=preset) & original
    assert replace(sent).id == task.id
    with pytest.raises(InputError, match=f"model.{key}"):
        sent.check_contents()
    shutil.rmtree(moved)
    load_model(tmp_path / "exported")
