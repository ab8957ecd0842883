"""A training step on the CPU at the paper's sizes, against the `sru` package and `nn.LSTM`.

See `peers` for what the peers are, and `contest` for the method. `sru` compiles C++ at its
first import, for which it needs a compiler and `ninja` on the PATH.
"""

import argparse
import importlib.util
import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from a3net.config import A3NetConfig
from a3net.errors import InputError
from a3net.models.a3net import A3Net
from a3net.models.character_inputs import FeatureInputs
from a3net.nn.batch import PackedBatch
from a3net.text.pairs import Pair
from a3net.text.segmentation import segment
from a3net.text.vocabulary import Vocabulary
from benchmarks.contenders import PEERS, contender
from benchmarks.contest import BATCH_SIZE, LABELS, choose_batches, compete, table
from pipeline.data.occurrences import find_occurrences
from pipeline.ingest import find_source, read_questions
from pipeline.training.device import prepare_device

ROUNDS = 11


def measure(
    data: Path,
    rounds: int = ROUNDS,
    batch_size: int = BATCH_SIZE,
    names: Sequence[str] = tuple(LABELS),
) -> dict[str, Any]:
    """Time the contenders in `names`, "ours" among them, on the training positives of `data`."""
    if "sru" in names and not importlib.util.find_spec("sru"):
        raise InputError("The sru package is missing. Install it with: pip install '.[bench]'")
    inputs, batches = prepare(data, rounds, batch_size)
    cpu = torch.device("cpu")
    steps = {name: contender(name, inputs, cpu) for name in names}
    return compete(steps, batches, A3Net(inputs), cpu)


def prepare(
    data: Path, rounds: int, batch_size: int
) -> tuple[FeatureInputs, dict[str, list[PackedBatch]]]:
    """Set the CPU up as training does, and make the paper's settings and batches of `data`."""
    prepare_device("cpu", torch.get_num_threads())
    pairs = training_positives(data)
    text = "".join(pair.question.string + pair.passage.string for pair in pairs)
    inputs = FeatureInputs(A3NetConfig(), Vocabulary.from_counts(Counter(text)))
    return inputs, choose_batches(pairs, inputs, rounds, batch_size)


def training_positives(data: Path) -> list[Pair]:
    """The pairs that training would use. `data` is a data set, or a folder with `webqa-mini`."""
    data = data / "webqa-mini" if (data / "webqa-mini").is_dir() else data
    splits = find_source(data).splits
    if not (file := splits.get("train") or splits.get("all")):
        raise InputError(f"{data} has no training file.")
    return [
        Pair(segment(question.text), segment(passage.text), np.array(spans, np.int32))
        for question in read_questions(file)
        for passage in question.passages
        if passage.kind == "positive" and (spans := find_occurrences(passage.text, passage.answers))
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.step", description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA_DIR", help="webqa-mini, or any data set")
    parser.add_argument("--rounds", type=int, default=ROUNDS, help="batches of each order")
    parser.add_argument("--no-peers", action="store_true", help="time our own steps alone")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    names = [name for name in LABELS if not (options.no_peers and name in PEERS)]
    try:
        result = measure(options.data, options.rounds, names=names)
    except InputError as error:
        parser.error(str(error))
    print(json.dumps(result, indent=2) if options.json else table(result))


if __name__ == "__main__":
    main()
