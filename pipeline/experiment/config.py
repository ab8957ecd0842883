"""Every setting of a run. Defaults never change: runs are named by what differs from them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from a3net.config import KINDS, A3NetConfig, AnyModelConfig, Rate, Section, UnloadedModelConfig
from a3net.objectives.config import METHODS, AdversarialConfig
from a3net.plugins import Plugin, install_plugins, loaded_plugins
from a3net.scoring.metrics import METRICS, Metric, MetricName, default_metric

if TYPE_CHECKING:
    from pipeline.data.dataset import Dataset

FLOAT32_RESOLUTION = 2**-23


class TrainConfig(Section):
    epochs: PositiveInt = 40
    """The most to train."""
    patience: PositiveInt = 5
    """Epochs without a better validation score before stopping."""
    keep: Literal["best", "last"] = "best"
    """The epoch whose weights are kept. `last` never stops early."""
    metric: MetricName | None = None
    """Chooses epochs and rows. Default: `fuzzy` on Chinese data, else `squad`."""
    fraction: Annotated[float, Field(gt=0, le=1)] = 1.0
    """Share of the training questions used. Smaller shares are subsets of larger ones."""
    batch_size: PositiveInt = 64
    """Over all workers."""
    accumulation: PositiveInt = 1
    """Parts that a worker cuts its batch into, to save memory."""
    precision: Literal["float32", "bfloat16"] = "float32"
    """Of a `transformer`'s forward passes."""
    optimizer: Literal["adadelta", "adamax", "adam", "adamw", "rmsprop"] = "adadelta"
    """The optimiser."""
    weight_decay: NonNegativeFloat = 0.01
    """For `adamw`. Biases and normalisation gains do not decay."""
    learning_rate: PositiveFloat = 0.1
    """The highest of the schedule."""
    gentle_below: NonNegativeInt = 0
    """With fewer examples than this, the learning rate falls in proportion."""
    schedule: Literal["constant", "linear"] = "constant"
    """`linear` warms up over 5% of the steps, then falls to 0."""
    clip: PositiveFloat = 20.0
    """The gradient's largest norm."""
    average: Rate = 0.0
    """Decay of a moving average of the weights, which is then scored and kept."""
    negatives: Rate = 0.0
    """Share of an epoch without an answer, for taggers and `model.no_answer`."""
    hit_negatives: Rate = 0.0
    """Likewise, for negatives that contain the answer's text."""
    unrelated: Rate = 0.0
    """Likewise, for questions with another question's passage."""
    near_misses: Rate = 0.0
    """Likewise, for the sentences beside an answer, or a passage that BM25 finds."""
    surround: Rate = 0.0
    """Share of examples that are set among retrieved sentences."""
    crop: NonNegativeInt = 0
    """Characters kept of a longer passage, around its answer. 0 keeps all."""
    distractors: Rate = 0.0
    """Share of examples that get a misleading sentence."""
    replay_data: str = ""
    """Another data set's id, mixed in against forgetting."""
    replay: PositiveFloat = 1.0
    """Its examples for each of the run's own."""
    held_out: NonNegativeInt = 0
    """Training questions kept back to tune abstention."""
    least_kept: Rate = 0.0
    """Share of their right answers that abstaining must keep."""

    def metric_on(self, dataset: "Dataset") -> Metric:
        # Data that jieba cut includes all that version 0.1 stored, in whatever language.
        if self.metric or dataset.segmentation == "jieba":
            return METRICS[self.metric or "fuzzy"]
        passages = dataset.split("validation").table["passage"]
        sample = passages.take(list(range(0, len(passages), 1 + len(passages) // 200)))
        return METRICS[default_metric(" ".join(sample.to_pylist()))]


class Config(Section):
    model: AnyModelConfig = A3NetConfig()
    train: TrainConfig = TrainConfig()
    adversarial: AdversarialConfig = AdversarialConfig()

    @model_validator(mode="after")
    def _refuse_the_impossible(self) -> Self:
        for target, epsilon in self.adversarial.epsilon.items():
            key = f"adversarial.epsilon.{target}"
            if target not in self.model.targets and not isinstance(self.model, UnloadedModelConfig):
                raise ValueError(f"{key}: this model has no {target}. Use --set {key}=off.")
            if 0 < epsilon < FLOAT32_RESOLUTION:
                raise ValueError(
                    f"{key}: {epsilon:g} would be rounded away. Use 0, or over 1.2e-7."
                )
        if self.adversarial.lacks_targets:
            raise ValueError(
                f"adversarial.kind={self.adversarial.kind} needs a target, such as "
                "adversarial.epsilon.w_p=0.01. To train without it, use adversarial=off."
            )
        if self.train.precision != "float32" and not self.model.MIXED_PRECISION:
            raise ValueError(f"train.precision: {self.model.kind} trains in float32 only.")
        shares = "negatives", "hit_negatives", "unrelated", "near_misses"
        if sum(getattr(self.train, share) for share in shares) >= 1:
            raise ValueError(f"train.{', train.'.join(shares)} must sum to under 1.")
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """Plugins travel with the settings, so that a worker knows their kinds."""
        return _unpickle, (loaded_plugins(), self.model_dump())


def _unpickle(plugins: tuple[Plugin, ...], settings: dict[str, Any]) -> Config:
    install_plugins(plugins)
    return stored_config(settings)


def stored_config(settings: Any) -> Config:
    """Settings that were checked before they were stored. Those of a plugin that is not loaded
    are taken as they stand."""
    if isinstance(settings, Mapping):
        settings = dict(settings)
        model, method = settings.get("model"), settings.get("adversarial")
        if isinstance(model, Mapping) and model.get("kind", "a3net") not in KINDS:
            settings["model"] = UnloadedModelConfig(**model)
        if isinstance(method, Mapping) and method.get("kind", "gradient") not in METHODS:
            settings["adversarial"] = AdversarialConfig.model_construct(**method)
    return Config.model_validate(settings)
