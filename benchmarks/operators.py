"""Where the time of a training step goes, by operator, on shuffled batches at the paper's sizes.

python -m benchmarks.operators DATA
"""

import argparse
import json
from pathlib import Path

import torch

from benchmarks.contenders import contender
from benchmarks.contest import BATCH_SIZE
from benchmarks.step import prepare

_STEPS, _SHOWN = 10, 8


def measure(data: Path) -> dict[str, float]:
    """Each operator's own milliseconds in a step."""
    inputs, batches = prepare(data, _STEPS, BATCH_SIZE)
    step = contender("ours", inputs, torch.device("cpu"))
    step(batches["sorted"][-1])  # loads kernels
    with torch.profiler.profile() as profile:
        for batch in batches["shuffled"]:
            step(batch)
    times = {op.key: op.self_cpu_time_total / 1000 / _STEPS for op in profile.key_averages()}
    ranked = sorted(times.items(), key=lambda item: -item[1])
    return dict(ranked[:_SHOWN]) | {"others": sum(time for _, time in ranked[_SHOWN:])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path, help="webqa-mini, or any data set")
    print(json.dumps(measure(parser.parse_args().data), indent=2))


if __name__ == "__main__":
    main()
