"""What earlier releases stored still opens. Never rewrite a file in released/: add one.

Each zip is a workspace of tiny runs on the synthetic sample, one of them stopped half way. It has
no MLflow database, which holds absolute paths and is rebuilt from the run folders.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from a3net.inference.reading import read
from a3net.model_io import load_model
from pipeline.data.dataset import open_dataset
from pipeline.experiment.config import Config
from pipeline.experiment.runs import all_runs
from pipeline.experiment.task import Task
from pipeline.report import summary, write_report
from pipeline.storage import Location
from tests.tasks import fit


@pytest.fixture(
    params=sorted(Path(__file__).with_name("released").glob("*.zip")), ids=lambda p: p.stem
)
def workspace(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path)
    return Location(tmp_path)


def test_models_give_the_scores_that_they_gave(workspace):
    test = open_dataset(workspace).split("test")
    finished = [run for run in all_runs(workspace) if run.done]
    assert len(finished) == 4
    for run in finished:
        readings = read(load_model(run.model.local), test.pairs(np.arange(len(test))))
        lines = map(json.loads, run.predictions("test").read_bytes().splitlines())
        for reading, line in zip(readings, lines, strict=True):
            scores = [span["score"] for span in line["spans"]]
            assert [s.score for s in reading.spans] == pytest.approx(scores, rel=1e-3)


def test_a_stopped_run_goes_on_under_its_id_and_the_study_is_reported(workspace):
    (run,) = [run for run in all_runs(workspace) if not run.done]
    stored, first_epoch = run.read("config"), run.read("curves")["points"][0]
    task = Task(workspace, open_dataset(workspace), Config(**stored["settings"]), 0, "base")
    assert task.run == run
    fit(task)
    assert run.read("curves")["points"][0] == first_epoch
    seeds = {
        row["row"]: row["seeds"] for row in summary(write_report(workspace))["tables"]["table4"]
    }
    assert {row for row, count in seeds.items() if count} == {
        "lstm_crf",
        "bidaf",
        "base",
        "adversarial",
    }
