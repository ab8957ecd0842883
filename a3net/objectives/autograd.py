"""What the methods need of autograd beyond `backward`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

Gradients = dict[Tensor, Tensor]  # by weight


@contextmanager
def gradients_apart(weights: Iterable[Tensor]) -> Iterator[Gradients]:
    """What the block adds to `.grad` goes to the dictionary instead, once the block has ended."""
    before = {weight: weight.grad for weight in weights}
    added: Gradients = {}
    for weight in before:
        weight.grad = None
    try:
        yield added
    finally:
        for weight, gradient in before.items():
            if weight.grad is not None:
                added[weight] = weight.grad
            weight.grad = gradient


def add_gradients(gradients: Gradients) -> None:
    for weight, gradient in gradients.items():
        weight.grad = gradient if weight.grad is None else weight.grad.add_(gradient)


@contextmanager
def added_if_trained(gradients: Gradients) -> Iterator[None]:
    """If the block runs a backward pass, these join its gradients before DDP exchanges them."""
    count = len(gradients)

    def join(weight: Tensor) -> None:
        if weight in gradients:
            add_gradients({weight: gradients.pop(weight)})

    with ExitStack() as stack:
        for weight in gradients:
            stack.enter_context(weight.register_post_accumulate_grad_hook(join))
        yield
    if len(gradients) < count:
        add_gradients(gradients)


def weights_of(model: nn.Module, loss: Tensor) -> list[Tensor]:
    """The model's, and any others that `loss` depends on."""
    return [*model.parameters(), *(n.variable for n in graph_nodes(loss) if hasattr(n, "variable"))]


def has_reentrant_checkpoint(loss: Tensor) -> bool:
    """Such a graph can only be run backward whole."""
    return any(node.name() == "CheckpointFunctionBackward" for node in graph_nodes(loss))


def graph_nodes(loss: Tensor) -> set[Any]:
    """The operations that made `loss`."""
    found: set[Any] = set()
    waiting: list[Any] = [loss.grad_fn]
    while waiting:
        if (node := waiting.pop()) is not None and node not in found:
            found.add(node)
            waiting += [parent for parent, _ in node.next_functions]
    return found


@contextmanager
def run_once(modules: Sequence[nn.Module]) -> Iterator[None]:
    """Make modules repeat their first output, and send all its gradients back together."""
    outputs: dict[nn.Module, tuple[Tensor, Tensor]] = {}

    def forward(module: nn.Module, *args: Any) -> Tensor:
        if module not in outputs:
            output = type(module).forward(module, *args)
            outputs[module] = output, output.detach().requires_grad_()
        return outputs[module][1]

    for module in modules:
        module.forward = partial(forward, module)
    try:
        yield
    finally:
        for module in modules:
            del module.forward
    for output, stand_in in reversed(outputs.values()):
        if stand_in.grad is not None:
            torch.autograd.backward(output, stand_in.grad, retain_graph=True)
