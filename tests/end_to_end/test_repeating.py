"""A study with a plugin is kept, extended, exported and repeated, on real Ray."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from pipeline import InputError, Workspace
from pipeline.experiment import history
from pipeline.experiment.studies import find_study
from pipeline.tuning.export import export_study
from tests.a3net.test_plugins import ROOT, loaded
from tests.commands import call, call_json
from tests.tasks import SMALL

pytestmark = pytest.mark.usefixtures("local_ray")
SETTINGS = [*SMALL, "train.epochs=1", "adversarial.kind=ramp", "adversarial.epsilon.w_p=0.05"]
RAMP = ROOT / "examples/scheduled_method.py"
SWEEP = {"adversarial.options.power": [0.5, 2]}


def scores(runs):
    return {run["run"]: (run["validation"], run["test"]) for run in runs}


def commands_in(script, *flags):
    """What the shell would run, as words."""
    echo = script.parent.parent / "bin" / "a3net-pipeline"
    echo.parent.mkdir()
    echo.write_text(f"#!{sys.executable}\nimport shlex, sys; print(shlex.join(sys.argv[1:]))")
    echo.chmod(0o755)
    path = {"PATH": f"{echo.parent}:{os.environ['PATH']}"}
    lines = subprocess.check_output(["sh", script, *flags], env=os.environ | path, text=True)
    return map(shlex.split, lines.splitlines())


def test_a_study_outlives_its_plugins_file(
    sample_workspace, sample_dataset, tmp_path_factory, capsys
):
    plugin, work = sample_workspace.parent / "my ramp.py", Workspace(sample_workspace)
    plugin.write_text(source := RAMP.read_text())
    with loaded():
        asked = {"preset": "sample", "settings": SETTINGS, "sweep": SWEEP, "name": "mine"}
        work.tune(**asked, seeds=1, plugin=plugin)
    plugin.write_text(source.replace("share * v", "2 * share * v"))

    with loaded():
        (command,) = history.commands_of(work.location, find_study(work.location, "mine"))
        assert command.sources(work.location) == {"my ramp.py": source}
        assert "--sweep adversarial.options.power=0.5,2 " in command.line
        assert {"python", "torch"} < set(command.packages)
        with pytest.raises(InputError, match="--plugin") as refusal:
            work.tune(name="mine", seeds=2)
        kept = shlex.split(str(refusal.value).rpartition("--plugin ")[2].rstrip("."))
        extend = "tune", "--name", "mine", "--seeds", 2, "--workspace", sample_workspace
        runs = call_json(*extend, "--plugin", *kept)["runs"]
        assert [run["seed"] for run in runs if run["done"]] == [0, 0, 1, 1]
        assert {run["run"] for run in runs} > set(command.runs)
        assert len(work.studies()) == 1

        capsys.readouterr()
        assert call(*extend, "--plugin", plugin, "--dry-run")[0] == 0
        assert str(Path(kept[0]).parent) in capsys.readouterr().err

    elsewhere = tmp_path_factory.mktemp("elsewhere")
    with loaded():
        export_study(work.location, find_study(work.location, "mine"), elsewhere / "study")
    texts = "".join(file.read_text() for file in (elsewhere / "study").iterdir())
    assert str(tmp_path_factory.getbasetemp()) not in texts
    assert work.location.name not in shlex.split(command.line)
    Workspace(elsewhere / "work").preprocess(Path(sample_dataset.sources["train"]["file"]).parent)
    with loaded():
        (words,) = commands_in(elsewhere / "study/repeat.sh", "--workspace", elsewhere / "work")
        assert scores(call_json(*words)["runs"]) == scores(runs)


def test_a_module_edited_as_a_study_starts_is_named_as_the_cause(
    sample_workspace, tmp_path, monkeypatch
):
    module, plugin = tmp_path / "my_scale.py", tmp_path / "plugin.py"
    module.write_text("SCALE = 1\n")
    # Imported only when it is called, so that a worker without the module gets as far as checking.
    plugin.write_text(f"{RAMP.read_text()}\ndef later():\n    import my_scale\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(
        "pipeline.tuning.study.check_stored", lambda *_: module.write_text("SCALE = 2\n")
    )
    with loaded():
        study = Workspace(sample_workspace).tune(
            preset="sample", settings=SETTINGS, sweep=SWEEP, seeds=1, plugin=plugin
        )
    assert ["have changed" in error for error in study.tuning.errors.values()] == [True, True]
