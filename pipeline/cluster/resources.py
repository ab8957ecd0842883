"""What each training worker reserves, and how many trials run at once."""

from dataclasses import dataclass
from typing import Literal

from a3net.errors import InputError
from a3net.nn.devices import check_device, cuda_problem, find_device, is_mac
from pipeline.cluster.nodes import Node, supply
from pipeline.cluster.private import private_folder
from pipeline.console import say, warn

# Beside a GPU, cores only assemble batches.
_MOST_CORES_BESIDE_A_GPU = 4


@dataclass(frozen=True)
class Placement:
    device: Literal["cpu", "cuda"]
    cpus: int  # For each worker; also its number of threads.
    gpus: float  # For each worker.
    concurrent: int  # Trials that fit at once with all their workers, so that none deadlocks.

    @property
    def resources(self) -> dict[str, float]:
        """One worker's, as Ray names them."""
        return {"CPU": self.cpus, **({"GPU": self.gpus} if self.gpus else {})}


def plan(device: str, workers: int, trials: int = 1, trials_per_gpu: int = 1) -> Placement:
    """Fit `trials` runs of `workers` workers each onto the connected Ray, or say why not."""
    nodes = supply()
    is_alone = len(nodes) == 1  # then the workers have this process's PyTorch
    if is_alone and device == "cuda":
        find_device(device)
    elif is_alone and device == "auto" and is_mac():
        device = "cpu"
    elif is_alone and device == "auto" and nodes[0].gpus and (problem := cuda_problem()):
        warn(f"The GPU is not used. {problem}")
        device = "cpu"
    placement = fit(nodes, device, workers, trials, trials_per_gpu)
    wanted = placement.concurrent * workers
    ready = _places([node for node in nodes if node.running], placement.cpus, placement.gpus)
    if ready < wanted:
        say(
            f"Waiting for the autoscaler: there is room for {ready} of {wanted} workers now. "
            "New nodes take some minutes; `ray monitor cluster.yaml` shows how far they are."
        )
    return placement


def fit(
    nodes: list[Node], device: str, workers: int, trials: int = 1, trials_per_gpu: int = 1
) -> Placement:
    check_device(device)
    with_gpus = [node for node in nodes if node.gpus and node.cpus]
    if device == "cpu" or (device == "auto" and not with_gpus):
        return _on_cpus(nodes, workers, max(1, trials))
    return _on_gpus(with_gpus, workers, max(1, trials), trials_per_gpu)


def _on_cpus(nodes: list[Node], workers: int, trials: int) -> Placement:
    cores = sum(node.cpus for node in nodes)
    if cores < workers:
        way_out = f"Use --workers {cores} or fewer." if cores else "Add a node that has CPUs."
        raise InputError(f"--workers {workers} needs a core for each, and {_has(cores)}. {way_out}")
    if trials > 1:
        return Placement("cpu", 1, 0.0, min(trials, cores // workers))
    return Placement("cpu", max(1, max(node.cpus for node in nodes) // workers), 0.0, 1)


def _on_gpus(nodes: list[Node], workers: int, trials: int, trials_per_gpu: int) -> Placement:
    if not nodes:
        raise InputError(f"--device cuda needs a GPU, and {_has(0)}. Use --device cpu.")
    if workers > 1 and trials_per_gpu > 1:
        raise InputError(
            "Two workers of one run cannot share a GPU. Set --workers or --trials-per-gpu to 1."
        )
    if trials_per_gpu > 100:
        raise InputError("--trials-per-gpu can be 100 at most.")
    # Ray counts in ten-thousandths; rounding up would leave the last trial without room.
    share = 10_000 // trials_per_gpu / 10_000
    spare = min(node.cpus // (node.gpus * trials_per_gpu) for node in nodes)
    cpus = max(1, min(spare, _MOST_CORES_BESIDE_A_GPU))
    places = _places(nodes, cpus, share)
    if places < workers:
        raise InputError(
            f"--workers {workers} needs a GPU and a core for each, and {_has(places)}. "
            f"Use --workers {places} or fewer."
        )
    return Placement("cuda", cpus, share, min(trials, places // workers))


def _places(nodes: list[Node], cpus: int, gpus: float) -> int:
    """How many workers of this size the nodes hold."""
    if not gpus:
        return sum(node.cpus // cpus for node in nodes)
    return sum(min(node.cpus // cpus, node.gpus * int(1 / gpus + 1e-6)) for node in nodes)


def _has(count: int) -> str:
    place = "this machine has {}" if private_folder() else "the cluster has {} at its largest"
    return place.format(count or "none")
