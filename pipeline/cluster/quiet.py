"""Ray's logging settings: it passes on what workers print, and says little of its own."""

import logging
import os
from pathlib import Path


def log_level() -> int:
    """Ray's failures still arrive, as exceptions. A3NET_RAY_LOGS=1 shows all that it logs."""
    return logging.INFO if os.environ.get("A3NET_RAY_LOGS") == "1" else logging.CRITICAL


def quiet_settings() -> dict[str, str]:
    """Ray reads most of these when it is imported."""
    always = {"RAY_DATA_DISABLE_PROGRESS_BARS": "1", "RAY_AIR_NEW_OUTPUT": "0"}
    quiet = {
        "RAY_DISABLE_WORKER_LOG_PREFIX": "1",
        "RAY_DEDUP_LOGS_SKIP_REGEX": r"^(\[Gloo\] |Reporting training result|A worker died)",
        "RAY_SCHEDULER_EVENTS": "0",  # They repeat, and count nodes that the cloud has refused.
        "RAY_DATA_LOGGING_CONFIG": str(Path(__file__).with_name("ray_data_logging.yaml")),
        "RAY_TRAIN_ENABLE_PRINT_PATCH": "0",  # Or a worker's lines arrive twice.
        "RAY_DISABLE_DOCKER_CPU_WARNING": "1",
    }
    return always if log_level() == logging.INFO else always | quiet
