"""A real folder: its questions right, and the cost of building, keeping and serving its index.

python -m benchmarks.folders MODEL FOLDER QUESTIONS [--copies 1 10]

QUESTIONS has JSON lines with `question` and `answers`, and may have `folder`, the name of the
folder that a question is about. Seconds are CPU seconds, except for a served question.
"""

import argparse
import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from a3net import Documents, Reader
from benchmarks.answers import holds

_LOAD = """import sys, time
from a3net import Documents
import a3net.documents.store
began = time.process_time()
Documents.load(sys.argv[1], index=sys.argv[2])
print(time.process_time() - began)"""


def measure(model: Path, folder: Path, questions: Path, copies: Sequence[int]) -> dict[str, Any]:
    lines = map(json.loads, questions.read_text("utf-8").splitlines())
    asked = [q for q in lines if q["answers"] and q.get("folder", folder.name) == folder.name]
    texts = [question["question"] for question in asked]
    with tempfile.TemporaryDirectory() as scratch:
        index = Path(scratch, "index")
        reader, documents = Reader.load(model), Documents.load(folder, index=index)
        answers = reader.answer_many([(text, documents) for text in texts])
        right = sum(
            any(holds(best.text, question["answers"]) for best in found)
            for question, found in zip(asked, answers, strict=True)
        )
        command = ["-m", "jobs", "answer", model, "--question", texts[0], "--document", folder]
        return {
            "questions": {"right": right, "all": len(asked)},
            "command": {
                "without_index": _run(*command)[1],
                "kept_index": _run(*command, "--index", index)[1],
            },
            "question_ms": _served(
                [model, "--document", folder, "--index", index],
                texts,
                lambda text: reader.answer(text, documents),
            ),
            "copies": {count: _builds(folder, count) for count in copies},
        }


def _builds(folder: Path, copies: int) -> dict[str, Any]:
    """Of `Documents.load` alone, though memory is the whole process's."""
    with tempfile.TemporaryDirectory() as scratch:
        documents, index = Path(scratch, "documents"), Path(scratch, "index")
        for number in range(copies):
            shutil.copytree(folder, documents / str(number))

        def load() -> dict[str, float]:
            output, cost = _run("-c", _LOAD, documents, index)
            return cost | {"seconds": float(output)}

        costs: dict[str, Any] = {"full": load(), "unchanged": load()}
        with min([*documents.rglob("*.md"), *documents.rglob("*.txt")]).open("ab") as file:
            file.write(b"\nChanged.\n")
        costs["one_changed"] = load()
        return costs | {"index_mb": sum(file.stat().st_size for file in index.iterdir()) / 1e6}


def _run(*arguments: object) -> tuple[bytes, dict[str, float]]:
    # A child's peak memory starts at its parent's, so a small process stands between them.
    wrapper = "import resource, subprocess, sys; subprocess.check_call(sys.argv[1:]); "
    wrapper += "print(*resource.getrusage(resource.RUSAGE_CHILDREN)[:3])"
    words = [sys.executable, "-c", wrapper, sys.executable, *map(str, arguments)]
    output, _, usage = subprocess.check_output(words).rstrip().rpartition(b"\n")
    user, system, peak = map(float, usage.split())
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e3)
    return output, {"seconds": user + system, "peak_memory_mb": megabytes}


def _served(
    arguments: Sequence[object], texts: Sequence[str], answer: Callable[[str], object]
) -> dict[str, float]:
    """Medians, with the two ways of asking taking turns."""
    words = [sys.executable, "-m", "jobs", "serve", *map(str, arguments), "--port", "0"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as server:
        try:
            addresses = (re.search(r"http://([\d.:]+)/", line) for line in server.stderr or ())
            connection = HTTPConnection(next(filter(None, addresses))[1])

            def post(text: str) -> None:
                connection.request("POST", "/answer", json.dumps({"question": text}))
                assert json.load(connection.getresponse())["related"]

            times = [[_ms(ask, text) for ask in (answer, post)] for text in [*texts] * 5]
        finally:
            server.terminate()
    direct, served = map(statistics.median, zip(*times, strict=True))
    return {"reader": direct, "served": served}


def _ms(ask: Callable[[str], object], text: str) -> float:
    began = time.perf_counter()
    ask(text)
    return 1000 * (time.perf_counter() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    for name in "model", "folder", "questions":
        parser.add_argument(name, type=Path)
    parser.add_argument("--copies", type=int, nargs="*", default=[1, 10], help="of the folder")
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))


if __name__ == "__main__":
    main()
