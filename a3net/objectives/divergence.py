"""How far two passes' outputs are apart, for each kind of output layer."""

from typing import Any

import torch
from torch import Tensor

from a3net.objectives.autograd import graph_nodes

# Names of autograd's operations.
_OF_CLASSES = {"LogSoftmax", "Softmax", "Logsumexp"}
_OF_LABELS = {"BinaryCrossEntropyWithLogits", "Sigmoid", "LogSigmoid"}
_OF_VALUES = {"MseLoss", "SmoothL1Loss", "HuberLoss"}
_VIEWS = {"View", "UnsafeView", "Squeeze", "Unsqueeze", "Clone", "ToCopy", "Index", "Select"}


def divergences(p: Tensor, q: Tensor, loss: Tensor | None) -> Tensor:
    """KL(p ‖ q) for each distribution in an output. A shape cannot tell classes from independent
    labels or from a regression's values, so this follows how `loss` reads p or q."""
    readers = set() if loss is None else _readers({p.grad_fn, q.grad_fn} - {None}, loss)
    wide = torch.promote_types(p.dtype, torch.float32)
    p, q = p.to(wide), q.to(wide)
    is_single = p.dim() < 2 or p.shape[-1] == 1
    if not is_single and (readers & _OF_CLASSES or not readers & (_OF_LABELS | _OF_VALUES)):
        return _categorical(p, q)
    if readers & (_OF_VALUES | {"Sub"}) and not readers & _OF_LABELS:
        return (p - q).square() / 2  # between Gaussians of variance 1
    return _categorical(*(torch.nn.functional.pad(x[..., None], (1, 0)) for x in (p, q)))


def _categorical(p: Tensor, q: Tensor) -> Tensor:
    log_p, log_q = p.log_softmax(-1), q.log_softmax(-1)
    ratios = (log_p - log_q).masked_fill(log_p.isneginf(), 0)
    return (log_p.exp() * ratios).sum(-1)


def _readers(outputs: set[Any], loss: Tensor) -> set[str]:
    """The operations on the way to `loss` that take one of `outputs`, in any shape."""

    def is_output(node: Any) -> bool:
        while node is not None and node not in outputs and _operation(node) in _VIEWS:
            node = node.next_functions[0][0]
        return node in outputs

    return {
        _operation(node)
        for node in graph_nodes(loss, above=outputs)
        if any(is_output(source) for source, _ in node.next_functions)
    }


def _operation(node: Any) -> str:
    return node.name().partition("Backward")[0]
