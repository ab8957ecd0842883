"""Every CPU figure of docs/performance.md, as one JSON object.

python -m benchmarks DATA [--model FOLDER] [--scales 0.1 1] [--only step ...]

Each part runs in a process of its own, and is shown on standard error as it ends.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

PARTS = "help", "step", "epoch", "methods", "workers", "grid", "predict", "documents", "scaling"


def measure(data: Path, model: Path | None, scales: list[str], only: list[str]) -> dict[str, Any]:
    mini = data / "webqa-mini" if (data / "webqa-mini").is_dir() else data
    results: dict[str, Any] = {}

    def run(name: str, module: str, *arguments: object) -> None:
        results[name] = json.loads(_python(f"benchmarks.{module}", *arguments))
        print(name, json.dumps(results[name]), file=sys.stderr, flush=True)

    with tempfile.TemporaryDirectory() as scratch:
        workspace = Path(scratch, "mini")
        if {"epoch", "workers"} & set(only):
            _python("jobs", "preprocess", mini, "--workspace", workspace)
        if "help" in only:
            results["help_seconds"] = statistics.median(_help_seconds() for _ in range(9))
        if "step" in only:
            run("step", "step", mini, "--json")
            # The cost of adversarial training lies within a percent of 2, so it needs more rounds.
            run("own_steps", "step", mini, "--json", "--no-peers", "--rounds", 101)
            run("step_ms_by_operator", "operators", mini)
        if "epoch" in only:
            run("epoch", "epoch", workspace)
        if "methods" in only:
            run("methods", "methods", mini, "--json")
        if "grid" in only:
            run("grid", "grid", mini)
        if "workers" in only:
            run("workers", "workers", workspace)
        if "predict" in only and model:
            run("predict", "predict", model, mini / "me_test.ann.json")
        if "documents" in only and model:
            run("documents", "documents", model, mini / "me_test.ann.json")
        if "scaling" in only:
            run("preprocess", "preprocess", mini, "--keep", scratch, "--scales", *scales)
            for size in results["preprocess"]["sizes"]:
                name = f"epoch_at_scale_{size['scale']:g}"
                run(name, "epoch", size["workspace"], "--set", "adversarial=off")
    return results


def _python(module: str, *arguments: object) -> bytes:
    return subprocess.check_output([sys.executable, "-m", module, *map(str, arguments)])


def _help_seconds() -> float:
    began = time.perf_counter()
    _python("jobs", "--help")
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path, help="webqa-mini, or the folder that holds it")
    parser.add_argument("--model", type=Path, help="an exported model, for predict and documents")
    parser.add_argument("--scales", nargs="+", default=["0.1", "1"], help="shares of WebQA's size")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))


if __name__ == "__main__":
    main()
