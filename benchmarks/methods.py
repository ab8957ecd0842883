"""What a step of each training method costs, in plain steps, at the paper's sizes on the CPU.

A method of K passes should cost at most 1.1 K. A round gives one batch to every method in turn, and
a cost is the median over rounds of the ratio on one batch.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch

from a3net.errors import InputError
from a3net.models import build_model
from a3net.objectives.config import METHODS, AdversarialConfig
from a3net.objectives.method import build_method
from benchmarks.contenders import training_step
from benchmarks.contest import BATCH_SIZE, hardware
from benchmarks.step import prepare

ROUNDS = 21
LIMIT = 1.1  # plain steps for each pass


def measure(data: Path, rounds: int = ROUNDS, batch_size: int = BATCH_SIZE) -> dict[str, Any]:
    inputs, batches = prepare(data, rounds, batch_size)
    configs = {"plain": AdversarialConfig()}
    for kind in METHODS:
        configs[kind] = AdversarialConfig(kind=kind, epsilon={"w_p": 0.01}, relative=True)
    steps, passes = {}, {}
    for name, config in configs.items():
        torch.manual_seed(0)
        model = build_model(inputs)
        steps[name], passes[name] = training_step(model, config), build_method(model, config).cost
        steps[name](batches["sorted"][0])  # compiles, and makes the optimiser's state

    names, seconds = list(steps), {name: np.zeros(rounds) for name in steps}
    for turn, batch in enumerate(batches["shuffled"]):
        first = turn % len(names)
        for name in names[first:] + names[:first]:
            began = time.perf_counter()
            steps[name](batch)
            seconds[name][turn] = time.perf_counter() - began
    costs = {kind: float(np.median(seconds[kind] / seconds["plain"])) for kind in METHODS}
    return {
        "hardware": hardware(torch.device("cpu")),
        "rounds": rounds,
        "batch_size": batch_size,
        "plain_seconds": float(np.median(seconds["plain"])),
        "methods": {
            kind: {"passes": passes[kind], "cost": cost, "within": cost <= LIMIT * passes[kind]}
            for kind, cost in costs.items()
        },
    }


def table(result: dict[str, Any]) -> str:
    rows = (
        f"| {kind} | {row['passes']} | {row['cost']:.2f} | {'yes' if row['within'] else 'no'} |"
        for kind, row in result["methods"].items()
    )
    return "\n".join(
        [
            result["hardware"],
            f"Batches of {result['batch_size']}, medians of {result['rounds']} rounds. "
            f"A plain step takes {1000 * result['plain_seconds']:.0f} ms.\n",
            f"| Method | Passes, K | Plain steps | At most {LIMIT} K |",
            "| --- | --- | --- | --- |",
            *rows,
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.methods", description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA_DIR", help="webqa-mini, or any data set")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    try:
        result = measure(options.data, options.rounds)
    except InputError as error:
        parser.error(str(error))
    print(json.dumps(result, indent=2) if options.json else table(result))


if __name__ == "__main__":
    main()
