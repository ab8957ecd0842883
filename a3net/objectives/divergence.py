"""How far two passes' outputs are apart, for each kind of output layer."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

from a3net.objectives.autograd import graph_nodes

# Names of autograd's operations.
_OF_CLASSES = {"LogSoftmax", "Softmax", "Logsumexp"}
_OF_LABELS = {"BinaryCrossEntropyWithLogits", "Sigmoid", "LogSigmoid"}
_OF_VALUES = {"MseLoss", "SmoothL1Loss", "HuberLoss"}
_OF_ERRORS = {"Abs", "Pow", "LinalgVectorNorm"}  # after a subtraction, these mean values too
# These only pick, arrange, mask or rescale outputs on their way to the loss.
_VIEWS = {
    *("View", "UnsafeView", "ReshapeAlias", "Squeeze", "Unsqueeze", "Clone", "ToCopy", "Alias"),
    *("Index", "IndexSelect", "MaskedSelect", "Select", "Slice", "Split", "Unbind"),
    *("Transpose", "Permute", "T"),
}
_PASSED = _VIEWS | {"Add", "Sub", "Mul", "Div", "Neg", "MaskedFill", "Where", "Clamp", "Cat"}

Consumers = dict[Any, list[Any]]  # by operation, those that take its result


def divergences(p: Tensor, q: Tensor, loss: Tensor | None) -> Tensor:
    """KL(p ‖ q) for each distribution in an output. A shape cannot tell classes from independent
    labels or from a regression's values, so this follows how `loss` reads p or q."""
    consumers: Consumers = defaultdict(list)
    for node in () if loss is None else graph_nodes(loss):
        for source, _ in node.next_functions:
            consumers[source].append(node)
    outputs = [node for node in (p.grad_fn, q.grad_fn) if node is not None]
    makers = set(map(_operation, outputs))
    readers = {name for node in outputs for name in _readers(node, consumers)}
    wide = torch.promote_types(p.dtype, torch.float32)
    p, q = p.to(wide), q.to(wide)

    # Probabilities, in place of logits.
    if "Sigmoid" in makers:
        return _bernoulli(*(x.logit(torch.finfo(wide).eps) for x in (p, q)))
    if "Softmax" in makers:
        return _categorical(*(x.clamp_min(torch.finfo(wide).tiny).log() for x in (p, q)))

    axis = _class_axis([reader for node in outputs for reader in consumers[node]], p.dim())
    is_single = p.dim() < 2 or p.shape[axis] == 1
    are_values = bool(readers & _OF_VALUES) or (
        "Sub" in readers and (is_single or bool(readers & _OF_ERRORS))
    )
    if not is_single and (readers & _OF_CLASSES or not (readers & _OF_LABELS or are_values)):
        return _categorical(p.movedim(axis, -1), q.movedim(axis, -1))
    if are_values and not readers & _OF_LABELS:
        return (p - q).square() / 2  # between Gaussians of variance 1
    return _bernoulli(p, q)


def _categorical(p: Tensor, q: Tensor) -> Tensor:
    log_p, log_q = p.log_softmax(-1), q.log_softmax(-1)
    ratios = (log_p - log_q).masked_fill(log_p.isneginf(), 0)
    return (log_p.exp() * ratios).sum(-1)


def _bernoulli(p: Tensor, q: Tensor) -> Tensor:
    return _categorical(*(torch.nn.functional.pad(x[..., None], (1, 0)) for x in (p, q)))


def _readers(output: Any, consumers: Consumers) -> set[str]:
    """The operations from `output` towards the loss, up to the first that computes something."""
    while not consumers[output] and _operation(output) in _VIEWS:  # the loss read the original
        output = output.next_functions[0][0]
    found, waiting = set(), list(consumers[output])
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting += consumers[node] if _operation(node) in _PASSED else []
    return set(map(_operation, found))


def _class_axis(readers: list[Any], dimensions: int) -> int:
    """The last, unless a softmax says otherwise, as `cross_entropy` does for [B, classes, T]."""
    axes = (node._saved_dim for node in readers if _operation(node) in ("LogSoftmax", "Softmax"))
    return next((axis for axis in axes if 0 < axis < dimensions), -1)


def _operation(node: Any) -> str:
    return node.name().partition("Backward")[0]
