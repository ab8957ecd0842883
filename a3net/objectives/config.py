"""The settings of the training method. Nothing here imports torch."""

from typing import Annotated, Literal

from pydantic import Field

from a3net.config import Section


class AdversarialConfig(Section):
    epsilon: dict[str, Annotated[float, Field(ge=0)]] = Field(default_factory=dict)
    kind: Literal["gradient", "noise"] = "gradient"
    masks: Literal["fresh", "shared"] = "fresh"
    norm: Literal["example", "word"] = "example"
