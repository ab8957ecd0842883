"""Runs the checks on every node. They reserve nothing, so a busy cluster can be checked too."""

import os
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError

from a3net.errors import InputError
from pipeline.cluster.nodes import supply
from pipeline.console import say
from pipeline.doctor import checks
from pipeline.doctor.checks import Finding, problem
from pipeline.storage import Location, StorageUnavailable

_NODE_ID = "ray.io/node-id"
_CHECK_SECONDS = 600  # the CPU kernels compile at first use


class _Process:
    def run(self, check: Callable[..., Any], *arguments: Any) -> Any:
        return check(*arguments)


@dataclass
class _Node:
    id: str
    name: str
    cpus: float
    gpus: int  # as Ray counts them
    cards: int = 0  # that passed their check
    processes: list[Any] = field(default_factory=list)

    def start(self, check: Callable[..., Any], *arguments: Any, process: int = 0) -> ray.ObjectRef:
        while len(self.processes) <= process:
            # A crash in one check leaves the next a new process.
            options = {"num_cpus": 0, "label_selector": {_NODE_ID: self.id}, "max_restarts": -1}
            self.processes.append(ray.remote(_Process).options(**options).remote())
        return self.processes[process].run.remote(check, *arguments)


def preflight(workspace: Location, wait_minutes: float) -> dict[str, Any]:
    """Every finding on the connected Ray, and whether all is well."""
    rows: list[dict[str, Any]] = []

    def note(node: str, check: str, finding: Finding) -> None:
        rows.append({"node": node, "check": check, **finding._asdict()})

    def on_each(check: str, started: Sequence[tuple[_Node, ray.ObjectRef]]) -> list[Finding]:
        say(f"Checking: {check}.")
        findings = [_finding(result) for _, result in started]
        named = zip((node.name for node, _ in started), findings, strict=True)
        for name, finding in dict.fromkeys(named):
            note(name, check, finding)
        return findings

    with _workers_started(wait_minutes) as started:
        if started:
            note("autoscaler", "start", started)
        nodes, versions = _running_nodes(), checks.installed_versions()
        on_each("versions", [(n, n.start(checks.check_versions, versions)) for n in nodes])
        cards = on_each("card", [(n, n.start(checks.check_cards, n.gpus)) for n in nodes])
        for node, finding in zip(nodes, cards, strict=True):
            node.cards = ray.get(node.start(checks.count_cards)) if finding.ok else 0
            if finding.ok and not node.cards:  # what Ray counted is Apple Silicon
                node.gpus = 0
        workers = [node for node in nodes if node.cpus]
        kernels = {True: checks.check_gpu_kernels, False: checks.check_cpu_kernels}
        usable = [node for node in workers if node.cards or not node.gpus]
        on_each("kernels", [(n, n.start(kernels[n.cards > 0])) for n in usable])
        if workers:
            on_each("all-reduce", _all_reduce(workers))
        elif not started:
            remedy = "Add a worker node, or let `--wait` start one."
            note("cluster", "workers", Finding(False, f"No running node has a CPU. {remedy}"))
        try:
            with _probe(workspace) as probe:
                on_each("workspace", [(n, n.start(checks.check_workspace, probe)) for n in nodes])
        except (InputError, StorageUnavailable) as error:
            note("driver", "workspace", Finding(False, str(error)))
    return {"ok": all(row["ok"] for row in rows), "checks": rows}


def _running_nodes() -> list[_Node]:
    return [
        _Node(
            node["NodeID"],
            f"{node['NodeManagerAddress']} ({node['NodeID'][-6:]})",
            node["Resources"].get("CPU", 0),
            int(node["Resources"].get("GPU", 0)),
        )
        for node in ray.nodes()
        if node["Alive"]
    ]


def _finding(result: ray.ObjectRef) -> Finding:
    try:
        return ray.get(result, timeout=_CHECK_SECONDS)
    except GetTimeoutError:
        return Finding(False, f"No answer in {_CHECK_SECONDS} s. A3NET_RAY_LOGS=1 shows Ray's log.")
    except RayError as error:
        return problem(error.cause if isinstance(error, RayTaskError) else error, checks.REINSTALL)


def _all_reduce(nodes: Sequence[_Node]) -> list[tuple[_Node, ray.ObjectRef]]:
    """Between all cards; with fewer than two, between the nodes' CPUs, or two processes of one."""
    ranks = [(node, card) for node in nodes for card in range(node.cards)]
    if not (on_cards := len(ranks) > 1):
        ranks = [(node, 0) for node in nodes] if len(nodes) > 1 else [(nodes[0], 0), (nodes[0], 1)]
    check, place, size = checks.check_all_reduce, ranks[0][0].start(checks.rendezvous), len(ranks)
    return [
        (node, node.start(check, place, rank, size, local if on_cards else None, process=local))
        for rank, (node, local) in enumerate(ranks)
    ]


@contextmanager
def _workers_started(wait_minutes: float) -> Iterator[Finding | None]:
    """Have the autoscaler bring the cluster to two workers, with GPUs if it has any, and keep
    them. Yields how that went, or None if there was nothing to start."""
    nodes = supply()
    resource = "GPU" if any(node.gpus for node in nodes) else "CPU"
    workers = [node for node in nodes if (node.gpus if resource == "GPU" else node.cpus)]
    missing = min(2, len(workers)) - sum(node.running for node in workers)
    if missing <= 0 or not wait_minutes:
        yield None
        return
    say(f"Waiting up to {wait_minutes:g} minutes for the autoscaler to start {missing} nodes.")
    new_node = {_NODE_ID: f"!in({','.join(node.id for node in _running_nodes())})"}
    group = ray.util.placement_group(
        [{resource: 0.01}] * missing, "STRICT_SPREAD", bundle_label_selector=[new_node] * missing
    )
    try:
        if group.wait(60 * wait_minutes):
            yield Finding(True, f"started {missing} nodes")
        else:
            yield Finding(
                False,
                f"{missing} nodes did not start in {wait_minutes:g} minutes. `ray monitor "
                "cluster.yaml` shows the autoscaler's log.",
            )
    finally:
        ray.util.remove_placement_group(group)


@contextmanager
def _probe(workspace: Location) -> Iterator[Location]:
    is_new = workspace.local and not workspace.exists()
    probe = workspace / f".probe-{uuid.uuid4().hex}"
    probe.write_bytes(b"probe")
    try:
        yield probe
    finally:
        probe.remove()
        if is_new:
            with suppress(OSError):
                os.rmdir(str(workspace))
