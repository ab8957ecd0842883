"""The paper's control: r has the length ε ‖X‖ and a random direction."""

from a3net.objectives.method import Attack
from a3net.objectives.passes import Passes


class Noise(Attack):
    relative = True

    def perturb(self, passes: Passes) -> None:
        for v in passes.variables:
            v.r = v.lazily_rescaled(v.noise(), v.radius)
