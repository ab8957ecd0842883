"""Pairs a second of `Reader.answer_many` against bert-base-chinese, and one answer's latency.

python -m benchmarks.predict MODEL TEST_FILE [--rounds 3] [--bert-every 12]

Both start from raw strings, in float32, in batches of similar length. Ours reads the whole file in
each round. BERT reads every twelfth pair, others in each round. Its answer head is untrained, which
costs the same time; decoding its spans is not even counted.
"""

import argparse
import json
import statistics
import time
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


def measure(model: Path, file: Path, rounds: int = 3, bert_every: int = 12) -> dict[str, Any]:
    ours, bert, questions = load_model(model), _bert(), list(read_questions(file))
    pairs = [(q.text, passage.text) for q in questions for passage in q.passages]
    reader = Reader(ours)
    reader.answer_many(pairs[:8])
    bert(pairs[:2])

    rates: dict[str, list[float]] = {"ours": [], "bert": []}
    for turn in range(rounds):
        sample = pairs[turn % bert_every :: bert_every]
        rates["ours"].append(len(pairs) / _seconds(reader.answer_many, pairs))
        rates["bert"].append(len(sample) / _seconds(bert, sample))
    medians = {name: statistics.median(values) for name, values in rates.items()}

    latencies = [1000 * _seconds(reader.answer, *pair) for pair in pairs[:300]]
    return {
        "hardware": describe_device(ours.device),
        "parameters": sum(parameter.numel() for parameter in ours.parameters()),
        "pairs_a_second": medians,
        "speedup": medians["ours"] / medians["bert"],
        "answer_ms": {
            "median": statistics.median(latencies),
            "95th_percentile": statistics.quantiles(latencies, n=20)[-1],
        },
    }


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


def _seconds(work: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("file", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--bert-every", type=int, default=12)
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))


if __name__ == "__main__":
    main()
