"""A plugin with a training method: the paper's, on the answer and its neighbourhood alone.

a3net-pipeline tune --plugin examples/answer_method.py --preset quick --grid dose \
    --set adversarial.kind=near_answer --set adversarial.options.reach=3
"""

from typing import Any

from torch.nn.functional import max_pool1d

from a3net.plugins import Attack, register_method


class NearAnswer(Attack):
    relative = True
    options = {"reach": 5}  # rows on each side of an answer

    def perturb(self, passes: Any) -> None:
        reach = self.options["reach"]
        for v in passes.variables:
            answers = v.rows.pad(v.in_answer.float())  # [examples, positions]
            near = v.rows.unpad(max_pool1d(answers, 2 * reach + 1, stride=1, padding=reach))
            passes.log(f"perturbed_{v.name}", near)
            v.r = v.rescaled(v.gradient * near[:, None], v.radius)


register_method("near_answer", NearAnswer)
