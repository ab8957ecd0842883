"""How long `tune` takes for a grid, against its runs' training time divided by the cores.

python -m benchmarks.grid DATA [--seeds 4] [--set KEY=VALUE ...]

DATA is webqa-mini. The clock covers the whole command: starting Ray, every run's first and last
evaluation, MLflow and the report. With the defaults, a run takes about a minute on one core.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil

from pipeline.experiment.runs import all_runs
from pipeline.storage import Location

SWEEP = "model.dropout=0.1,0.2"  # two rows of the same cost
SETTINGS = ["adversarial=off", "train.epochs=6", "train.patience=99"]


def measure(data: Path, seeds: int | None, settings: list[str]) -> dict[str, Any]:
    process = psutil.Process()
    cores = len(process.cpu_affinity()) if sys.platform == "linux" else psutil.cpu_count()
    with tempfile.TemporaryDirectory() as workspace:

        def command(*words: object) -> None:
            line = [sys.executable, "-m", "jobs", *map(str, words), "--workspace", workspace]
            subprocess.run(line, check=True, stdout=subprocess.DEVNULL)

        command("preprocess", data)
        flags = [word for setting in (*SETTINGS, *settings) for word in ("--set", setting)]
        flags += ["--preset", "quick", "--device", "cpu", "--seeds", seeds or 2 * cores]
        began = time.perf_counter()
        command("tune", "--sweep", SWEEP, *flags)
        seconds = time.perf_counter() - began
        runs = [(run.read("result") or {})["seconds"] for run in all_runs(Location(workspace))]
    return {
        "runs": len(runs),
        "cores": cores,
        "seconds_a_run": sum(runs) / len(runs),
        "seconds": seconds,
        "ratio": seconds / (sum(runs) / cores),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, help="default: enough for four runs on each core")
    parser.add_argument("--set", dest="settings", action="append", default=[], metavar="KEY=VALUE")
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))


if __name__ == "__main__":
    main()
