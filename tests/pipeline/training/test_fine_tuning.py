"""A run that starts from a trained model."""

import json

import pytest
import torch

from a3net.inference.reading import read
from a3net.model_io import load_model, model_files
from pipeline.data.preprocess.stage import preprocess
from pipeline.data.synthetic.sample import write_sample
from pipeline.experiment.presets import load_recipe
from pipeline.experiment.task import Task
from pipeline.storage import Location
from pipeline.training.trainer import Trainer
from tests.tasks import Stop, fit, outcome, small_task, stop_at

PLAIN = "model.character_vectors=''", "model.longest_answer=40", "model.encoder_layers=1"


@pytest.fixture(scope="module")
def general(sample_dataset, tmp_path_factory):
    """The folder of a tiny reader, whose threshold is 0.123."""
    folder = tmp_path_factory.mktemp("general")
    settings = *PLAIN, "train.batch_size=16", "train.epochs=3"
    model = fit(small_task(folder, sample_dataset, *settings, preset="reader")).train_step.evaluated
    model.threshold = 0.123
    for name, content in model_files(model).items():
        (Location(folder) / "model" / name).write_bytes(content)
    return Location(folder) / "model"


@pytest.fixture(scope="module")
def sixty_rows(tmp_path_factory):
    file = tmp_path_factory.mktemp("own") / "own.json"
    rows = [
        {"question": f"鼎{n}多重", "passage": f"鼎{n}重{n + 70}斤。", "answer": "斤"}
        for n in range(60)
    ]
    file.write_text(json.dumps(rows))
    return preprocess(Location(file.parent), file)


@pytest.fixture
def tuning(general, tmp_path):
    def make(dataset, *settings, folder="work"):
        recipe = load_recipe(None, settings, init=general)
        task = Task(
            Location(tmp_path / folder), dataset, recipe.resolve(), 0, "own", recipe.init_hash, 0
        )
        for name, content in recipe.init_files.items():
            (task.run.initial_model / name).write_bytes(content)
        return task

    return make


def test_before_its_first_step_the_model_reads_as_it_did(tuning, general, sixty_rows):
    before = load_model(general.local)
    grown = Trainer(tuning(sixty_rows), torch.device("cpu")).train_step.model
    assert "鼎" in set(grown.inputs.vocabulary.symbols) - set(before.inputs.vocabulary.symbols)
    assert grown.config.longest_answer == 40
    pairs = sixty_rows.split("test").pairs(torch.arange(6).numpy())
    assert read(grown, pairs, 3) == read(before, pairs, 3)


def test_little_data_moves_the_weights_little_and_keeps_the_threshold(tuning, general, sixty_rows):
    trainer = fit(tuning(sixty_rows))
    before, last = load_model(general.local), trainer.train_step.model
    moved = (last.fusion.layers[0].weight - before.fusion.layers[0].weight).abs().max()
    assert 0 < moved < 0.005
    assert len(trainer.sampler.held_out)
    assert load_model(trainer.task.run.model.local).threshold == 0.123


@pytest.mark.long
def test_the_starting_model_wins_over_harmful_training_and_resumes(tuning, general, sample_dataset):
    harmful = "train.learning_rate=30", "train.epochs=2", "train.batch_size=16", "train.unrelated=0"
    whole = fit(tuning(sample_dataset, *harmful)).task.run
    result, points = whole.read("result"), whole.read("curves")["points"]
    assert result["best_epoch"] == 0
    assert result["validation"] == result["validation_before"]
    assert all(p["validation_fuzzy"] < result["validation"]["fuzzy"]["f1"] for p in points)
    before, after = load_model(general.local), load_model(whole.model.local)
    assert after.threshold == 0.123
    assert all(torch.equal(w, after.state_dict()[name]) for name, w in before.state_dict().items())

    task = tuning(sample_dataset, *harmful, folder="stopped")
    with pytest.raises(Stop):
        fit(task, on_progress=stop_at(20))
    assert outcome(fit(task).task.run) == outcome(whole)


def test_enough_held_out_questions_tune_the_threshold_again(tuning, tmp_path):
    write_sample(tmp_path / "more", questions=400)
    dataset = preprocess(Location(tmp_path), tmp_path / "more")
    settings = (
        "train.epochs=1",
        "train.unrelated=0",
        "train.near_misses=0",
        "train.learning_rate=1e-9",
    )
    run = fit(tuning(dataset, *settings)).task.run
    assert run.read("result")["best_epoch"] == 1
    assert load_model(run.model.local).threshold != 0.123
