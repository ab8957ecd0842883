"""examples/study.ipynb, in a real kernel that has no Ray of its own."""

import os
from pathlib import Path

import nbformat
import psutil
from nbclient import NotebookClient

BEFORE = """
import os, signal
def state():
    return dict(os.environ), [signal.getsignal(n) for n in signal.valid_signals()]
"""
# The kernel sets a handler of its own around each cell, so this compares within one.
AFTER = """
import psutil
def services():
    return [p.pid for p in psutil.Process().children() if p.name() == "raylet"]
before, (raylet,) = state(), services()
assert not [name for name in os.environ if name.startswith(("RAY_", "MLFLOW_", "TUNE_"))]

start = work.run(best["run"])
short = {"train.epochs": 1, "train.fraction": 0.05}
tuned = work.tune(init=start, sweep={"model.dropout": [0.3]}, seeds=1, settings=short)
run = work.run(tuned.runs["run"][0])
assert run.result["validation_before"]["fuzzy"]["f1"] == start.scores["validation_fuzzy"]
assert (run.settings["model.hidden"], run.settings["model.dropout"]) == (24, 0.3)
assert (state(), services()) == (before, [raylet])
print(raylet)
"""


def test_the_notebook_runs_on_one_ray_and_leaves_its_process_as_it_was(tmp_path, monkeypatch):
    root = Path(__file__).parents[2]
    for name in [name for name in os.environ if name.startswith(("RAY_", "MLFLOW_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PYTHONPATH", str(root))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    notebook = nbformat.read(root / "examples/study.ipynb", as_version=4)
    notebook.cells += map(nbformat.v4.new_code_cell, [BEFORE, AFTER])
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    shown = [kind for output in outputs for kind in output.get("data", ()) if kind != "text/plain"]
    assert shown == ["text/html", "text/html", "image/png"]
    assert not [output for output in outputs if "Traceback" in output.get("text", "")]
    raylet = int(outputs[-1].text)
    if psutil.pid_exists(raylet):  # it ends with the kernel
        psutil.Process(raylet).wait(30)
