"""R-Drop (Liang et al. 2021, arXiv:2106.14448, equation 3): two dropout masks should agree."""

from torch import Tensor

from a3net.objectives.method import Method
from a3net.objectives.passes import Passes


class RDrop(Method):
    needs_targets = False
    needs_logits = True
    weight = 4.0

    def backward(self, passes: Passes) -> Tensor:
        first, second = passes.forward(), passes.forward(draw=1, last=True)
        p, q = first.logits, second.logits
        symmetric = (passes.divergence(p, q) + passes.divergence(q, p)) / 2
        passes.backward(first.loss + second.loss + self.weight * symmetric)
        return first.loss
