"""Finds out, before any work, whether every node has the same workspace folder and code."""

import hashlib
import os
import uuid
from importlib.util import find_spec
from pathlib import Path

import ray

from a3net.errors import InputError
from pipeline.cluster.nodes import supply
from pipeline.console import say
from pipeline.storage import Location

_NODE_ID = "ray.io/node-id"


def check_shared(workspace: Location) -> None:
    """Write a file here and look for it from the other nodes: a path alone proves nothing."""
    if not workspace.local:
        return
    here, others = ray.get_runtime_context().get_node_id(), _other_nodes()
    look = ray.remote(_blind_node)
    lookers = [look.options(num_cpus=0, label_selector={_NODE_ID: node}) for node in others]
    if not others and any(node.cpus and not node.running for node in supply()):
        say(
            f"Waiting for the autoscaler to start a node, to check that it shares {workspace}. "
            "An s3:// workspace needs no check."
        )
        lookers = [look.options(num_cpus=0.01, label_selector={_NODE_ID: f"!{here}"})]
    probe = workspace / f".probe-{uuid.uuid4().hex}"
    probe.write_bytes(b"")
    try:
        blind = sorted(filter(None, ray.get([each.remote(str(probe)) for each in lookers])))
    finally:
        probe.remove()
    if blind:
        raise InputError(
            f"The workspace {workspace} is a folder that other nodes of the cluster do not see "
            f"({', '.join(blind)}). Use --workspace s3://bucket/prefix, or a folder that every "
            "node mounts at the same path."
        )


def check_same_code() -> None:
    """Only the call that connects to Ray can send code to its nodes."""

    def checksum() -> str:  # nested, so that it travels to a node that lacks this module
        digest = hashlib.sha256()
        for spec in map(find_spec, ("a3net", "pipeline")):
            for file in (
                sorted(Path(spec.origin).parent.rglob("*.py")) if spec and spec.origin else ()
            ):
                digest.update(file.read_bytes())
        return digest.hexdigest()

    ask = ray.remote(checksum)
    asked = [ask.options(num_cpus=0, label_selector={_NODE_ID: n}).remote() for n in _other_nodes()]
    if asked and set(ray.get(asked)) != {checksum()}:
        raise InputError(
            "Other nodes of the Ray that you started lack this version of a3net-pipeline. Install "
            "it there, or call ray.shutdown() and give Workspace the address, which sends the code."
        )


def _other_nodes() -> list[str]:
    here = ray.get_runtime_context().get_node_id()
    return [node["NodeID"] for node in ray.nodes() if node["Alive"] and node["NodeID"] != here]


def _blind_node(path: str) -> str | None:
    """This node's address, if it does not see the file."""
    return None if os.path.exists(path) else ray.util.get_node_ip_address()
