"""A new kind of model needs its own file and one registration."""

import pytest

from a3net import InputError, Reader
from a3net.config import KINDS
from pipeline.experiment.model_folders import export_model
from pipeline.experiment.presets import load_recipe
from pipeline.experiment.task import Task
from pipeline.storage import Location
from tests import toy
from tests.tasks import Stop, fit, outcome, stop_at

SETTINGS = ["model.kind=toy", "train.epochs=3", "train.batch_size=16", "train.learning_rate=2e-2"]
ATTACK = "adversarial.epsilon.embedding=0.05"


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(KINDS, "toy", toy.KIND)


@pytest.fixture
def task(sample_dataset, tmp_path):
    def make(folder, *settings):
        config = load_recipe("quick", [*SETTINGS, *settings]).resolve()
        return Task(Location(tmp_path / folder), sample_dataset, config, 0, "toy", None, 0)

    return make


@pytest.mark.parametrize("masks", ["fresh", "shared"])
def test_it_trains_adversarially_and_resumes_exactly(masks, task):
    settings = ATTACK, f"adversarial.masks={masks}"
    whole, broken = fit(task("whole", *settings)), task("broken", *settings)
    with pytest.raises(Stop):
        fit(broken, on_progress=stop_at(whole.sampler.steps_per_epoch + 15))
    assert outcome(fit(broken).task.run) == outcome(whole.task.run)
    control = fit(task("control", "adversarial.epsilon.embedding=0", settings[1]))
    assert outcome(control.task.run)[0] != outcome(whole.task.run)[0]
    assert whole.progress.curve[-1]["loss"] < 0.7 * whole.progress.curve[0]["loss"]


def test_it_exports_and_answers(task, sample_dataset, tmp_path):
    trainer = fit(task("work", ATTACK))
    export_model(trainer.task.run.model, Location(tmp_path / "model"))
    (row,) = sample_dataset.split("test").table.slice(0, 1).to_pylist()
    (answer,) = Reader.load(tmp_path / "model").answer(row["question"], row["passage"])
    first_line = trainer.task.run.predictions("test").read_bytes().splitlines()[0].decode()
    assert f'"answers": ["{answer.text}"]' in first_line


def test_its_settings_are_its_own(task):
    config = task("work", "model.width=5").config
    assert config.model.model_dump() == {"kind": "toy", "window": 1000, "width": 5}
    assert config.adversarial.epsilon == {}  # it has none of the preset's targets
    with pytest.raises(InputError, match=r"model\.hidden is not an option of toy"):
        task("work", "model.hidden=5")
    with pytest.raises(InputError, match=r"model\.width is not an option of a3net"):
        load_recipe("quick", ["model.width=5"]).resolve()
