"""MLflow's copy of the run folders. Importing this package does not import MLflow."""

from pipeline.tracking.record import TrackedRun
from pipeline.tracking.store import Store, synced_store
from pipeline.tracking.tracker import Tracker

__all__ = ["Store", "TrackedRun", "Tracker", "synced_store"]
