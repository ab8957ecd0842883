from pathlib import Path

import pytest

from a3net.errors import InputError
from pipeline.experiment.presets import load_grids, load_recipe

CASES = Path(__file__).parents[2] / "cases"


@pytest.fixture
def resolve(tmp_path):
    def resolve(text, *assignments):
        (tmp_path / "mine.yaml").write_text(text, "utf-8")
        return load_recipe(str(tmp_path / "mine.yaml"), assignments).resolve()

    return resolve


def test_a_repeated_key_is_refused_with_both_lines():
    with pytest.raises(InputError, match="'train' is repeated, on line 2 and line 6"):
        load_recipe(str(CASES / "key-twice.yaml"))


def test_a_leading_zero_is_decimal(resolve):
    assert load_recipe(str(CASES / "leading-zero.yaml")).resolve().train.epochs == 10
    assert resolve("extends: quick", "train.epochs=010").train.epochs == 10


def test_off_on_and_a_date_are_text():
    [grid] = load_grids(str(CASES / "rows-on-off.yaml"))
    assert (grid.title, grid.base) == ("2026-03-01", "off")
    assert [row.name for row in grid.rows] == ["off", "on"]


@pytest.mark.parametrize("off", ["off", "Off", "no", "false", "null", "{}"])
def test_off_turns_adversarial_training_off(resolve, off):
    assert resolve("extends: paper").adversarial.epsilon["w_p"] > 0
    assert not resolve(f"extends: paper\nadversarial: {off}").adversarial.epsilon
    assert (
        "w_p" not in resolve("extends: paper", f"adversarial.epsilon.w_p={off}").adversarial.epsilon
    )


def test_presets_in_yaml_1_1_keep_their_meaning(resolve):
    old = (
        "model:\n  <<: &a {hidden: 8, embedding: 9}\n  hidden: 7\n  u_hat_p: no\n  no_answer: off\n"
    )
    old += "  question_gate: On\n  pointer_reads_h: yes\ntrain: {batch_size: 1_0}"
    new = "model: {hidden: 7, embedding: 9, u_hat_p: false, question_gate: true}"
    assert resolve(old) == resolve(new, "train.batch_size=10", "model.pointer_reads_h=true")


BOMB = "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train:\n  epochs: 1\n  epochs: 2", "'train.epochs' is repeated, on line 2 and line 3"),
        (
            "train.epochs: 1\ntrain:\n  epochs: 2",
            "'train.epochs' is repeated, on line 1 and line 3",
        ),
        ("train: &a\n  epochs: *a", "line 1: the anchor &a holds an alias of itself"),
        ("train: &a\n  <<: *a", "recursive alias"),
        (BOMB, "more than the limit of 100,000 values"),
        ("a: " + "[" * 900, "nested too deeply"),
        ("train:\n\tepochs: 1", "line 2: not valid YAML.*not tabs"),
        ("train: !!python/object:os.system {}", "not valid YAML"),
        ("extends:\xa0quick\ntrain: {}", r"line 2: not valid YAML.*near 'extends:\\xa0quick"),
        ("train: !!int x", "not valid YAML"),
        ("[a]: 1", "a key must be a name"),
        ("# nothing", "must hold a mapping"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_yaml_is_refused_with_its_place(resolve, text, message):
    with pytest.raises(InputError, match=rf"mine\.yaml.*{message}"):
        resolve(text)


def test_a_value_on_the_command_line_is_checked_too(resolve):
    for value, message in ("&a [*a]", "recursive alias"), ("{a: 1, a: 2}", "is repeated"):
        with pytest.raises(InputError, match=f"--set train=.*{message}"):
            resolve("extends: quick", f"train={value}")
