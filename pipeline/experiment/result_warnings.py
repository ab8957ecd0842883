"""What a user should know about how finished runs were made."""

from collections import Counter
from collections.abc import Iterable

from pipeline.console import warn
from pipeline.experiment.runs import RunFolder


def warn_of_slow_kernels(runs: Iterable[RunFolder]) -> None:
    causes = Counter((run.read("result") or {}).get("kernel_fallback") for run in runs)
    for cause in filter(None, causes):
        warn(
            f"{causes[cause]} of the runs trained on plain PyTorch, which is far slower than the "
            f"fused kernels: {cause} `a3net-pipeline doctor` names the remedy."
        )
