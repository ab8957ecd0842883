"""Finds out, before any work, whether every node sees the same workspace folder."""

import os
import uuid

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
    here = ray.get_runtime_context().get_node_id()
    others = [node["NodeID"] for node in ray.nodes() if node["Alive"] and node["NodeID"] != here]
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


def _blind_node(path: str) -> str | None:
    """This node's address, if it does not see the file."""
    return None if os.path.exists(path) else ray.util.get_node_ip_address()
