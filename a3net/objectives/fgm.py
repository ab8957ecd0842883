"""The fast gradient method (Miyato et al. 2017, arXiv:1605.07725): r = ε g / ‖g‖."""

from a3net.objectives.gradient import Gradient


class FGM(Gradient):
    """The paper's method without its factor ‖X‖."""

    relative = False
