"""A plugin with a training method: the paper's, with an ε that grows from 0 during the run.

a3net-pipeline tune --plugin examples/scheduled_method.py --preset quick \
    --set adversarial=off --set adversarial.kind=ramp --set adversarial.epsilon.w_p=0.04 \
    --sweep adversarial.options.power=0.5,1,2
"""

from typing import Any

from a3net.plugins import Attack, register_method


class Ramp(Attack):
    relative = True
    options = {"power": 1.0}

    def perturb(self, passes: Any) -> None:
        share = passes.progress ** self.options["power"]
        passes.log("share", share)
        for v in passes.variables:
            v.r = share * v.rescaled(v.gradient, v.radius)


register_method("ramp", Ramp)
