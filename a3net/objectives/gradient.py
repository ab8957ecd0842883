"""The paper's method (equation 8): r = ε ‖X‖ g / ‖g‖."""

from a3net.objectives.method import Attack
from a3net.objectives.passes import Passes


class Gradient(Attack):
    relative = True

    def perturb(self, passes: Passes) -> None:
        for v in passes.variables:
            v.r = v.lazily_rescaled(v.gradient, v.radius)
