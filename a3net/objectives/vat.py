"""Virtual adversarial training (Miyato et al. 2018, arXiv:1704.03976, algorithm 1)."""

from torch import Tensor

from a3net.objectives.method import Method
from a3net.objectives.passes import Passes

# The finite difference, as a share of ‖X‖. The paper's 1e-6 would be lost in float32's rounding.
XI = 0.01


class VAT(Method):
    """r is where the output changes fastest, which needs no labels. All passes share one dropout
    mask, or the divergence would measure dropout instead of r. A CRF's output counts as each word's
    softmax, without the transitions."""

    needs_logits = True

    @property
    def cost(self) -> int:
        return self.steps + 2

    def backward(self, passes: Passes) -> Tensor:
        clean = passes.forward()
        passes.backward(clean.loss)
        p = [logits.detach() for logits in clean.logits]

        directions = {v: v.noise() for v in passes.variables}
        for _ in range(self.steps):  # power iteration on the divergence's Hessian
            for v, d in directions.items():
                v.r = v.lazily_rescaled(d, max(XI, 4 * v.resolution) * v.size)
            passes.probe(passes.divergence(p, passes.forward().logits))
            directions = {v: v.gradient for v in passes.variables}

        for v, d in directions.items():
            v.r = v.lazily_rescaled(d, v.radius)
        passes.backward(self.weight * passes.divergence(p, passes.forward(last=True).logits))
        return clean.loss
