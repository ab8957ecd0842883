"""The settings of a model. Defaults are the paper's, and never change: runs are named by them."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt

Rate = Annotated[float, Field(ge=0, lt=1)]
Feature = Literal["match", "context", "boundary", "tag", "repeat", "rarity"]

# A3Net's variables that adversarial training can perturb, from the input upwards.
TARGETS = ("w_p", "u_p", "u_hat_p", "v_hat_p1", "v_hat_p", "h_hat_p")
# The files of a model folder.
WEIGHTS, DESCRIPTION = "model.safetensors", "model.json"


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ModelConfig(Section):
    kind: Literal["a3net", "bidaf", "lstm_softmax", "lstm_crf"] = "a3net"
    embedding: PositiveInt = 64
    embedding_deviation: float = Field(default=1.0, gt=0)
    hidden: PositiveInt = 100
    encoder_layers: PositiveInt = 4
    fusion_layers: PositiveInt = 2
    dropout: Rate = 0.2

    # Table 5: each switch keeps one attention.
    u_hat_p: bool = True
    v_hat_p1: bool = True
    v_hat_p2: bool = True
    h_hat_p: bool = True

    # Answers.
    longest_answer: PositiveInt | Literal["auto"] = 11  # tokens; auto fits the training data
    decoding: Literal["sum", "product", "pooled"] = "sum"
    occurrences: Literal["all", "first"] = "all"
    window: int = Field(default=1000, ge=64, le=4000)  # characters

    # The taggers.
    other_passages: bool | Literal["auto"] = "auto"  # the e-e feature; auto if every split has it
    frozen_words: bool | Literal["auto"] = "auto"  # auto if the data set came with word vectors

    # Beyond the paper.
    unit: Literal["word", "character"] = "word"
    features: tuple[Feature, ...] = ()
    character_dropout: Rate = 0.0
    pointer_reads_h: bool = False
    question_gate: bool = False
    whole_spans: bool = False
    no_answer: bool = False

    @property
    def is_tagger(self) -> bool:
        return self.kind in ("lstm_softmax", "lstm_crf")

    @property
    def targets(self) -> tuple[str, ...]:
        """The variables of this model that can be perturbed."""
        if self.kind != "a3net":
            return ()
        return tuple(target for target in TARGETS if getattr(self, target, True))
