"""Proves a card in under eight minutes, and writes the figures to one JSON file.

It runs the tests in tests/gpu, and times a step against cuDNN's LSTM. With DATA it also trains
`plus` and `paper` for an epoch against the CPU, lets trials share the card, and projects the hours
of the full study. docs/gpu.md lists the packages that it needs.
"""

import argparse
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import torch

from a3net.nn.devices import cuda_problem
from benchmarks import gpu_step
from benchmarks.contest import hardware
from pipeline.training.device import describe_kernels, prepare_device
from pipeline.training.distributed import ProcessGroup

FORMAT = 1
MINUTES = 7.5  # and half a minute to start and end
SHARING = 1, 2, 4, 8
_ROOT = Path(__file__).parents[1]


class OutOfTime(BaseException):
    """Like Ctrl-C, it passes every `except Exception`."""


def prove(stages: dict[str, Callable[[], Any]], minutes: float) -> dict[str, Any]:
    """Each stage's result. One that fails, or that the time does not reach, is in `unfinished`."""
    result: dict[str, Any] = {"unfinished": dict.fromkeys(stages, "out of time"), "seconds": {}}
    with _time_limit(60 * minutes):
        for name, stage in stages.items():
            print(f"Stage: {name}", file=sys.stderr)
            began = time.monotonic()
            try:
                result[name] = stage()
                del result["unfinished"][name]
            except Exception as error:
                traceback.print_exc()
                result["unfinished"][name] = f"{type(error).__name__}: {error}"
            result["seconds"][name] = time.monotonic() - began
    return result


@contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    def interrupt(*_: object) -> None:
        raise OutOfTime

    before = signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        yield
    except OutOfTime:
        pass
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def run_tests() -> str:
    """Those that stand in for a card, in Triton's interpreter, are left out."""
    arguments = ["-q", "--confcutdir=tests/gpu", "--ignore=tests/gpu/test_no_card.py", "tests/gpu"]
    command = [sys.executable, "-m", "pytest", *arguments]
    run = subprocess.run(command, cwd=_ROOT, stdout=subprocess.PIPE, text=True)
    print(run.stdout, file=sys.stderr)
    summary = run.stdout.strip().rpartition("\n")[2]
    if run.returncode:
        raise AssertionError(summary)
    return summary


@contextmanager
def training_stages(
    data: Path, device: str, sharing: Sequence[int] = SHARING, settings: Sequence[str] = ()
) -> Iterator[dict[str, Callable[[], Any]]]:
    """The stages that need data. They train in processes of their own, as trials do."""
    from benchmarks import gpu_training as training  # only these need more than torch

    others, made = multiprocessing.active_children(), {}
    pool = ProcessPoolExecutor(max(sharing), multiprocessing.get_context("spawn"))
    with tempfile.TemporaryDirectory() as folder:

        def prepare() -> dict[str, int]:
            dataset = training.prepare_data(data, Path(folder))
            made["setup"] = training.Setup(dataset, device, settings)
            return {name: len(dataset.split(name)) for name in dataset.splits}

        def study() -> dict[str, Any]:
            rates = training.share_the_card(made["setup"], pool, sharing)
            runs = training.time_the_study(made["setup"], pool)
            hours = training.projected_hours(runs, rates)
            return {"steps_a_second": rates, "runs": runs, "size": training.WEBQA, "hours": hours}

        try:
            yield {
                "passages": prepare,
                "losses": lambda: training.compare_losses(made["setup"], pool),
                "study": study,
            }
        finally:
            for process in set(multiprocessing.active_children()) - set(others):
                process.kill()
            pool.shutdown(cancel_futures=True)


def faults(result: dict[str, Any]) -> list[str]:
    found = [f"Stage '{name}' is unfinished: {why}" for name, why in result["unfinished"].items()]
    if cause := result.get("card", {}).get("kernel_fallback"):
        found.append(f"The kernels fell back: {cause}")
    differing = [name for name, losses in result.get("losses", {}).items() if not losses["agree"]]
    return found + [f"The losses of {name} differ from the CPU's." for name in differing]


def report(result: dict[str, Any]) -> str:
    lines = [gpu_step.report(result["step"]), ""] if "step" in result else []
    for preset, losses in result.get("losses", {}).items():
        cpu, card = (losses[device]["epoch"] for device in ("cpu", "card"))
        lines.append(f"Loss of one epoch of {preset}: {card:.4f}, and on the CPU {cpu:.4f}")
    if study := result.get("study"):
        lines += ["", "| Trials on the card | Steps a second | Full study, projected |"]
        lines += ["| ---: | ---: | ---: |"]
        lines += [
            f"| {trials} | {rate:.1f} | {study['hours'][trials]:.1f} hours |"
            for trials, rate in study["steps_a_second"].items()
        ]
        lines += [f"The projection assumes {study['size']['epochs']} epochs a run.", ""]
    return "\n".join([*lines, *(faults(result) or ["Every stage passed."])])


def _describe_card() -> dict[str, Any]:
    card = prepare_device("cuda", torch.get_num_threads())
    described = {"hardware": hardware(card), "cores": os.cpu_count()}
    return described | describe_kernels(card, ProcessGroup())


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, metavar="DATA", help="WebQA, or a part of it")
    parser.add_argument("--out", type=Path, default=Path("gpu.json"), help="default: gpu.json")
    parser.add_argument("--minutes", type=float, default=MINUTES, help="stop after so many")
    parser.add_argument("--rounds", type=int, default=gpu_step.ROUNDS, help="batches of each order")
    parser.add_argument("--json", action="store_true", help="print the file's content")
    options = parser.parse_args()
    if options.data and not options.data.exists():
        parser.error(f"{options.data} does not exist.")
    if not os.access(options.out.parent, os.W_OK) or options.out.is_dir():
        parser.error(f"{options.out} cannot be written.")
    if problem := cuda_problem():
        parser.error(f"{problem} On a CPU, run benchmarks.step instead.")

    with training_stages(options.data, "cuda") if options.data else nullcontext({}) as training:
        stages = {"card": _describe_card, "tests": run_tests, **training}
        stages["step"] = lambda: gpu_step.measure(torch.device("cuda", 0), options.rounds)
        result = prove(stages, options.minutes)
    text = json.dumps({"format": FORMAT, "passed": not faults(result), **result}, indent=2)
    options.out.write_text(text + "\n")
    print(text if options.json else f"{report(result)}\nThe figures are in {options.out}")
    sys.exit(bool(faults(result)))


if __name__ == "__main__":
    main()
