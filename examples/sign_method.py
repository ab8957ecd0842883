"""A plugin with a training method: the fast gradient sign method (Goodfellow et al. 2015).

a3net-pipeline train --plugin examples/sign_method.py --preset quick \
    --set adversarial.kind=sign --set adversarial.epsilon.w_p=0.02
"""

from typing import Any

from a3net.plugins import Attack, register_method


class Sign(Attack):
    relative = True  # r has the length ε ‖X‖, as in the paper's method

    def perturb(self, passes: Any) -> None:
        for v in passes.variables:
            v.r = v.rescaled(v.gradient.sign(), v.radius)


register_method("sign", Sign)
