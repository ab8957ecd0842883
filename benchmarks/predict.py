"""Pairs a second of `Reader.answer_many` against bert-base-chinese, and one answer's latency.

python -m benchmarks.predict MODEL TEST_FILE [--rounds 3] [--bert-every 12]

Both start from raw strings, in float32, in batches of similar length. Ours reads the whole file in
each round. BERT reads every twelfth pair, others in each round. Its answer head is untrained, which
costs the same time; decoding its spans is not even counted. `ours` reads with NumPy, and
`ours_with_kernels` as `predict` and `evaluate` do.
"""

import argparse
import json
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from a3net import Reader
from a3net.model_io import load_model
from pipeline.ingest import read_questions
from pipeline.training.device import describe_device

BERT = "google-bert/bert-base-chinese"
_BERT_BATCH = 8
_CLOCKS = {"cpu_time": time.process_time, "wall_time": time.perf_counter}


def measure(model: Path, file: Path, rounds: int = 3, bert_every: int = 12) -> dict[str, Any]:
    pairs = [(q.text, passage.text) for q in read_questions(file) for passage in q.passages]
    reader = Reader.load(model)
    contenders: dict[str, Callable[..., object]] = {
        "ours": reader.answer_many,
        "ours_with_kernels": Reader(load_model(model)).answer_many,
        "bert": _bert(),
    }
    for read in contenders.values():
        read(pairs[:8])

    rates: dict[str, dict[str, list[float]]] = {clock: defaultdict(list) for clock in _CLOCKS}
    for turn in range(rounds):
        for name, read in contenders.items():
            own = pairs[turn % bert_every :: bert_every] if name == "bert" else pairs
            for clock, seconds in _seconds(read, own).items():
                rates[clock][name].append(len(own) / seconds)

    results: dict[str, Any] = {"hardware": describe_device(torch.device("cpu"))}
    latencies = [_seconds(reader.answer, *pair) for pair in pairs[:300]]
    for clock in _CLOCKS:
        medians = {name: statistics.median(values) for name, values in rates[clock].items()}
        results[clock] = {
            "pairs_a_second": medians,
            "speedup": medians["ours"] / medians["bert"],
            "answer_ms": 1000 * statistics.median(each[clock] for each in latencies),
        }
    return results


def _bert() -> Callable[[Sequence[tuple[str, str]]], None]:
    from transformers import AutoModelForQuestionAnswering, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(BERT)
    model = AutoModelForQuestionAnswering.from_pretrained(BERT).eval()

    @torch.inference_mode()
    def read(pairs: Sequence[tuple[str, str]]) -> None:
        ordered = sorted(pairs, key=lambda pair: len(pair[0]) + len(pair[1]))
        for start in range(0, len(ordered), _BERT_BATCH):
            batch = ordered[start : start + _BERT_BATCH]
            model(**tokenizer(batch, padding=True, truncation=True, return_tensors="pt"))

    return read


def _seconds(work: Callable[..., object], *arguments: object) -> dict[str, float]:
    began = {name: clock() for name, clock in _CLOCKS.items()}
    work(*arguments)
    return {name: clock() - began[name] for name, clock in _CLOCKS.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("file", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--bert-every", type=int, default=12)
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))


if __name__ == "__main__":
    main()
