"""Finds the named submodules of a model, and the variable in what each returns."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.nn.utils.rnn import PackedSequence

from a3net.errors import InputError, suggest
from a3net.objectives.config import AdversarialConfig
from a3net.objectives.precision import Precision, current_precision
from a3net.objectives.variable import Variable


class Targets:
    """What stays the same from batch to batch: a model, and the submodules that have an ε."""

    def __init__(self, model: nn.Module, config: AdversarialConfig) -> None:
        self.model, self.config = model, config
        modules = _unwrapped_names(model) | dict(model.named_modules())
        for name in config.epsilon:
            if name not in modules:
                raise InputError(f"The model has no submodule '{name}'. {suggest(name, modules)}")
        # A compiled module's own hooks are not those of the module that it wraps.
        self.modules = {name: _uncompiled(modules[name]) for name in config.epsilon}
        wrappers = (m for m in model.modules() if isinstance(m, DistributedDataParallel))
        self.ddp = next(wrappers, None)
        self._stateful = [m for m in model.modules() if m._buffers]
        self._checked: set[tuple[str, Precision]] = set()

    @contextmanager
    def buffers_kept(self) -> Iterator[None]:
        """The block changes only copies of the buffers, such as running statistics."""
        kept = [
            (module, name, buffer)
            for module in self._stateful
            if module.training
            for name, buffer in module.named_buffers(recurse=False)
        ]
        for module, name, buffer in kept:
            module._buffers[name] = buffer.clone()
        try:
            yield
        finally:
            for module, name, buffer in kept:
                module._buffers[name] = buffer

    def check_precision(self, variable: Variable) -> None:
        """Once for each precision, since reading ‖X‖ waits for a GPU."""
        precision = current_precision(self.model, variable.x)
        variable.resolution = precision.resolution
        if (variable.name, precision) not in self._checked:
            size = 1.0 if self.config.relative else variable.size.mean().item()
            precision.check(variable.name, variable.epsilon, size)
            self._checked.add((variable.name, precision))


def change_output(module: nn.Module, output: Any, change: Callable[[Tensor], Tensor]) -> Any:
    """`output` with its variable changed: itself, or the first entry of a tuple, list or dict."""
    if isinstance(output, Tensor) and output.is_floating_point():
        return change(output)
    if isinstance(output, dict) and output:
        changed, key = copy.copy(output), next(iter(output))
        changed[key] = change_output(module, output[key], change)
        return changed
    if isinstance(output, tuple | list) and output and not isinstance(output, PackedSequence):
        x = output[0]
        if not getattr(module, "batch_first", True) and x.dim() == 3:  # nn.LSTM's default
            first = change(x.transpose(0, 1)).transpose(0, 1)
        else:
            first = change_output(module, x, change)
        return getattr(output, "_make", type(output))([first, *output[1:]])
    raise InputError(
        f"{type(module).__name__} returns no floating-point tensor of examples, alone or first in "
        "a tuple. Pass the variable through an a3net.Target, and name that."
    )


def _unwrapped_names(module: nn.Module, name: str = "") -> dict[str, nn.Module]:
    """The submodules, by the names that they had before `torch.compile` and DDP wrapped them."""
    module = _uncompiled(module)
    if isinstance(module, DistributedDataParallel):
        return _unwrapped_names(module.module, name)
    found = {name: module}
    for part, child in module.named_children():
        found |= _unwrapped_names(child, f"{name}.{part}" if name else part)
    return found


def _uncompiled(module: nn.Module) -> nn.Module:
    return dict(module.named_children()).get("_orig_mod", module)
