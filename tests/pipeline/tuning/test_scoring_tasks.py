"""`stress` on Ray gives what it gives in one process. `doctor` shares the Ray, to save a start."""

import pytest

from pipeline.data.synthetic.sample import write_sample
from pipeline.experiment.presets import load_grids, load_recipe
from pipeline.experiment.runs import Run
from pipeline.experiment.studies import plan_grid
from pipeline.storage import Location
from pipeline.tuning.scoring_tasks import stress_runs, unstressed_runs
from tests.commands import call, call_json
from tests.tasks import fit, small_task


def test_the_reports_rows_are_stressed_once_each(tmp_path):
    workspace, recipe = Location(tmp_path), load_recipe("sample")
    main, *others = (plan_grid(grid, recipe, [0], "data") for grid in load_grids("all"))
    runs = {row.name: Run.at(workspace, row.runs[0]) for row in main.rows}
    runs["base"].predictions("stress/clean").write_bytes(b"")
    for name in "base", "noise":  # an earlier release kept no answers for the second
        runs[name].write("stress", {})
    wanted = [runs[name] for name in ("control", "noise", "adversarial")]
    assert unstressed_runs(workspace, [main, *others]) == wanted

    own = main.model_copy(update={"name": "my_methods"})
    assert len(unstressed_runs(workspace, [main, own])) == len(runs) - 1


@pytest.mark.usefixtures("local_ray")
def test_tasks_measure_what_one_process_does(sample_dataset, tmp_path):
    task = small_task(tmp_path, sample_dataset, "train.epochs=1")
    fit(task)
    unfinished = Run.at(task.workspace, "0" * 12)
    stress_runs(task.workspace, [unfinished, task.run], sample_dataset, "cpu")
    assert unfinished.read("stress") is None

    write_sample(tmp_path / "sample", questions=200)
    command = ["stress", task.run.model, tmp_path / "sample", "--device", "cpu"]
    here = call_json(*command)
    assert task.run.read("stress") == {"format": 1, "split": "test", **here}
    kept = call_json("score", tmp_path / "sample", task.run.predictions("stress/pgd/0.1"))
    assert kept["fuzzy"]["f1"] == here["conditions"][-4]["fuzzy"]
    assert len({condition["fuzzy"] for condition in here["conditions"]}) > 1
    assert [c["epsilon"] for c in here["conditions"] if c["kind"] == "pgd"] == [3e-2, 1e-1]
    changed = [*command, "--epsilon", "0.5", "--seed", "3"]
    assert call_json(*changed, "--address", "auto") == call_json(*changed)


@pytest.mark.usefixtures("local_ray")
def test_doctor_passes_this_machine_and_leaves_nothing(tmp_path):
    status, output = call("doctor", "--workspace", tmp_path / "new")
    assert status == 0, output
    assert [line.split()[:2] for line in output.splitlines()[1:-1]] == [
        ["ok", check] for check in ("versions", "card", "kernels", "all-reduce", "workspace")
    ]
    assert list(tmp_path.iterdir()) == []
