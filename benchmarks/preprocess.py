"""`preprocess` on raw text of WebQA's size, against a one-process jieba loop.

    python -m benchmarks.preprocess DATA/webqa-mini [--scales 0.1 1] [--keep FOLDER] [--reading]

The text is webqa-mini's, repeated. Neither side remembers a text that it has seen, so repeats cost
as much as new text. The whole command is timed, Ray's start and the writing of shards included.
The loop is timed alone: its texts are in memory, its dictionary is loaded, and it keeps nothing.
With --reading, only the reading of the training file is timed, against `json.load`.
"""

import argparse
import itertools
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from pipeline.ingest import read_questions

QUESTIONS, PASSAGES = 36_000, 450_000
_EVALUATION_FILES = ("me_validation.ann.json", "me_test.ann.json")


def replicate(mini: Path, folder: Path, scale: float) -> list[str]:
    """Write `scale` times WebQA's training set, made from `mini`'s. Returns the texts written.

    A question gets 12.5 passages on average, as in WebQA: its own, repeated or cut short. Only the
    questions that have several are used, as the others are evaluation pairs with shorter passages.
    """
    records = json.loads((mini / "me_train.json").read_bytes()).values()
    originals = itertools.cycle(record for record in records if len(record["evidences"]) > 1)
    copies, texts = {}, []
    for number, record in zip(range(round(scale * QUESTIONS)), originals, strict=False):
        size = (number + 1) * PASSAGES // QUESTIONS - number * PASSAGES // QUESTIONS
        evidences = list(itertools.islice(itertools.cycle(record["evidences"].values()), size))
        copies[f"Q{number}"] = {
            "question": record["question"],
            "evidences": {f"Q{number}#{n}": evidence for n, evidence in enumerate(evidences)},
        }
        texts += [record["question"], *(evidence["evidence"] for evidence in evidences)]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "me_train.json").write_bytes(json.dumps(copies, ensure_ascii=False).encode())
    for name in _EVALUATION_FILES:
        shutil.copyfile(mini / name, folder / name)
        for record in json.loads((mini / name).read_bytes()).values():
            texts += [record["question"], *(e["evidence"] for e in record["evidences"].values())]
    return texts


def time_jieba(texts: Sequence[str]) -> dict[str, float]:
    import jieba

    jieba.setLogLevel("ERROR")
    tokenizer = jieba.Tokenizer()
    with tempfile.TemporaryDirectory() as tokenizer.tmp_dir:
        tokenizer.initialize()
    began, cpu_before = time.perf_counter(), time.thread_time()
    for text in texts:
        tokenizer.lcut(text)
    return {"seconds": time.perf_counter() - began, "cpu_seconds": time.thread_time() - cpu_before}


def time_command(source: Path, workspace: Path) -> dict[str, float]:
    """CPU time and resident memory are sampled from every process, Ray's among them."""
    shutil.rmtree(workspace / "data", ignore_errors=True)
    arguments = ["preprocess", str(source), "--workspace", str(workspace)]
    cpu: dict[int, float] = {}
    largest = together = 0
    began = time.perf_counter()
    command = psutil.Popen([sys.executable, "-m", "jobs", *arguments], stdout=subprocess.DEVNULL)
    while command.poll() is None:
        now = 0
        for process in [command, *command.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                cpu[process.pid] = sum(process.cpu_times()[:2])
                largest = max(largest, _peak_memory(process))
                memory = process.memory_full_info()
                now += getattr(memory, "pss", memory.uss)  # shared pages count once
        together = max(together, now)
        time.sleep(0.25)
    if command.returncode:
        raise RuntimeError(f"preprocess exited with {command.returncode}")
    return {
        "seconds": time.perf_counter() - began,
        "cpu_seconds": sum(cpu.values()),
        "largest_process_mb": largest / 1e6,
        "all_processes_mb": together / 1e6,
    }


def _peak_memory(process: psutil.Process) -> int:
    """Linux keeps each process's peak, so none falls between two samples."""
    with suppress(OSError, IndexError):
        status = Path(f"/proc/{process.pid}/status").read_text()
        return 1024 * int(status.split("VmHWM:")[1].split()[0])
    return process.memory_info().rss


def measure(
    mini: Path, scales: Sequence[float] = (0.1, 1.0), repeats: int = 1, keep: Path | None = None
) -> dict[str, Any]:
    """Medians for each scale. With `keep`, the workspaces stay there, as `scale-0.1` and so on."""
    results = []
    for scale in scales:
        with tempfile.TemporaryDirectory() as scratch:
            source = Path(scratch, "replicated")
            workspace = Path(keep or scratch).resolve() / f"scale-{scale:g}"
            texts = replicate(mini, source, scale)
            turns = [(time_jieba(texts), time_command(source, workspace)) for _ in range(repeats)]
        loop, command = (
            {key: statistics.median(run[key] for run in runs) for key in runs[0]}
            for runs in zip(*turns, strict=True)
        )
        results.append(
            {
                "scale": scale,
                "texts": len(texts),
                "characters": sum(map(len, texts)),
                "jieba": loop,
                "preprocess": command,
                "speedup": loop["seconds"] / command["seconds"],
                "workspace": str(workspace) if keep else None,
            }
        )
    return {"sizes": results}


def measure_reading(mini: Path, scales: Sequence[float], repeats: int = 1) -> dict[str, Any]:
    """Median CPU seconds for each scale, the two taking turns."""

    def seconds(read: Callable[[], object]) -> float:
        began = time.process_time()
        read()
        return time.process_time() - began

    results = []
    for scale in scales:
        with tempfile.TemporaryDirectory() as scratch:
            replicate(mini, Path(scratch), scale)
            file = Path(scratch, "me_train.json")
            readers = (
                lambda file=file: json.loads(file.read_bytes()),
                lambda file=file: sum(1 for _ in read_questions(file)),
            )
            turns = [list(map(seconds, readers)) for _ in range(repeats)]
        plain, ours = map(statistics.median, zip(*turns, strict=True))
        results.append({"scale": scale, "json": plain, "reading": ours, "ratio": ours / plain})
    return {"sizes": results}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("mini", type=Path, help="the webqa-mini folder")
    parser.add_argument("--scales", type=float, nargs="+", default=[0.1, 1.0])
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the workspaces here")
    parser.add_argument("--reading", action="store_true", help="time only the reading")
    given = parser.parse_args()
    sizes = given.mini, given.scales, given.repeats
    result = measure_reading(*sizes) if given.reading else measure(*sizes, given.keep)
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
