"""A3Net: a small Chinese reader, and adversarial training for any PyTorch model.

The names in `__all__` are the public interface. The modules are internal.
"""

import importlib
from typing import TYPE_CHECKING

from a3net.errors import InputError

if TYPE_CHECKING:
    from a3net.documents.collection import Documents, Passage
    from a3net.inference.evidence import Answer
    from a3net.nn.target import Target
    from a3net.objectives.adversary import Adversary
    from a3net.reader import Reader

__version__ = "0.3.0"
__all__ = [
    "Adversary", "Answer", "Documents", "InputError", "Passage", "Reader", "Target", "__version__",
]  # fmt: skip

# Imported at first use: torch takes seconds to load, and the command line needs only the version.
_HOMES = {
    "Adversary": "objectives.adversary",
    "Target": "nn.target",
    "Answer": "inference.evidence",
    "Documents": "documents.collection",
    "Passage": "documents.collection",
    "Reader": "reader",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'a3net' has no attribute '{name}'")
    return getattr(importlib.import_module(f"a3net.{_HOMES[name]}"), name)
