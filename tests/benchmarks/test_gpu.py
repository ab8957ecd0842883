"""`make gpu`, at a tiny size on the CPU. Nothing here depends on a time."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from benchmarks import gpu, gpu_training
from pipeline.data.synthetic.sample import write_sample

ROOT = Path(__file__).parents[2]
# What docs/gpu.md says that a card's machine can do without.
ABSENT = ["ray", "mlflow", "typer", "matplotlib", "optuna", "bm25s", "opencc", "pypinyin"]
SCRIPT = """
import json, sys
from pathlib import Path
from benchmarks import gpu
tiny = ["model.hidden=4", "model.embedding=4", "train.batch_size=8"]
with gpu.training_stages(Path(sys.argv[1]), "cpu", (1, 2), tiny) as stages:
    result = gpu.prove(stages, minutes=30)
print(json.dumps([result, gpu.report(result)]))
"""


@pytest.mark.long
def test_the_training_stages_run_without_ray_or_mlflow(tmp_path):
    write_sample(tmp_path / "data", questions=20)
    (tmp_path / "sitecustomize.py").write_text(
        f"import sys\nsys.modules.update(dict.fromkeys({ABSENT}))"
    )
    run = subprocess.run(
        [sys.executable, "-c", SCRIPT, tmp_path / "data"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(ROOT)])},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    result, report = json.loads(run.stdout)
    assert result["unfinished"] == {}, run.stderr
    assert list(result["losses"]) == ["plus", "paper"]
    for losses in result["losses"].values():
        assert losses["card"] == losses["cpu"]
        assert losses["cpu"]["first_steps"] > 0
    study = result["study"]
    assert {(row["model"], row["two_passes"]): row["runs"] for row in study["runs"]} == {
        **{(kind, False): 3 for kind in ("lstm_softmax", "lstm_crf", "bidaf")},
        ("a3net", False): 15,
        ("a3net", True): 51,
    }
    assert list(study["hours"]) == list(study["steps_a_second"]) == ["1", "2"]
    assert report.endswith("Every stage passed.")


def test_the_projection_is_the_runs_epochs_over_the_gain_from_sharing():
    runs = [{"runs": 3, "epoch_seconds": 60}, {"runs": 6, "epoch_seconds": 120}]
    assert gpu_training.projected_hours(runs, {1: 40, 4: 100}) == {1: 5.0, 4: 2.0}


@pytest.mark.parametrize(
    ("first", "epoch", "agree"),
    [(8.001, 5.05, True), (8.05, 5.0, False), (8.0, 5.2, False), (8.0, float("nan"), False)],
)
def test_losses_that_differ_fail_the_card(first, epoch, agree):
    cpu, card = {"first_steps": 8.0, "epoch": 5.0}, {"first_steps": first, "epoch": epoch}
    result = {"unfinished": {}, "losses": {"plus": gpu_training.compared(cpu, card)}}
    assert gpu.faults(result) == ([] if agree else ["The losses of plus differ from the CPU's."])


def test_a_failure_or_the_time_limit_keeps_what_was_measured():
    stages = {
        "fails": lambda: 1 / 0,
        "card": lambda: {"kernel_fallback": "no compiler"},
        "hangs": lambda: time.sleep(60),
        "last": lambda: 1,
    }
    assert gpu.faults(gpu.prove(stages, minutes=0.02)) == [
        "Stage 'fails' is unfinished: ZeroDivisionError: division by zero",
        "Stage 'hangs' is unfinished: out of time",
        "Stage 'last' is unfinished: out of time",
        "The kernels fell back: no compiler",
    ]
