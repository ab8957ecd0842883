"""`--plugin`, with the two examples."""

import pickle
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import pytest
import torch
from torch.testing import assert_close

from a3net import Adversary, InputError, plugins
from a3net.config import KINDS
from a3net.objectives.config import METHODS
from pipeline.experiment.grids import Grid
from pipeline.experiment.identity import run_id
from pipeline.experiment.presets import load_recipe
from pipeline.experiment.studies import all_studies, plan_study, record_study
from pipeline.experiment.task import Task
from pipeline.storage import Location
from tests.commands import call, call_json
from tests.tasks import fit

ROOT = Path(__file__).parents[2]
MODEL, METHOD = ROOT / "examples/convolution_model.py", ROOT / "examples/sign_method.py"
MODEL_SETTINGS = ["model.kind=convolution", "model.channels=8", "train.epochs=3"]
ROW = {"adversarial.kind": "sign", "adversarial.epsilon.embedding": 0.02}


@contextmanager
def loaded(*files):
    """Whatever is loaded in the block is forgotten after it."""
    with ExitStack() as stack:
        for patched in patch.dict(KINDS), patch.dict(METHODS), patch.object(plugins, "_loaded", []):
            stack.enter_context(patched)
        for file in files:
            plugins.load_plugin(file)
        yield


@pytest.mark.long
def test_a_plugins_run_needs_the_flag_to_answer_but_not_to_be_reported(
    sample_dataset, sample_workspace, capsys
):
    workspace, data = Location(sample_workspace), sample_dataset
    with loaded(MODEL, METHOD):
        recipe = load_recipe("quick", MODEL_SETTINGS)
        grid = Grid(name="own", base="sign", rows=[{"name": "sign", "set": ROW}])
        study = record_study(workspace, plan_study(recipe, [grid], 1).on(data.id, data.name))
        task = Task(workspace, data, recipe.resolve(ROW), 0, "sign")
        task.describe()
        curve = fit(task).progress.curve
        assert curve[-1]["loss"] < 0.9 * curve[0]["loss"]
        run = task.run.id

    where = "--workspace", sample_workspace
    assert [each.model_dump() for each in all_studies(workspace)] == [study.model_dump()]
    assert run in call("runs", *where)[1]
    assert call("report", *where)[0] == 0
    question = "answer", run, "--question", "谁？", "--passage", "他叫王明。", *where
    capsys.readouterr()
    assert call(*question)[0] == 2
    assert "--plugin FILE.py" in capsys.readouterr().err
    with loaded():
        (answer,) = call_json(*question, "--plugin", MODEL)["answers"]
    assert answer["text"] == "他叫王明。"[answer["start"] : answer["end"]]


@pytest.mark.long
def test_plugins_travel_with_the_settings(tmp_path):
    own = [Path(shutil.copy(file, tmp_path)) for file in (MODEL, METHOD)]
    with loaded(*own):
        config = load_recipe("quick", MODEL_SETTINGS).resolve(ROW)
        sent, id = pickle.dumps(config), run_id(config, 0, "data")
    for file in own:
        file.unlink()
    worker = (
        "import pickle, sys; from pipeline.experiment.identity import run_id\n"
        "config = pickle.load(sys.stdin.buffer)\n"
        "print(*config.model.targets, config.model.channels, run_id(config, 0, 'data'))"
    )
    said = subprocess.check_output([sys.executable, "-c", worker], input=sent, cwd=ROOT)
    assert said.decode().split() == ["embedding", "8", id]


def test_a_plugins_method_works_in_adversary():
    model, x = torch.nn.Identity(), torch.tensor([[3.0, -4.0]])
    with loaded(METHOD):
        adversary = Adversary(model, {"": 0.1}, kind="sign")
    with adversary.perturbed(lambda: model(x).square().sum()):
        assert_close(model(x) - x, 0.5 * torch.tensor([[1, -1]]) / 2**0.5)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "Cannot read the plugin .*own.py: No such file"),
        ("# 模型".encode("gb18030"), "not Python source in UTF-8"),
        (b"\xef\xbb\xbfx = 1\r\n", "registers nothing"),
        (b"x = 1\n1 / 0", "own.py failed at line 2: ZeroDivisionError"),
        (b"x = 1\nx = (", r"SyntaxError.*line 2"),
        (b"from a3net.plugins import *\nregister_method('pgd', Attack)", "'pgd' is built in"),
        (b"from a3net.plugins import *\nregister_method('own', int)", "a subclass of Method"),
        (b"from a3net.plugins import *\nregister_method('own', Attack)", "must define perturb"),
        (MODEL.read_bytes().replace(b"channels: PositiveInt = 32", b"kind: str = 'x'"), "default"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_plugin_is_named(source, message, tmp_path):
    if source is not None:
        (tmp_path / "own.py").write_bytes(source)
    with pytest.raises(InputError, match=message), loaded(tmp_path / "own.py"):
        pass
