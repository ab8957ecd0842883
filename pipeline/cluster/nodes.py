"""The machines that Ray has now, and those that its autoscaler can add."""

import os
import re
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import ray
import yaml

from pipeline.cluster.private import private_folder
from pipeline.console import warn

_HEAD = "node:__internal_head__"
_REFUSAL = re.compile(r"Failed to launch \d+ nodes of type (\S+): (.+)")


@dataclass(frozen=True)
class Node:
    cpus: int
    gpus: int
    running: bool = True


def supply() -> list[Node]:
    """Every node that the cluster can have at once."""
    alive = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    config = {} if private_folder() else ray.get(_on_head(_autoscaler_config))
    workers = [_node(resources) for resources in alive if _HEAD not in resources]
    return [*map(_node, alive), *startable(config, workers)]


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


def show_refused_launches() -> None:
    """Until the driver disconnects, say why the cloud gives the autoscaler no machine."""
    _on_head(_follow_autoscaler_log)


def _on_head(function: Callable[[], Any]) -> ray.ObjectRef:
    return ray.remote(num_cpus=0, resources={_HEAD: 0.001})(function).remote()


def _autoscaler_file(flag: str) -> Path | None:
    """Ray publishes neither its node types nor its log, but the autoscaler's flags name both."""
    port = ray.get_runtime_context().gcs_address.rpartition(":")[2]
    for process in psutil.process_iter(["cmdline"]):
        flags = dict(word.partition("=")[::2] for word in process.info["cmdline"] or [])
        if "--autoscaling-config" in flags and flags.get("--gcs-address", "").endswith(f":{port}"):
            return Path(process.cwd(), Path(flags[flag]).expanduser())
    return None


def _autoscaler_config() -> dict[str, Any]:
    return yaml.safe_load(f.read_text()) if (f := _autoscaler_file("--autoscaling-config")) else {}


def _follow_autoscaler_log() -> None:
    """The autoscaler's status and events leave the cause out. What a task prints is relayed."""
    if not (folder := _autoscaler_file("--logs-dir")):
        return
    shown: set[tuple[str, str]] = set()
    with (folder / "monitor.log").open(errors="replace") as log:
        log.seek(0, os.SEEK_END)
        while True:
            for kind, cause in set(_REFUSAL.findall(log.read())) - shown:
                shown.add((kind, cause))
                warn(f"The autoscaler could not start a {kind} node, and keeps trying: {cause}")
            time.sleep(1)
