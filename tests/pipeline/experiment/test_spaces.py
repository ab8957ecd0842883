"""What --sweep and --search accept, and what they refuse before anything starts."""

import numpy as np
import pytest

from pipeline.experiment.grids import sweep_grid
from pipeline.experiment.presets import load_recipe
from pipeline.experiment.spaces import Range, most_epochs, parse_sweep
from pipeline.experiment.studies import plan_study, record_study
from pipeline.storage import Location
from pipeline.tuning.search import plan_search
from tests.commands import call


def planned(assignments):
    recipe = load_recipe("quick")
    grid = sweep_grid(parse_sweep(assignments, recipe), recipe)
    return plan_study(recipe, [grid], 2).on("data", "data")


def sweep(*assignments):
    (grid,) = planned(assignments).grids.values()
    return grid


def test_pythons_values_mean_what_the_flags_do():
    typed = planned({"model.hidden": np.array([8, 16]), "model.features": [("match",), ()]})
    assert typed.grids == planned(["model.hidden=8,16", "model.features=[match],[]"]).grids
    recipe = load_recipe("quick", {"train": {"epochs": np.int64(3)}, "adversarial": "off"})
    assert recipe == load_recipe("quick", ["train.epochs=3", "adversarial=off"])
    space = plan_search(recipe, {"train.clip": (1, 20, "log"), "model.hidden": [1, 20]}, 5).space
    assert space == {"train.clip": Range(1, 20, log=True), "model.hidden": [1, 20]}


def test_sweeps_multiply_and_keep_the_presets_adversarial_section():
    grid = sweep("model.hidden=50,100,50", "model.features=[match,tag],[]")
    assert [(r.settings.model.hidden, r.settings.model.features) for r in grid.rows] == [
        (hidden, features) for hidden in (50, 100) for features in (("match", "tag"), ())
    ]
    assert grid.base == "model.hidden=100, model.features=[]"  # the preset itself
    assert all(
        r.settings.adversarial == load_recipe("quick").resolve().adversarial for r in grid.rows
    )


def test_adversarial_settings_can_be_swept():
    grid = sweep("adversarial.epsilon.w_p=off,0,1e-2")
    epsilons = [row.settings.adversarial.epsilon for row in grid.rows]
    assert epsilons == [{"v_hat_p": 5e-5, **own} for own in ({}, {"w_p": 0}, {"w_p": 0.01})]
    assert grid.base == grid.rows[0].name


def test_a_later_sweep_of_the_same_setting_adds_its_values(tmp_path):
    for values in "8,16", "16,32":
        study = record_study(Location(tmp_path), planned(f"model.hidden={values}"))
    assert [row.values["model.hidden"] for row in study.rows] == [8, 16, 32]


def test_a_range_takes_the_type_of_its_setting():
    searches = ["train.epochs=2:12", "train.clip=1:20:log", "model.whole_spans=true,false"]
    request = plan_search(load_recipe("quick"), [*searches, "model.decoding=sum,product"], 5)
    assert request.space["train.epochs"] == Range(2, 12, log=False, whole=True)
    assert request.space["train.clip"] == Range(1, 20, log=True, whole=False)
    assert most_epochs(request.recipe, request.space) == 12
    assert Range(0.12345, 0.9999, log=False).rounded(0.9998) == 0.9999


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "Give one of --grid, --sweep and --search"),
        ("--grid eps --sweep model.hidden=1,2", "Give one of"),
        ("--grid eps --seeds 1000000", "at most 2,000"),
        ("--grid eps --name ../x", "cannot name a study"),
        ("--grid eps --trials 3", "--trials goes with --search"),
        ("--sweep model.hidden=1,2 --seeds 1001", "are 2,002 runs"),
        ("--sweep model.hidden", "takes KEY=A,B"),
        ("--sweep model.hidden=,", "model.hidden"),
        ("--sweep model.hiden=1,2", "Did you mean 'model.hidden'"),
        ("--sweep model.dropout=0.1,1", "at model.dropout=1: model.dropout cannot be 1"),
        ("--sweep model.dropout=0:1", "A range is for --search"),
        ("--sweep model.hidden=1,2 --set model.hidden=3", "given twice"),
        ("--search model.hidden=8:4", "LOW must be less than HIGH"),
        ("--search model.hidden=4:inf", "both finite"),
        ("--search model.hidden=4:8:lin", "a range is two numbers"),
        ("--search model.hidden=4.5:8", "model.hidden cannot be 4.5"),
        ("--search model.dropout=0:0.5:log", "must start above 0"),
        ("--search model.dropout=0:1", "model.dropout cannot be 1"),
        ("--search train.optimizer=1:2", "train.optimizer cannot be 1"),
        ("--search train.optimizer=adam,sgd", "cannot be 'sgd'"),
        ("--search adversarial.epsilon.w_p=1e-9:1e-2:log", "rounded away"),
        ("--search model.hidden=4:8 --trials 1000000", "at most 2,000"),
    ],
)
def test_impossible_requests_are_refused_at_once(flags, message, tmp_path, capsys):
    assert call("tune", *flags.split(), "--workspace", tmp_path / "none") == (2, "")
    assert message in capsys.readouterr().err
    assert not (tmp_path / "none").exists()
