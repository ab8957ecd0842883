"""Every command that takes a model takes a published one, from a folder or a hub on loopback."""

import json
import shutil
from pathlib import Path

import pytest

from a3net import InputError, Reader
from a3net.model_io import model_files
from pipeline.experiment.model_folders import export_model, find_model
from pipeline.experiment.presets import load_recipe
from pipeline.experiment.task import Task
from pipeline.storage import Location
from pipeline.workspace import Workspace
from tests.commands import call, call_json
from tests.encoders import write_bert, write_reader
from tests.mock_hub import NAME, serving_hub
from tests.tasks import fit
from tests.tiny import tiny_model

QUESTION, PASSAGE = "谁来？", "天地玄黄，宇宙洪荒。"


@pytest.fixture(scope="module")
def published(sample_dataset, tmp_path_factory):
    characters = [*sample_dataset.characters(), *QUESTION, *PASSAGE]
    return write_reader(tmp_path_factory.mktemp("reader"), characters=characters)


@pytest.fixture
def hub(published, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with serving_hub(monkeypatch, tmp_path / "cache") as hub:
        hub.publish(published)
        yield hub


def write_ours(folder):
    folder.mkdir(parents=True)
    for name, content in model_files(tiny_model()).items():
        (folder / name).write_bytes(content)
    return folder


def answer_of(model):
    return Reader.load(model).answer(QUESTION, PASSAGE)[0]


@pytest.mark.parametrize("by_name", [True, False])
def test_the_commands_give_the_readers_answer(hub, published, by_name):
    model, text = NAME if by_name else published, answer_of(published).text
    Path("q.csv").write_text(f"id,question,passage,answer\na,{QUESTION},{PASSAGE},{text}", "utf-8")
    answers = call_json("answer", model, "--question", QUESTION, "--passage", PASSAGE)["answers"]
    assert answers[0]["text"] == text
    assert json.loads(call("predict", model, "q.csv", "--out", "-")[1])["answers"] == [text]
    assert call_json("evaluate", model, "q.csv")["strict"]["f1"] == 100
    stressed = call_json("stress", model, "q.csv", "--epsilon", 1)["conditions"]
    assert (stressed[0]["strict"], stressed[1]["kind"]) == (100, "adversarial")
    assert bool(hub.requests) == by_name
    assert (
        call("predict", published, "q.csv", "--out", published / "config.json", "--force")[0] == 2
    )


def test_a_published_reader_is_exported_in_our_format_and_that_loads_from_the_hub(hub, tmp_path):
    expected = answer_of(NAME)
    export_model(find_model(Location(tmp_path), NAME), tmp_path / "exported")
    hub.publish(tmp_path / "exported")
    assert answer_of(NAME) == expected
    hub.publish(write_ours(tmp_path / "ours"))
    assert answer_of(NAME) == answer_of("ours") != expected
    hub.go_down()
    assert answer_of(NAME) == answer_of("ours")


def test_a_revision_can_be_named(hub, published, tmp_path):
    first = hub.main
    hub.publish(write_ours(tmp_path / "ours"))
    assert answer_of(f"{NAME}@{first}") == answer_of(published) != answer_of(NAME)


def test_a_local_folder_wins(hub, published, tmp_path):
    ours = answer_of(write_ours(tmp_path / NAME))
    assert answer_of(NAME) == ours
    assert not hub.requests
    assert answer_of(f"hf://{NAME}") == answer_of(published) != ours


@pytest.mark.parametrize(
    "name",
    [
        *("raeder", "3f9a1c", "models/raeder", "modles/reader", "./secret/reader", "../reader"),
        *("/secret/reader", "~/reader", "secret/reader/", "a/secret/reader", "secret\\reader"),
        "机密/reader",
    ],
)
def test_a_mistyped_path_is_not_sent_to_the_hub(hub, tmp_path, name, capsys):
    (tmp_path / "models/reader").mkdir(parents=True)
    for model in name, Path(name), Path("secret/reader"):
        with pytest.raises(InputError, match="not a model folder"):
            Reader.load(model)
    assert call("answer", name, "--question", QUESTION, "--passage", PASSAGE)[0] == 2
    assert call("evaluate", name, "q.csv")[0] == 2
    assert capsys.readouterr().err.count("neither a model folder nor a run") == 2
    assert not hub.requests


def test_a_model_without_a_head_is_refused_before_its_weights_are_downloaded(hub, tmp_path):
    hub.publish(write_bert(tmp_path / "encoder", "天地"))
    with pytest.raises(InputError, match=f"'{NAME}' has no trained answer head"):
        Reader.load(NAME)
    assert not [path for _, path in hub.requests if "safetensors" in path]


def test_a_published_reader_is_fine_tuned_adversarially(hub, published, sample_dataset, tmp_path):
    def task_from(name):
        settings = {"train.epochs": 3, "train.accumulation": 1, "train.learning_rate": 0.02}
        settings |= {"train.fraction": 0.4}
        recipe = load_recipe(None, settings, find_model(Location(tmp_path), name))
        task = Task(Location(tmp_path), sample_dataset, recipe.resolve(), 0, "", recipe.init_hash)
        for file, content in recipe.init_files.items():
            (task.run.initial_model / file).write_bytes(content)
        return task

    task, commit = task_from(NAME), hub.main
    hub.go_down()
    trainer = fit(task)
    assert task.config.adversarial.epsilon
    assert trainer.progress.curve[-1]["loss"] < 0.95 * trainer.progress.curve[0]["loss"]
    assert task.run.read("revisions")["sources"] == {"init": {"name": NAME, "revision": commit}}
    assert Reader.load(task.run.model.local).can_abstain

    hub.fault = lambda method, name: None
    hub.publish(shutil.copytree(published, tmp_path / "copy"))
    assert task_from(NAME).id == task.id
    hub.publish(write_reader(tmp_path / "other", characters="天地"))
    assert task_from(NAME).id != task.id
    assert task_from(published).id == task_from(tmp_path / "copy").id


def test_the_workspace_gives_what_the_commands_print(hub):
    Path("q.csv").write_text(f"id,question,passage,answer\na,{QUESTION},{PASSAGE},天地", "utf-8")
    workspace = Workspace("work")
    assert workspace.predict(NAME, "q.csv", out="p") == call_json(
        "predict", NAME, "q.csv", "--out", "p"
    )
    scores = workspace.score("q.csv", "p", vote=True)
    assert scores == call_json("score", "q.csv", "p", "--vote")
    assert workspace.evaluate(NAME, "q.csv", vote=True).items() > scores.items()
    with pytest.raises(InputError, match="Did you mean 'squad'"):
        workspace.evaluate(NAME, "q.csv", metric="sqaud")
