"""The settings of the training method, and the list of methods. Nothing here imports torch."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, field_validator

from a3net.config import Section
from a3net.errors import suggest

# Each kind's class, or "module:name" to import it at first use.
METHODS: dict[str, type | str] = {
    "gradient": "a3net.objectives.gradient:Gradient",
    "noise": "a3net.objectives.noise:Noise",
    "fgm": "a3net.objectives.fgm:FGM",
    "pgd": "a3net.objectives.pgd:PGD",
    "freelb": "a3net.objectives.freelb:FreeLB",
    "vat": "a3net.objectives.vat:VAT",
    "rdrop": "a3net.objectives.rdrop:RDrop",
    "awp": "a3net.objectives.awp:AWP",
}


class AdversarialConfig(Section):
    epsilon: dict[str, Annotated[float, Field(ge=0)]] = Field(default_factory=dict)
    kind: str = "gradient"
    masks: Literal["fresh", "shared"] = "fresh"
    norm: Literal["example", "word"] = "example"
    # None stands for the method's own default.
    steps: PositiveInt | None = None  # inner steps
    step_size: PositiveFloat | None = None  # an inner step's length, as a share of r's
    weight: NonNegativeFloat | None = None  # of the extra term
    relative: bool | None = None  # whether r's length is ε ‖X‖, instead of ε

    @field_validator("kind")
    @classmethod
    def _refuse_unknown_kinds(cls, kind: str) -> str:
        if kind not in METHODS:
            raise ValueError(
                f"adversarial.kind cannot be {kind!r}. {suggest(kind, METHODS)} "
                "A plugin's method needs --plugin FILE.py."
            )
        return kind

    @property
    def lacks_targets(self) -> bool:
        """Whether a method was chosen that would change nothing without an ε."""
        is_built_in = isinstance(METHODS.get(self.kind), str)
        return is_built_in and not self.epsilon and self.kind not in ("gradient", "noise", "rdrop")
