import torch
from torch.testing import assert_close

from pipeline.training.distributed import ProcessGroup


def test_gradients_are_summed_once_in_the_buffer_that_they_then_view(monkeypatch):
    """The other worker is a twin. The end-to-end tests have a real one."""
    exchanged = []
    monkeypatch.setattr("torch.distributed.all_reduce", lambda flat: exchanged.append(flat.mul_(2)))
    parameters = [torch.rand(shape, requires_grad=True) for shape in [(2, 3), (), (4,)]]
    loss = (parameters[0].T ** 2).sum() * parameters[1]
    loss.backward()
    wanted = [2 * parameters[0].grad, 2 * parameters[1].grad, torch.zeros(4)]

    assert ProcessGroup(0, 2).reduce_gradients(parameters, loss.detach()) == 2 * loss
    assert_close([parameter.grad for parameter in parameters], wanted)
    (flat,) = exchanged
    assert {p.grad.untyped_storage().data_ptr() for p in parameters} == {flat.data_ptr()}
