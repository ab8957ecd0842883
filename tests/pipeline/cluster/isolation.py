"""Runs a command where nothing can leave the machine, and reports what tried to."""

import ipaddress
import os
import re
import shutil
import subprocess
import tempfile

import pytest

# The namespace has loopback only, so even an unguarded command reaches nothing.
UNSHARE = ["unshare", "--net", "--map-root-user"] if os.geteuid() else ["unshare", "--net"]
TRACE = "connect,sendto,sendmsg,sendmmsg,bind,listen"
ADDRESS = re.compile(r'inet_addr\("([^"]+)"\)|inet_pton\(AF_INET6, "([^"]+)"')
LISTENER = re.compile(r"listen\(\d+<TCP(?:v6)?:\[\[?(.+?)\]?:\d+\]>")


def can_isolate():
    tools = all(shutil.which(tool) for tool in ("unshare", "ip", "strace"))
    trial = [*UNSHARE, "strace", "-o", os.devnull, "true"]
    return tools and subprocess.run(trial, capture_output=True).returncode == 0


needs_isolation = pytest.mark.skipif(
    not can_isolate(), reason="needs strace, iproute2 and network namespaces"
)


def attempts_to_leave(command, folder):
    """Every call, by any process of the command, that sends or listens beyond loopback."""
    trace = folder / "trace"
    strace = ["strace", "-f", "--seccomp-bpf", "-qq", "-yy", "-s0", f"-etrace={TRACE}", "-o", trace]
    with tempfile.TemporaryDirectory(dir="/tmp") as temporary:
        result = subprocess.run(
            [*UNSHARE, "sh", "-c", 'ip link set lo up && exec "$@"', "-", *strace, *command],
            cwd=folder,
            # None of the caller's settings, which could hide what a user's first run does.
            env={name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
            | {"HOME": str(folder), "RAY_TMPDIR": temporary},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=900,
        )
    assert result.returncode == 0, result.stderr
    calls = trace.read_text().splitlines()
    assert any(map(LISTENER.search, calls)), "the trace shows no server, so it has missed Ray"

    attempts = set()
    for call in calls:
        if listener := LISTENER.search(call):
            attempts |= {f"listen {listener[1]}"} if not is_loopback(listener[1]) else set()
        elif " bind(" not in call:
            addresses = [v4 or v6 for v4, v6 in ADDRESS.findall(call)]
            # A name server on loopback passes the question on.
            leaves = [each for each in addresses if not is_loopback(each) or "htons(53)" in call]
            attempts |= {f"reach {address}" for address in leaves}
    return attempts


def is_loopback(text):
    address = ipaddress.ip_address(text)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback
