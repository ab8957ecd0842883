"""The machines that Ray has now, and those that its autoscaler can add."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import ray
import yaml

from pipeline.cluster.private import private_folder

_HEAD = "node:__internal_head__"


@dataclass(frozen=True)
class Node:
    cpus: int
    gpus: int
    running: bool = True


def supply() -> list[Node]:
    """Every node that the cluster can have at once."""
    alive = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    on_head = ray.remote(num_cpus=0, resources={_HEAD: 0.001})(_autoscaler_config)
    config = None if private_folder() else ray.get(on_head.remote())
    workers = [_node(resources) for resources in alive if _HEAD not in resources]
    return [*map(_node, alive), *startable(config or {}, workers)]


def startable(config: dict[str, Any], workers: list[Node]) -> list[Node]:
    """The nodes that the autoscaler's `config` allows on top of the running `workers`."""
    unclaimed = Counter(workers)
    limit = config.get("max_workers", 0)
    nodes = []
    for name, kind in config.get("available_node_types", {}).items():
        resources = kind.get("resources", {})
        most = kind.get("max_workers", 0 if name == config.get("head_node_type") else limit)
        present = min(most, unclaimed[_node(resources)])
        unclaimed[_node(resources)] -= present
        nodes += [_node(resources, running=False)] * (min(most, limit) - present)
    nodes.sort(key=lambda node: (node.gpus, node.cpus), reverse=True)
    return nodes[: max(0, limit - len(workers))]


def _node(resources: dict[str, float], running: bool = True) -> Node:
    return Node(int(resources.get("CPU", 0)), int(resources.get("GPU", 0)), running)


def _autoscaler_config() -> dict[str, Any] | None:
    """Ray publishes no node types, but its autoscaler's command line names their file."""
    gcs_port = ray.get_runtime_context().gcs_address.rpartition(":")[2]
    for process in psutil.process_iter(["cmdline"]):
        flags = dict(word.partition("=")[::2] for word in process.info["cmdline"] or [])
        path = flags.get("--autoscaling-config")
        if path and flags.get("--gcs-address", "").endswith(f":{gcs_port}"):
            return yaml.safe_load(Path(process.cwd(), Path(path).expanduser()).read_text())
    return None
