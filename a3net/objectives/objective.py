"""All that a training step knows of its method."""

from torch import Tensor

from a3net.models.base import Model
from a3net.nn.batch import Batch
from a3net.objectives.config import AdversarialConfig


class Objective:
    """Plain training. A method is a subclass, and an entry in `registry.OBJECTIVES`."""

    def __init__(self, model: Model, config: AdversarialConfig) -> None:
        self.model, self.config = model, config

    def backward(self, batch: Batch, size: int) -> Tensor:
        """Add to `.grad` this part's share of a batch of `size` examples. Returns its share of the
        mean clean loss."""
        clean = self.loss(batch, size)
        clean.backward()
        return clean.detach()

    def loss(self, batch: Batch, size: int) -> Tensor:
        return self.model.loss(batch).sum() / size
