"""The CPU time of one `answer` command on a folder with a kept index, beside another version's.

python -m benchmarks.answer MODEL FOLDER [--against CHECKOUT] [--rounds 5] [--question TEXT]

Each version runs from a fresh copy of its code, and keeps its own index. `first` is a command with
no bytecode and no compiled kernels yet, as on a new machine. Then the versions take turns.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

_INDEX = "import sys; from a3net import Documents; Documents.load(sys.argv[1], index='index')"


def measure(
    model: Path, folder: Path, against: Path | None, rounds: int, question: str
) -> dict[str, Any]:
    checkouts = {"ours": Path(__file__).parents[1], **({"against": against} if against else {})}
    command = ["-m", "jobs", "answer", model.resolve(), "--question", question]
    command += ["--document", folder.resolve(), "--index", "index"]
    with tempfile.TemporaryDirectory() as scratch:
        copies = {name: Path(scratch, name) for name in checkouts}
        for name, copy in copies.items():
            for package in "a3net", "pipeline", "jobs":
                caches = shutil.ignore_patterns("__pycache__")
                shutil.copytree(checkouts[name] / package, copy / package, ignore=caches)
            _cpu_seconds(copy, "-B", "-c", _INDEX, folder.resolve())
        first, *later = (
            {name: _cpu_seconds(copy, *command) for name, copy in copies.items()}
            for _ in range(1 + rounds)
        )
    medians = {name: statistics.median(turn[name] for turn in later) for name in checkouts}
    return {
        when: seconds | ({"share": seconds["ours"] / seconds["against"]} if against else {})
        for when, seconds in [("first", first), ("later", medians)]
    }


def _cpu_seconds(code: Path, *arguments: object) -> float:
    environment = os.environ | {"PYTHONPATH": str(code)}
    for name in "PYTHONDONTWRITEBYTECODE", "NUMBA_CACHE_DIR":
        environment.pop(name, None)
    before = sum(os.times()[2:4])  # the children's user and system time
    subprocess.check_output([sys.executable, *map(str, arguments)], cwd=code, env=environment)
    return sum(os.times()[2:4]) - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--against", type=Path, help="a checkout of another version")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--question", default="tidb_mem_quota_query 的默认值是多少？")
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))


if __name__ == "__main__":
    main()
