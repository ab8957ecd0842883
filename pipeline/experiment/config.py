"""Every setting of a run. Defaults never change: runs are named by what differs from them."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from a3net.config import TARGETS, ModelConfig, Rate, Section
from a3net.errors import suggest

FLOAT32_RESOLUTION = 2**-23

_OPTIONS_OF_A3NET = (
    *("u_hat_p", "v_hat_p1", "v_hat_p2", "h_hat_p"),
    *(
        "features",
        "character_dropout",
        "pointer_reads_h",
        "question_gate",
        "whole_spans",
        "no_answer",
    ),
)


class TrainConfig(Section):
    epochs: PositiveInt = 40
    patience: PositiveInt = 5  # epochs without a better validation Fuzzy score
    batch_size: PositiveInt = 64  # over all workers
    optimizer: Literal["adadelta", "adamax", "adam", "rmsprop"] = "adadelta"
    learning_rate: PositiveFloat = 0.1
    schedule: Literal["constant", "linear"] = "constant"
    clip: PositiveFloat = 20.0
    average: Rate = 0.0  # decay of the moving average of the weights; 0 is none
    # Shares of an epoch's examples, for the models that can learn from negatives.
    negatives: Rate = 0.0
    hit_negatives: Rate = 0.0
    # Training questions with several passages that are kept back to tune abstention on.
    held_out: NonNegativeInt = 0


class AdversarialConfig(Section):
    epsilon: dict[str, Annotated[float, Field(ge=0)]] = Field(default_factory=dict)
    kind: Literal["gradient", "noise"] = "gradient"
    masks: Literal["fresh", "shared"] = "fresh"
    norm: Literal["example", "word"] = "example"


class Config(Section):
    model: ModelConfig = ModelConfig()
    train: TrainConfig = TrainConfig()
    adversarial: AdversarialConfig = AdversarialConfig()

    @model_validator(mode="after")
    def _refuse_the_impossible(self) -> Self:
        model = self.model
        for target, epsilon in self.adversarial.epsilon.items():
            key = f"adversarial.epsilon.{target}"
            if target not in TARGETS:
                raise ValueError(f"{key}: there is no such target. {suggest(target, TARGETS)}")
            if target not in model.targets:
                raise ValueError(f"{key}: this model has no {target}. Use --set {key}=off.")
            if 0 < epsilon < FLOAT32_RESOLUTION:
                raise ValueError(
                    f"{key}: {epsilon:g} would be rounded away. Use 0, or over 1.2e-7."
                )
        if model.kind != "a3net":
            for name in _OPTIONS_OF_A3NET + (("unit",) if model.is_tagger else ()):
                if getattr(model, name) != ModelConfig.model_fields[name].default:
                    raise ValueError(f"model.{name} is not an option of {model.kind}.")
        if model.whole_spans and model.decoding == "sum":
            raise ValueError("model.whole_spans needs model.decoding to be product or pooled.")
        if len(set(model.features)) < len(model.features):
            raise ValueError("model.features names a feature twice.")
        if self.train.negatives + self.train.hit_negatives >= 1:
            raise ValueError("train.negatives and train.hit_negatives must add up to less than 1.")
        return self
