"""MLflow's copy of the run folders. Importing this package does not import MLflow."""

from pipeline.tracking.record import Record
from pipeline.tracking.store import Store, synced_store
from pipeline.tracking.tracker import Tracker

__all__ = ["Record", "Store", "Tracker", "synced_store"]
