"""The CRF's form for a card, against its form for a CPU and against every labelling."""

import itertools

import pytest
import torch
from torch.testing import assert_close

from a3net.nn.crf import CRF


def random_case(lengths, dtype, scale=2):
    torch.manual_seed(0)
    crf = CRF(4).to(dtype)
    for parameter in crf.parameters():
        torch.nn.init.normal_(parameter, std=scale)
    scores = (scale * torch.randn(len(lengths), max(lengths), 4, dtype=dtype)).requires_grad_()
    return crf, scores, torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]


def with_gradients(value, crf, scores):
    inputs = [scores, *crf.parameters()]
    return value, *torch.autograd.grad(value.sum(), inputs, materialize_grads=True)


@pytest.mark.parametrize("lengths", [[1], [2, 1], [3, 1, 2], [4, 3], [1, 5, 4]])
def test_both_forms_sum_over_every_labelling(lengths):
    crf, scores, real = random_case(lengths, torch.float64)

    def enumerated(own):
        paths = torch.tensor(list(itertools.product(range(4), repeat=len(own))))
        emitted = own[torch.arange(len(own)), paths].sum(1)
        moved = crf.transition[paths[:, :-1], paths[:, 1:]].sum(1)
        return (crf.first[paths[:, 0]] + emitted + moved + crf.last[paths[:, -1]]).logsumexp(0)

    totals = torch.stack([enumerated(scores[b, :length]) for b, length in enumerate(lengths)])
    wanted = with_gradients(totals, crf, scores)
    for form in crf._by_position, crf._by_halving:
        assert_close(with_gradients(form(scores, real), crf, scores), wanted)


@pytest.mark.parametrize("longest", [64, 65, 66, 300])
def test_halving_keeps_float32s_precision_on_long_passages(longest):
    crf, scores, real = random_case([longest, 1, 33, longest - 1], torch.float32, scale=5)
    got = with_gradients(crf._by_halving(scores, real), crf, scores)
    crf, scores = crf.double(), scores.double()
    wanted = with_gradients(crf._by_position(scores, real), crf, scores)
    assert_close(got, wanted, rtol=1e-3, atol=1e-3, check_dtype=False)
    assert not got[1][~real].any()
