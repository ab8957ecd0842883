"""The variables that adversarial training can perturb."""

from torch import Tensor, nn

from a3net.nn.packing import Packing


class Target(nn.Module):
    """Gives a name to a variable that no submodule returns. It changes nothing by itself.

    Examples lie along the first dimension, unless `rows` says how they are packed.
    """

    def forward(
        self, x: Tensor, rows: Packing | None = None, words: Packing | None = None
    ) -> Tensor:
        return x
