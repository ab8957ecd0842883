"""Presets, --set and grids resolve to what the paper and the docs say."""

import pytest
import yaml

from a3net import InputError
from pipeline.experiment.config import Config
from pipeline.experiment.identity import run_id
from pipeline.experiment.presets import load_grids, load_recipe
from pipeline.experiment.settings import flatten
from pipeline.experiment.studies import plan_study

BOTH = {"w_p": 2e-4, "v_hat_p": 0.5e-4}
SECTION_4_2 = {
    "model.embedding": 64,
    "model.hidden": 100,
    "model.encoder_layers": 4,
    "model.fusion_layers": 2,
    "model.dropout": 0.2,
    "model.longest_answer": 11,
    "model.decoding": "sum",
    "train.optimizer": "adadelta",
    "train.learning_rate": 0.1,
    "train.batch_size": 64,
}
TAGGER = {
    "model.hidden": 64,
    "model.dropout": 0.05,
    "train.optimizer": "rmsprop",
    "train.learning_rate": 1e-3,
    "train.batch_size": 120,
    "train.average": 0.999,
    "train.negatives": 0.15,
    "train.hit_negatives": 0.05,
}


def on(**epsilons):
    return {f"adversarial.epsilon.{target}": value for target, value in epsilons.items()}


ROWS = {
    "main": {
        "lstm_softmax": {"model.kind": "lstm_softmax", **TAGGER},
        "lstm_crf": {"model.kind": "lstm_crf", **TAGGER},
        "bidaf": {"model.kind": "bidaf"},
        "base": {},
        "control": on(w_p=0, v_hat_p=0),
        "noise": {**on(**BOTH), "adversarial.kind": "noise"},
        "adversarial": on(**BOTH),
    },
    "ablation": {
        "no_u_hat_p": {"model.u_hat_p": False},
        "no_v_hat_p1": {"model.v_hat_p1": False},
        "no_v_hat_p1_p2": {"model.v_hat_p1": False, "model.v_hat_p2": False},
        "no_h_hat_p": {"model.h_hat_p": False},
        "base": {},
    },
    "targets": {
        "base": {},
        "control": on(w_p=0, v_hat_p=0),
        **{target: on(**{target: 2e-4}) for target in ("w_p", "u_p", "u_hat_p")},
        **{target: on(**{target: 0.5e-4}) for target in ("v_hat_p1", "v_hat_p", "h_hat_p")},
        "adversarial": on(**BOTH),
    },
    "eps": {
        "base": {},
        "control": on(w_p=0, v_hat_p=0),
        **{f"{t}@{e:g}": on(**{t: e}) for t in BOTH for e in (0.25e-4, 0.5e-4, 1e-4, 2e-4, 4e-4)},
    },
}


def changes(config):
    return flatten(config.model_dump(exclude_defaults=True))


def test_the_paper_preset_is_section_4_2():
    config = load_recipe("paper").resolve()
    assert flatten(config.model_dump()).items() >= SECTION_4_2.items()
    assert changes(config) == on(**BOTH)


def test_the_quick_preset_keeps_the_papers_network_and_targets():
    changed = changes(load_recipe("quick").resolve())
    assert {key for key in changed if not key.startswith("train.")} == {
        "model.embedding_deviation",
        "model.longest_answer",
        *on(**BOTH),
    }


@pytest.mark.parametrize("name", ROWS)
def test_every_grid_row_differs_from_section_4_2_as_the_paper_says(name):
    (grid,), recipe = load_grids(name), load_recipe("paper")
    assert {row.name: changes(recipe.resolve(row.settings)) for row in grid.rows} == ROWS[name]


@pytest.mark.parametrize("preset", ["paper", "quick", "plus", "sample"])
def test_grids_share_their_common_runs(preset):
    study = plan_study(load_recipe(preset), load_grids("all"), 3).on("data", "data")
    assert len(study.run_ids) == 25 * 3


def test_the_plus_grid_holds_the_preset_and_takes_back_each_of_its_options():
    (grid,), recipe = load_grids("plus"), load_recipe("plus")
    rows = {row.name: recipe.resolve(row.settings) for row in grid.rows}
    assert rows["adversarial"] == recipe.resolve()
    added = changes(recipe.resolve()).keys() - changes(load_recipe("quick").resolve()).keys()
    sizes = {f"model.{key}" for key in ("embedding", "hidden", "encoder_layers", "fusion_layers")}
    varied = {key for row in grid.rows for key in row.settings}
    assert {key for key in added if key.startswith("model.")} - sizes <= varied


def test_two_grids_with_one_name_are_refused(tmp_path):
    (tmp_path / "main.yaml").write_text("title: Mine\nbase: a\nrows: [{name: a}]")
    with pytest.raises(InputError, match="called 'main'"):
        load_grids(["all", tmp_path / "main.yaml"])


def test_flags_choose_the_sweep():
    names = [row.name for row in load_grids("eps", "u_p,h_hat_p", ["1e-3", 0.01])[0].rows]
    assert names == ["base", "control", "u_p@0.001", "u_p@0.01", "h_hat_p@0.001", "h_hat_p@0.01"]


def test_settings_apply_in_order():
    recipe = load_recipe("quick", ["train.batch_size=7", "model.hidden=9"])
    config = recipe.resolve({"model.kind": "lstm_crf", "model.hidden": 11})
    assert config.model.embedding_deviation == 0.3  # the preset
    assert config.train.optimizer == "rmsprop"  # the baseline
    assert config.train.batch_size == 7  # --set
    assert config.model.hidden == 11  # the row


