"""Every setting of a run. Defaults never change: runs are named by what differs from them."""

from typing import Literal, Self

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from a3net.config import A3NetConfig, AnyModelConfig, Rate, Section
from a3net.objectives.config import AdversarialConfig

FLOAT32_RESOLUTION = 2**-23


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
    unrelated: Rate = 0.0  # a question with another question's passage
    crop: NonNegativeInt = 0  # characters kept of a longer passage; 0 keeps all
    distractors: Rate = 0.0  # the share of examples that get a misleading sentence
    # Against forgetting: the id of another data set, and its examples for each of the run's own.
    replay_data: str = ""
    replay: PositiveFloat = 1.0
    # Training questions that are kept back to tune abstention on.
    held_out: NonNegativeInt = 0


class Config(Section):
    model: AnyModelConfig = A3NetConfig()
    train: TrainConfig = TrainConfig()
    adversarial: AdversarialConfig = AdversarialConfig()

    @model_validator(mode="after")
    def _refuse_the_impossible(self) -> Self:
        for target, epsilon in self.adversarial.epsilon.items():
            key = f"adversarial.epsilon.{target}"
            if target not in self.model.targets:
                raise ValueError(f"{key}: this model has no {target}. Use --set {key}=off.")
            if 0 < epsilon < FLOAT32_RESOLUTION:
                raise ValueError(
                    f"{key}: {epsilon:g} would be rounded away. Use 0, or over 1.2e-7."
                )
        if self.train.negatives + self.train.hit_negatives + self.train.unrelated >= 1:
            raise ValueError(
                "train.negatives, train.hit_negatives and train.unrelated must sum to under 1."
            )
        return self
