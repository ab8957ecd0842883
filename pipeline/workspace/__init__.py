"""What a user holds, in Python or through a command."""

from a3net.errors import InputError
from pipeline.launch.options import TrainingError
from pipeline.workspace.results import Run, Search, Study
from pipeline.workspace.workspace import Workspace

__all__ = ["InputError", "Run", "Search", "Study", "TrainingError", "Workspace"]
