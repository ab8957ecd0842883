"""Training on data with unanswerable questions, as SQuAD 2.0 has."""

import json
import random

import pytest

from a3net.scoring.metrics import METRICS
from pipeline import Workspace
from pipeline.evaluation.abstention import abstains_on_split, suited_to
from pipeline.experiment.presets import load_recipe
from pipeline.experiment.task import Task
from pipeline.storage import Location
from tests.tasks import fit

TEXTS = {
    "english": ("The key is {}. It lies in room {}.", "It is cold in room {1}.", "Key of room {}?"),
    "chinese": ("钥匙是{}。它在{}号房间。", "{1}号房间很冷。", "{}号房间的钥匙是什么？"),
}


def squad(file, language, rooms):
    luck, (has, lacks, asks), paragraphs = random.Random(0), TEXTS[language], []
    for room in rooms:
        key = str(luck.randrange(70, 80))
        context = (has if room % 2 else lacks).format(key, room)
        answers = [{"text": key, "answer_start": context.index(key)}] if room % 2 else []
        question = {"id": str(room), "question": asks.format(room), "answers": answers}
        paragraphs.append({"context": context, "qas": [question | {"is_impossible": not answers}]})
    file.write_text(json.dumps({"data": [{"paragraphs": paragraphs}]}))
    return file


@pytest.fixture(params=TEXTS)
def dataset(request, tmp_path):
    sizes = {"train": range(100, 300), "validation": range(300, 340), "test": range(400, 440)}
    files = {n: squad(tmp_path / f"{n}.json", request.param, rooms) for n, rooms in sizes.items()}
    return Workspace(tmp_path / "work").preprocess(**files)


def test_a_preset_learns_to_abstain_and_is_scored_so(dataset, tmp_path):
    recipe = load_recipe("sample", ["model.hidden=8", "adversarial=off", "train.epochs=6"])
    config = suited_to(dataset, recipe).resolve()
    task = fit(Task(Location(tmp_path / "work"), dataset, config, 0, "small")).task
    lines = map(json.loads, task.run.predictions("test").read_bytes().splitlines())
    assert [bool(line["answers"]) for line in lines] == [False, True] * 20
    result, curve = task.run.read("result"), task.run.read("curves")["points"]
    best = curve[result["best_epoch"] - 1][f"validation_{task.metric.name}"]
    assert best == task.metric.of(result["validation"]) > 60  # never abstaining gets 50 at most


def test_the_users_own_settings_win_and_a_model_that_cannot_abstain_is_left(dataset, tmp_path):
    (tmp_path / "own.yaml").write_text("extends: english\ntrain: {negatives: 0.1}")
    own = suited_to(dataset, load_recipe(tmp_path / "own.yaml")).resolve()
    assert (own.model.no_answer, own.train.negatives) == (True, 0.1)
    for setting in "model.no_answer=false", "model.kind=bidaf":
        assert not suited_to(dataset, load_recipe("quick", [setting])).resolve().model.can_abstain


def test_webqas_negatives_change_nothing(sample_dataset):
    recipe, train = load_recipe("plus"), sample_dataset.split("train")
    assert train.is_negative.any()
    assert not abstains_on_split(METRICS["fuzzy"], train)
    assert suited_to(sample_dataset, recipe) == recipe
