"""The figures that the A3Net paper prints, and the settings that they belong to."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from pipeline.data.dataset import Dataset
from pipeline.experiment.config import Config
from pipeline.experiment.settings import Settings, flatten

TABLE_NUMBERS = {"main": 4, "ablation": 5, "targets": 6}

# Table 3: questions, their words, annotated passages, their words.
DATA = {
    "train": (36_145, 374_500, 140_897, 10_757_652),
    "validation": (3_018, 36_666, 5_412, 233_911),
    "test": (3_024, 36_815, 5_445, 234_258),
}
_TEST_PAIRS = 3_024
_WEBQA_ID = re.compile(r"Q_(\w+_)?(TRN|VAL|TST)_\d+")

# These make a model another one. Sizes, optimisers and what the paper leaves open do not.
_DEFINING = (
    *("model.kind", "model.u_hat_p", "model.v_hat_p1", "model.v_hat_p2", "model.h_hat_p"),
    *("model.unit", "model.features", "model.character_dropout", "model.pointer_reads_h"),
    *("model.question_gate", "model.no_answer", "adversarial.kind", "adversarial.epsilon."),
)


@dataclass(frozen=True)
class _Row:
    strict: tuple[float, ...]  # precision, recall and F1, or the one score that all three equal
    fuzzy: tuple[float, ...]
    settings: Settings = field(default_factory=dict)


def _without(strict: float, fuzzy: float, *variables: str) -> _Row:
    return _Row((strict,), (fuzzy,), {f"model.{name}": False for name in variables})


def _perturbing(strict: float, fuzzy: float, **epsilons: float) -> _Row:
    return _Row((strict,), (fuzzy,), flatten(epsilons, "adversarial.epsilon."))


_BASE = _Row((71.03,), (75.46,))
_FINAL = _perturbing(72.51, 77.01, w_p=2e-4, v_hat_p=0.5e-4)
_ROWS = {
    "main": {
        "lstm_softmax": _Row(
            (59.38, 68.77, 63.73), (63.58, 73.63, 68.24), {"model.kind": "lstm_softmax"}
        ),
        "lstm_crf": _Row((63.72, 76.09, 69.36), (67.53, 80.63, 73.50), {"model.kind": "lstm_crf"}),
        "bidaf": _Row((70.04,), (74.43,), {"model.kind": "bidaf"}),
        "base": _BASE,
        "noise": _Row((71.28,), (75.89,), _FINAL.settings | {"adversarial.kind": "noise"}),
        "adversarial": _FINAL,
    },
    "ablation": {
        "no_u_hat_p": _without(70.57, 74.93, "u_hat_p"),
        "no_v_hat_p1": _without(70.77, 75.18, "v_hat_p1"),
        "no_v_hat_p1_p2": _without(70.63, 74.56, "v_hat_p1", "v_hat_p2"),
        "no_h_hat_p": _without(70.70, 75.23, "h_hat_p"),
        "base": _BASE,
    },
    "targets": {
        "base": _BASE,
        "w_p": _perturbing(71.95, 76.62, w_p=2e-4),
        "u_p": _perturbing(72.06, 76.39, u_p=2e-4),
        "u_hat_p": _perturbing(71.32, 75.92, u_hat_p=2e-4),
        "v_hat_p1": _perturbing(71.85, 76.28, v_hat_p1=0.5e-4),
        "h_hat_p": _perturbing(71.56, 76.42, h_hat_p=0.5e-4),
        "v_hat_p": _perturbing(72.28, 76.81, v_hat_p=0.5e-4),
        "adversarial": _FINAL,
    },
}


def changed_settings(config: Config) -> Settings:
    """Those that differ from the defaults, which are the paper's base model."""
    defaults = flatten(Config().model_dump(mode="json"))
    return {
        k: v for k, v in flatten(config.model_dump(mode="json")).items() if defaults.get(k) != v
    }


def scores(grid: str, row: str, config: Config) -> dict[tuple[str, str], float]:
    """The paper's test scores by kind and rate, or none if this is not one of its models."""
    printed = _ROWS.get(grid, {}).get(row)
    changed = changed_settings(config)
    defining = {key: value for key, value in changed.items() if key.startswith(_DEFINING)}
    if printed is None or defining != printed.settings:
        return {}
    return {
        (kind, rate): values[place % len(values)]
        for kind, values in (("strict", printed.strict), ("fuzzy", printed.fuzzy))
        for place, rate in enumerate(("precision", "recall", "f1"))
    }


def epsilon(target: str) -> float | None:
    """The paper's, as a share of the target's norm."""
    row = _ROWS["targets"].get(target)
    return row.settings.get(f"adversarial.epsilon.{target}") if row else None


def is_webqa(dataset: Dataset, question_ids: Sequence[str]) -> bool:
    """Whether it is WebQA or a part of it, by its size or by the ids of the questions scored."""
    return has_the_size_of_webqa(dataset) or all(map(_WEBQA_ID.fullmatch, question_ids))


def has_the_size_of_webqa(dataset: Dataset) -> bool:
    counts = {name: split["counts"] for name, split in dataset.manifest["splits"].items()}
    return (
        not dataset.synthetic
        and abs(counts["train"]["questions"] / DATA["train"][0] - 1) < 0.01
        and counts.get("test", {}).get("passages") == _TEST_PAIRS
    )
