"""The settings of each kind of model, and the list of kinds. Nothing here imports torch.

Defaults are the paper's, and never change: runs are named by them.
"""

import os
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveInt,
    SerializeAsAny,
    TypeAdapter,
    model_validator,
)

from a3net.errors import InputError, suggest

Rate = Annotated[float, Field(ge=0, lt=1)]
Feature = Literal[
    "match", "context", "boundary", "tag", "repeat", "rarity", "alignment", "question_type"
]

# The files of a model folder.
WEIGHTS, DESCRIPTION = "model.safetensors", "model.json"


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ModelConfig(Section):
    """What every kind of model has, and all that other code may ask about it."""

    TARGETS: ClassVar[tuple[str, ...]] = ()  # submodules to perturb, from the input upwards
    REFITTED: ClassVar[dict[str, str]] = {}  # settings that fine-tuning fits to its own data
    MIXED_PRECISION: ClassVar[bool] = True  # whether the model can run under autocast
    REQUIRES: ClassVar[tuple[str, ...]] = ()  # further packages that a served model needs
    # Settings that name a pretrained model, on the hub or in a folder, which only training reads.
    ENCODERS: ClassVar[tuple[str, ...]] = ()

    kind: str
    """A built-in kind of model, or a plugin's."""
    window: int = Field(default=1000, ge=64, le=4000)
    """Characters read at once. Longer passages are read in overlapping windows."""

    @model_validator(mode="before")
    @classmethod
    def _resolve_folders(cls, settings: Any) -> Any:
        """Workers have another working directory."""
        for key in cls.ENCODERS if isinstance(settings, dict) else ():
            name = settings.get(key)
            if isinstance(name, str) and os.path.isdir(folder := os.path.expanduser(name)):
                settings = settings | {key: os.path.realpath(folder)}
        return settings

    @property
    def targets(self) -> tuple[str, ...]:
        """Those of `TARGETS` that these settings leave in the model."""
        return self.TARGETS

    @property
    def can_abstain(self) -> bool:
        """Whether `Decoded.presence` is the logit of a probability."""
        return False

    @property
    def gives_several_answers(self) -> bool:
        """Whether every decoded span is an answer, instead of the best one alone."""
        return False

    @property
    def pools_equal_answers(self) -> bool:
        """Whether the scores of spans with the same text add up."""
        return False

    @property
    def trims_brackets(self) -> bool:
        """Whether an answer loses the brackets and quotation marks around it."""
        return False

    @property
    def learns_from_negatives(self) -> bool:
        return self.can_abstain or self.gives_several_answers


class StudyModelConfig(ModelConfig):
    """The paper's models. Each takes all of these, used or not, as one preset serves a whole grid
    and run ids include them."""

    REFITTED = {"longest_answer": "auto"}
    MIXED_PRECISION = False

    embedding: PositiveInt = 64
    """Size of the embeddings."""
    embedding_deviation: float = Field(default=1.0, gt=0)
    """Of the initial embeddings."""
    hidden: PositiveInt = 100
    """Units in each direction."""
    encoder_layers: PositiveInt = 4
    """Recurrent layers in the encoder."""
    fusion_layers: PositiveInt = 2
    """Recurrent layers after attention."""
    dropout: Rate = 0.2
    """Rate in training."""
    longest_answer: PositiveInt | Literal["auto"] = 11
    """In tokens. `auto` covers 99.5% of the training answers."""
    decoding: Literal["sum", "product", "pooled"] = "sum"
    """How start and end combine. `pooled` adds up the products of equal texts."""
    occurrences: Literal["all", "first"] = "all"
    """Of the answer in its passage, that training rewards."""
    other_passages: bool | Literal["auto"] = "auto"
    """The taggers' feature from other passages. `auto`: if every split has it."""
    frozen_words: bool | Literal["auto"] = "auto"
    """Whether taggers use the data's word vectors. `auto`: if it has any."""


class TaggerConfig(StudyModelConfig):
    TARGETS = "w_p", "h_p"

    @property
    def gives_several_answers(self) -> bool:
        return True


class PointerConfig(StudyModelConfig):
    unit: Literal["word", "character"] = "word"
    """What a token is."""

    @property
    def pools_equal_answers(self) -> bool:
        return self.decoding == "pooled"


class BiDAFConfig(PointerConfig):
    TARGETS = "w_p", "u_p", "v_hat_p"


