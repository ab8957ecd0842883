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
    """ε for each target. 0 is the control, a second pass with no perturbation. `off` is none."""
    kind: str = "gradient"
    """The training method: a built-in one, or a plugin's."""
    masks: Literal["fresh", "shared"] = "fresh"
    """The second pass's dropout masks. With `shared`, layers that no target affects run once."""
    norm: Literal["example", "word"] = "example"
    """Whether a norm covers an example's real positions, or one word."""
    # None stands for the method's own default.
    steps: PositiveInt | None = None
    """Inner steps: by default 3 for `pgd` and `freelb`, and 1 for `vat`."""
    step_size: PositiveFloat | None = None
    """An inner step's length, as a share of the radius. By default 2.5 / `steps`."""
    weight: NonNegativeFloat | None = None
    """The factor of the term that is added to the clean loss: by default 1, and 4 for `rdrop`."""
    relative: bool | None = None
    """Whether the radius is ε ‖X‖ instead of ε. By default only for `gradient` and `noise`."""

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
