"""The settings of the training method, and the list of methods. Nothing here imports torch."""

import pkgutil
from typing import Annotated, Any, Literal, Self

from pydantic import (
    ConfigDict,
    Field,
    JsonValue,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    TypeAdapter,
    ValidationError,
    field_validator,
)

from a3net.config import Section
from a3net.errors import InputError, suggest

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


def method_class(kind: str) -> Any:
    """A built-in one imports torch."""
    entry = METHODS[kind]
    return pkgutil.resolve_name(entry) if isinstance(entry, str) else entry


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
    """Whether the radius is ε ‖X‖ instead of ε. By default for `gradient`, `noise` and `awp`."""
    options: dict[str, JsonValue] = Field(default_factory=dict, exclude_if=lambda given: not given)
    """A plugin's method's own settings, such as `adversarial.options.power`."""

    @field_validator("kind")
    @classmethod
    def _refuse_unknown_kinds(cls, kind: str) -> str:
        if kind not in METHODS:
            raise ValueError(
                f"adversarial.kind cannot be {kind!r}. {suggest(kind, METHODS)} "
                "A plugin's method needs --plugin FILE.py."
            )
        return kind

    def with_all_options(self) -> Self:
        """With the method's defaults filled in, and each given option in its default's type."""
        entry = METHODS[self.kind]
        defaults = {} if isinstance(entry, str) else entry.options  # type: ignore[attr-defined]
        options = {}
        for name, value in (defaults | self.options).items():
            if name not in defaults:
                advice = suggest(name, defaults) if defaults else "It has none."
                raise InputError(f"The method '{self.kind}' has no option '{name}'. {advice}")
            kind: Any = JsonValue if defaults[name] is None else type(defaults[name])
            checker = TypeAdapter(kind, config=ConfigDict(allow_inf_nan=False))
            try:
                options[name] = checker.dump_python(checker.validate_python(value), mode="json")
            except ValidationError as error:
                raise InputError(
                    f"adversarial.options.{name} cannot be {value!r}. {error.errors()[0]['msg']}."
                ) from None
        return self.model_copy(update={"options": options})

    @property
    def lacks_targets(self) -> bool:
        """Whether a method was chosen that would change nothing without an ε."""
        is_built_in = isinstance(METHODS.get(self.kind), str)
        return is_built_in and not self.epsilon and self.kind not in ("gradient", "noise", "rdrop")
