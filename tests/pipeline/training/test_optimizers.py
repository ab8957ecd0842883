import copy

import torch
from torch.testing import assert_close

from pipeline.training.optimizers import Adadelta


def test_weights_and_state_follow_pytorchs_adadelta():
    torch.manual_seed(0)
    ours = [torch.randn(shape, requires_grad=True) for shape in [(), (3,), (8,), (37, 5)]]
    plain = copy.deepcopy(ours)
    optimizers = Adadelta(ours), torch.optim.Adadelta(plain, rho=0.95, foreach=False)
    for rate, size in (1, 1), (0.5, 1e-4), (1, 0), (2, 100), (1, 1):
        for a, b in zip(ours, plain, strict=True):
            a.grad = torch.randn_like(a) * size
            b.grad = a.grad.clone()
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = rate
            optimizer.step()
    assert_close(ours, plain, rtol=1e-6, atol=1e-7)
    assert_close(*(optimizer.state_dict()["state"] for optimizer in optimizers), rtol=1e-5, atol=0)
