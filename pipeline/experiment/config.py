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
    patience: PositiveInt = 5  # epochs without a better validation score
    # Chooses the best epoch and ranks runs. Left out: fuzzy on Chinese data, and otherwise squad.
    metric: MetricName | None = None
    fraction: Annotated[float, Field(gt=0, le=1)] = 1.0  # of the training questions
    batch_size: PositiveInt = 64  # over all workers
    accumulation: PositiveInt = 1  # parts that a worker cuts its share of a batch into
    precision: Literal["float32", "bfloat16"] = "float32"
    optimizer: Literal["adadelta", "adamax", "adam", "adamw", "rmsprop"] = "adadelta"
    weight_decay: NonNegativeFloat = 0.01  # adamw's alone
    learning_rate: PositiveFloat = 0.1
    # With fewer examples in an epoch than this, the learning rate falls in proportion.
    gentle_below: NonNegativeInt = 0
    schedule: Literal["constant", "linear"] = "constant"
    clip: PositiveFloat = 20.0
    average: Rate = 0.0  # decay of the moving average of the weights; 0 is none
    # Shares of an epoch's examples, for the models that can learn from negatives.
    negatives: Rate = 0.0
    hit_negatives: Rate = 0.0
    unrelated: Rate = 0.0  # a question with another question's passage
    # A question with the sentences beside its answer, or with a passage that BM25 finds for it.
    near_misses: Rate = 0.0
    surround: Rate = 0.0  # the share of examples that are set among retrieved sentences
    crop: NonNegativeInt = 0  # characters kept of a longer passage; 0 keeps all
    distractors: Rate = 0.0  # the share of examples that get a misleading sentence
    # Against forgetting: the id of another data set, and its examples for each of the run's own.
    replay_data: str = ""
    replay: PositiveFloat = 1.0
    # Training questions that are kept back to tune abstention on.
    held_out: NonNegativeInt = 0
    least_kept: Rate = 0.0  # the share of their right answers that abstaining must keep

    def metric_on(self, dataset: "Dataset") -> Metric:
        # Data that jieba cut includes all that earlier releases stored, in whatever language.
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
