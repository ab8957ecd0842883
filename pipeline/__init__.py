"""The pipeline from Python: `Workspace`, and what its methods return. See docs/workspace.md."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from a3net.errors import InputError
    from pipeline.workspace import Run, Search, Study, TrainingError, Workspace

__all__ = ["InputError", "Run", "Search", "Study", "TrainingError", "Workspace"]


def __getattr__(name: str) -> object:
    """Imported at first use, as every stage, every worker and `--help` import this package."""
    if name not in __all__:
        raise AttributeError(f"module 'pipeline' has no attribute '{name}'")
    import pipeline.workspace

    return getattr(pipeline.workspace, name)
