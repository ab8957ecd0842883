"""The time and memory of indexing, and a question's time over many passages against one.

python -m benchmarks.documents MODEL FILE [--sizes 10000 100000]

The file's own passages come first. The rest are made of its sentences, drawn at random.
"""

import argparse
import json
import random
import resource
import statistics
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from a3net import Documents, Reader
from a3net.text.punctuation import sentence_bounds
from pipeline.ingest import read_questions

SIZES = 10_000, 100_000
_ASKED = 200


def measure(model: Path, file: Path, sizes: Sequence[int] = SIZES) -> dict[str, Any]:
    reader, questions, draw = Reader.load(model), list(read_questions(file)), random.Random(0)
    own = [question.passages[0].text for question in questions]
    sentences = [text[start:end] for text in own for start, end in sentence_bounds(text)]
    texts = own + ["".join(draw.sample(sentences, 3)) for _ in range(max(sizes) - len(own))]
    reader.answer(questions[0].text, own)  # loads the kernels and the ranker

    def seconds(question: str, passages: str | Documents) -> float:
        began = time.perf_counter()
        reader.answer(question, passages)
        return time.perf_counter() - began

    results = {}
    for size in sorted(sizes):
        began = time.perf_counter()
        documents = Documents(texts[:size])
        indexing = time.perf_counter() - began
        times = [
            (seconds(question.text, passage), seconds(question.text, documents))
            for question, passage in zip(questions[:_ASKED], own, strict=False)
        ]
        one, many = map(statistics.fmean, zip(*times, strict=True))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        results[str(size)] = {
            "characters": sum(map(len, texts[:size])),
            "indexing_seconds": indexing,
            "peak_memory_mb": peak / (1e6 if sys.platform == "darwin" else 1e3),
            "question_ms": {"one_passage": 1000 * one, "all": 1000 * many},
            "ratio": many / one,
        }
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("file", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))


if __name__ == "__main__":
    main()
