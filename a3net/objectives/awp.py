"""Adversarial weight perturbation (Wu et al. 2020, arXiv:2004.05884): v = ε ‖w‖ g / ‖g‖.

As is usual for text, the input stays clean, and the clean loss is learned from too.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial

import torch
from torch import Tensor, nn
from torch.linalg import vector_norm

from a3net.errors import InputError
from a3net.nn.target import Target
from a3net.objectives.autograd import add_gradients, gradients_apart
from a3net.objectives.config import AdversarialConfig
from a3net.objectives.method import AllReduce, Method
from a3net.objectives.passes import Passes
from a3net.objectives.precision import current_precision


class AWP(Method):
    """Perturbs each weight matrix of the named submodules. A `Target` has none, and stands for
    the whole model."""

    relative = True

    def __init__(self, model: nn.Module, config: AdversarialConfig) -> None:
        super().__init__(model, config)
        self._epsilon: dict[Tensor, float] = {}
        self._layers: dict[nn.Module, tuple[str, Tensor]] = {}
        for name in sorted(config.epsilon, key=config.epsilon.__getitem__):  # the largest ε wins
            module = self.targets.modules[name]
            matrices = _matrices(model if isinstance(module, Target) else module)
            if not matrices:
                raise InputError(f"'{name}' has no trainable weight matrix for awp to perturb.")
            for layer, w in matrices:
                self._epsilon[w], self._layers[layer] = config.epsilon[name], (name, w)

    def backward(self, passes: Passes) -> Tensor:
        return self.backward_in_parts([passes], lambda tensors: None)[0]

    def backward_in_parts(self, parts: Sequence[Passes], all_reduce: AllReduce) -> list[Tensor]:
        losses = []
        with gradients_apart(self._epsilon) as own, self._checking_precision():
            for passes in parts:
                clean = passes.forward().loss
                passes.backward(clean)
                losses.append(clean.detach())
        # v follows the gradient of the whole batch, so every worker finds the same.
        g = [own[w].to_dense().clone() if w in own else torch.zeros_like(w) for w in self._epsilon]
        all_reduce(g)
        add_gradients(own)
        with self._perturbed(g) as restored:
            for passes in parts:
                passes.has_perturbed = True
                passes.backward(self.weight * passes.forward(draw=self.second_draw, last=True).loss)
                passes.measure(restored)
        return losses

    @contextmanager
    def _perturbed(self, gradients: list[Tensor]) -> Iterator[Callable[[], AbstractContextManager]]:
        """Yields what undoes the perturbation for the length of a block."""
        with self._weights_kept() as originals:
            with torch.no_grad():
                for (w, epsilon), g in zip(self._epsilon.items(), gradients, strict=True):
                    scale = epsilon * vector_norm(w) / vector_norm(g)
                    # A gradient may be zero, or have overflowed under a scaler.
                    w.addcmul_(g.nan_to_num_(0, 0, 0), scale.nan_to_num_(0, 0, 0))
            torch.clear_autocast_cache()

            @contextmanager
            def restored() -> Iterator[None]:
                with self._weights_kept():
                    _assign(originals)
                    yield

            yield restored

    @contextmanager
    def _weights_kept(self) -> Iterator[dict[Tensor, Tensor]]:
        values = {w: w.detach().clone() for w in self._epsilon}
        try:
            yield values
        finally:
            _assign(values)  # subtracting v would not give the same bits

    @contextmanager
    def _checking_precision(self) -> Iterator[None]:
        def check(name: str, w: Tensor, layer: nn.Module, args: tuple) -> None:
            current_precision(layer, w).check(name, self._epsilon[w])

        with ExitStack() as stack:
            for layer, (name, w) in self._layers.items():
                stack.enter_context(layer.register_forward_pre_hook(partial(check, name, w)))
            yield


@torch.no_grad()
def _assign(values: dict[Tensor, Tensor]) -> None:
    for w, value in values.items():
        w.copy_(value)
    torch.clear_autocast_cache()


def _matrices(module: nn.Module) -> list[tuple[nn.Module, Tensor]]:
    """Biases and the gains of normalisation are left alone, as in the authors' code."""
    return [
        (layer, w)
        for layer in module.modules()
        for name, w in layer.named_parameters(recurse=False)
        if w.requires_grad and w.dim() > 1 and "bias" not in name
    ]