class A3NetConfig(PointerConfig):
    TARGETS = "w_p", "u_p", "u_hat_p", "v_hat_p1", "v_hat_p", "h_hat_p"
    ENCODERS = "character_vectors", "word_vectors"

    kind: str = "a3net"

    u_hat_p: bool = True
    """Keeps this attention (Table 5)."""
    v_hat_p1: bool = True
    """Likewise."""
    v_hat_p2: bool = True
    """Likewise."""
    h_hat_p: bool = True
    """Likewise."""

    features: tuple[Feature, ...] = ()
    """Further inputs: `match`, `context` and `alignment` with the question, `boundary` in the
    word, part-of-speech `tag`, `repeat`, `rarity` and `question_type`."""
    character_dropout: Rate = 0.0
    """Share of characters that training replaces by the unknown one."""
    pointer_reads_h: bool = False
    """The pointer also reads `h_p`."""
    question_gate: bool = False
    """Fusion also gets `v_p` times a summary of the question."""
    whole_spans: bool = False
    """Scores each span as a whole, with the tokens inside it."""
    no_answer: bool = False
    """Learns from negatives when to abstain."""
    trim: bool = False
    """Drops brackets and quotation marks around an answer."""
    simplify: bool = False
    """Reads traditional characters as simplified ones."""
    character_vectors: str = ""
    """An encoder's name or folder. Its embeddings are frozen and added to the learned ones."""
    word_vectors: str = ""
    """An encoder that gives each word a frozen vector. `auto` is that of `character_vectors`."""

    @model_validator(mode="before")
    @classmethod
    def _share_the_encoder(cls, settings: Any) -> Any:
        if isinstance(settings, dict) and settings.get("word_vectors") == "auto":
            return settings | {"word_vectors": settings.get("character_vectors", "")}
        return settings

    @property
    def targets(self) -> tuple[str, ...]:
        return tuple(target for target in self.TARGETS if getattr(self, target, True))

    @property
    def can_abstain(self) -> bool:
        return self.no_answer

    @property
    def trims_brackets(self) -> bool:
        return self.trim

    @model_validator(mode="after")
    def _refuse_the_impossible(self) -> Self:
        if self.whole_spans and self.decoding == "sum":
            raise ValueError("model.whole_spans needs model.decoding to be product or pooled.")
        if len(set(self.features)) < len(self.features):
            raise ValueError("model.features names a feature twice.")
        return self


class TransformerConfig(ModelConfig):
    TARGETS = "w_p", "h_p"
    REFITTED = {"longest_answer": "auto"}
    REQUIRES = "transformers", "tokenizers"
    ENCODERS = ("pretrained",)

    pretrained: str = Field(default="google-bert/bert-base-chinese", min_length=1)
    """The `transformer`'s encoder: a name on Hugging Face, or a folder."""
    longest_answer: PositiveInt | Literal["auto"] = "auto"  # tokens
    decoding: Literal["sum", "product", "pooled"] = "product"
    no_answer: bool = False

    @property
    def can_abstain(self) -> bool:
        return self.no_answer

    @property
    def pools_equal_answers(self) -> bool:
        return self.decoding == "pooled"


class PublishedConfig(TransformerConfig):
    """A reader that `transformers` saved, with its trained answer head."""

    kind: str = "published"
    window: int = Field(default=4000, ge=64, le=4000)
    longest_answer: PositiveInt | Literal["auto"] = 30
    no_answer: bool = True


class UnloadedModelConfig(ModelConfig):
    """The stored settings of a model whose plugin is not loaded. They can only be shown."""

    model_config = ConfigDict(extra="allow")


class Kind(NamedTuple):
    config: type[ModelConfig]
    model: type | str  # the class, or "module:name" to import it at first use


KINDS = {
    "a3net": Kind(A3NetConfig, "a3net.models.a3net:A3Net"),
    "bidaf": Kind(BiDAFConfig, "a3net.models.bidaf:BiDAF"),
    "lstm_softmax": Kind(TaggerConfig, "a3net.models.tagger:Tagger"),
    "lstm_crf": Kind(TaggerConfig, "a3net.models.tagger:CRFTagger"),
    "transformer": Kind(TransformerConfig, "a3net.models.transformer:Transformer"),
    "published": Kind(PublishedConfig, "a3net.models.published:Published"),
}


def config_class(kind: object) -> type[ModelConfig]:
    if not isinstance(kind, str) or kind not in KINDS:
        raise InputError(
            f"model.kind cannot be {kind!r}. {suggest(str(kind), KINDS)} A plugin's model needs "
            "--plugin FILE.py, or in Python a3net.plugins.load_plugin(FILE)."
        )
    return KINDS[kind].config


def parse_model_config(settings: Any) -> ModelConfig:
    """The settings, in the class of their `kind`. Another kind's may stand at their defaults."""
    if not isinstance(settings, Mapping):
        return ModelConfig.model_validate(settings)
    kind, own = settings.get("kind", "a3net"), dict(settings)
    chosen = config_class(kind)
    for name in settings.keys() - chosen.model_fields.keys():
        if other := next((k.config for k in KINDS.values() if name in k.config.model_fields), None):
            field = other.model_fields[name]
            if (
                TypeAdapter(field.rebuild_annotation()).validate_python(own.pop(name))
                != field.default
            ):
                raise InputError(f"model.{name} is not an option of {kind}.")
    return chosen.model_validate(own)


def without_paths(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A model's settings as they may leave this machine: no encoder's folder is named."""
    kind = KINDS.get(settings.get("kind", "a3net"))
    encoders = kind.config.ENCODERS if kind else ()
    return {
        key: "(a local folder)" if key in encoders and value.startswith(("/", "~", ".")) else value
        for key, value in settings.items()
    }


# The union of the kinds, as a field of other settings.
AnyModelConfig = Annotated[SerializeAsAny[ModelConfig], BeforeValidator(parse_model_config)]