@pytest.mark.parametrize(
    ("assignment", "epsilon"),
    [
        ("adversarial=off", {}),
        ("adversarial.epsilon={}", {}),
        ("model.kind=bidaf", {}),
        ("adversarial.epsilon.w_p=null", {"v_hat_p": 0.5e-4}),
        ("adversarial.epsilon.w_p=0", {"w_p": 0, "v_hat_p": 0.5e-4}),
        ("adversarial.epsilon.u_p=1e-3", {**BOTH, "u_p": 1e-3}),
    ],
)
def test_targets_are_switched_on_and_off(assignment, epsilon):
    assert load_recipe("paper", [assignment]).resolve().adversarial.epsilon == epsilon


@pytest.mark.parametrize(
    ("assignments", "message"),
    [
        ("train.epoch=3", "Did you mean 'train.epochs'"),
        ("hidden=3", "Did you mean 'model.hidden'"),
        ("adversarial.epsilon.wp=1", "Did you mean 'adversarial.epsilon.w_p'"),
        ("train.optimizer=adamx", "Did you mean 'adamax'"),
        ("model.features=[mach]", "Did you mean 'match'"),
        ("model.dropout=1", "model.dropout cannot be 1"),
        ("train.learning_rate=.nan", "train.learning_rate cannot be nan"),
        ("model.longest_answer=0", "model.longest_answer cannot be 0"),
        ("adversarial.epsilon.w_p=-1", "w_p cannot be -1"),
        ("adversarial.epsilon.w_p=1e-9", "rounded away"),
        ("model.u_hat_p=false adversarial.epsilon.u_hat_p=1e-4", "this model has no u_hat_p"),
        ("model.kind=bidaf model.no_answer=true", "not an option of bidaf"),
        ("model.kind=lstm_crf model.unit=character", "not an option of lstm_crf"),
        ("model.kind=bidav", "Did you mean 'bidaf'"),
        ("model.whole_spans=true", "needs model.decoding"),
        ("train.epochs", "KEY=VALUE"),
        ("train.epochs=[", "not valid YAML"),
    ],
)
def test_bad_settings_are_refused_with_the_way_out(assignments, message):
    with pytest.raises(InputError, match=message):
        load_recipe("paper", assignments.split()).resolve()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
def test_a_users_preset_reads_the_same_however_it_is_saved(encoding, tmp_path):
    path = tmp_path / "我的 preset.yaml"
    path.write_bytes(
        "# 这是我们的一个小模型，用来测试\r\nextends: quick\r\nmodel:\r\n  hidden: 8\r\n".encode(
            encoding
        )
    )
    assert load_recipe(str(path)).resolve() == load_recipe("quick", ["model.hidden=8"]).resolve()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("base: a\nrows: [{name: a}, {name: a}]", "two rows are named 'a'"),
        ("base: bsae\nrows: [{name: base}]", "Did you mean 'base'"),
        ("base: a\nrows: [{name: a, sett: {}}]", "rows.0.sett.*Did you mean 'set'"),
        ("base: a\nrows: [{name: a, set: {model.hiden: 1}}]", "row 'a'.*'model.hidden'"),
        ("rows: [", "not valid YAML"),
    ],
)
def test_a_bad_grid_is_refused_with_its_place(text, message, tmp_path):
    (tmp_path / "grid.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        plan_study(load_recipe("paper"), load_grids(tmp_path / "grid.yaml"), 1)


def test_run_ids_never_change():
    """Stored runs are found by these ids, so a change of any default would orphan them."""
    assert run_id(load_recipe("paper").resolve(), 0, "data") == "8309d727ab53"
    assert run_id(Config(), 0, "data") == run_id(Config(train={"epochs": 40}), 0, "data")


RELEASED_DEFAULTS = """
model: {kind: a3net, embedding: 64, embedding_deviation: 1.0, hidden: 100, encoder_layers: 4,
  fusion_layers: 2, dropout: 0.2, u_hat_p: true, v_hat_p1: true, v_hat_p2: true, h_hat_p: true,
  longest_answer: 11, decoding: sum, occurrences: all, window: 1000, other_passages: auto,
  frozen_words: auto, unit: word, features: [], character_dropout: 0.0, pointer_reads_h: false,
  question_gate: false, whole_spans: false, no_answer: false}
train: {epochs: 40, patience: 5, batch_size: 64, optimizer: adadelta, learning_rate: 0.1,
  schedule: constant, clip: 20.0, average: 0.0, negatives: 0.0, hit_negatives: 0.0, held_out: 0}
adversarial: {epsilon: {}, kind: gradient, masks: fresh, norm: example}
"""


@pytest.mark.parametrize("kind", ["a3net", "bidaf", "lstm_softmax", "lstm_crf"])
def test_released_defaults_never_change(kind):
    """An id leaves the defaults out, so a changed one would give an old run a new meaning."""
    stored = yaml.safe_load(RELEASED_DEFAULTS)
    stored["model"]["kind"] = kind
    assert changes(Config(**stored)) == ({} if kind == "a3net" else {"model.kind": kind})


def test_a_preset_changes_the_settings_of_one_baseline_only(tmp_path):
    preset = tmp_path / "mine.yaml"
    preset.write_text("extends: quick\nbaselines:\n  lstm_crf:\n    train: {epochs: 10}\n")

    def epochs(*assignments):
        return load_recipe(str(preset), assignments).resolve().train.epochs

    assert epochs("model.kind=lstm_crf") == 10
    assert epochs("model.kind=lstm_softmax") == 40
    assert epochs() == 8
    assert epochs("model.kind=lstm_crf", "train.epochs=3") == 3

    preset.write_text("baselines:\n  lstm_cfr:\n    train: {epochs: 10}\n")
    with pytest.raises(InputError, match=r"mine\.yaml: 'lstm_cfr' is not a baseline.*lstm_crf"):
        epochs()
