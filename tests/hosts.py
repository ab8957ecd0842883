"""Small machines for cluster tests: each has its own network, processes, /tmp and home.

They reach each other at most, and everything on one ends with it.
"""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

PROJECT = Path(__file__).parents[1]
HOME = "/tmp/home"
NAMESPACES = ["--net", "--pid", "--mount", "--uts"]
# A host's first process collects orphans, and ends when the test's process does.
INIT = (
    "import signal, sys; signal.signal(signal.SIGCHLD, signal.SIG_IGN); print(); sys.stdin.read()"
)
# With these, no client looks for credentials or a region at a metadata address.
DUMMY_AWS = {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_REGION": "us-east-1",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}


def can_make_hosts():
    tools = all(shutil.which(tool) for tool in ("unshare", "nsenter", "ip"))
    trial = ["unshare", *NAMESPACES, "--fork", "--mount-proc", "true"]
    return tools and subprocess.run(trial, capture_output=True).returncode == 0


needs_hosts = pytest.mark.skipif(not can_make_hosts(), reason="needs root and iproute2 on Linux")


class Host:
    def __init__(self, disk, env=None):
        """`disk` is the folder that the host sees as /tmp."""
        self.disk, self.home, self.ip = disk, disk / "home", "127.0.0.1"
        self.home.mkdir(parents=True)
        # Where this file is, Ray does not ask metadata addresses which cloud it is on.
        (self.home / "ray_bootstrap_config.yaml").write_text("{}")
        (disk / "hosts").write_text(f"127.0.0.1 localhost {disk.name}\n")
        (disk / "resolv.conf").write_text("")
        _install_ray_at_a_plain_path(disk)
        self.env = {
            "PATH": f"/tmp/bin:{Path(sys.executable).parent}:{os.environ['PATH']}",
            "PYTHONPATH": str(PROJECT),  # this checkout, whichever one is installed
            "HOME": HOME,
            "LANG": "C.UTF-8",
            "RAY_USAGE_STATS_ENABLED": "0",
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "MLFLOW_MODEL_CATALOG_URI": "",
            **DUMMY_AWS,
            **(env or {}),
        }
        steps = [["ip", "link", "set", "lo", "up"], ["hostname", disk.name]]
        steps += [
            ["mount", "--bind", disk / name, f"/etc/{name}"] for name in ("hosts", "resolv.conf")
        ]
        for kept in (PROJECT, Path(sys.prefix), Path(sys.base_prefix)):
            if kept.is_relative_to("/tmp"):
                inside = disk / kept.relative_to("/tmp")
                steps += [["mkdir", "-p", inside], ["mount", "--bind", kept, inside]]
        steps += [["mount", "--rbind", disk, "/tmp"], ["exec", sys.executable, "-uc", INIT]]
        script = " && ".join(shlex.join(map(str, step)) for step in steps)
        self._unshare = subprocess.Popen(
            ["unshare", *NAMESPACES, "--kill-child", "--mount-proc", "sh", "-c", script],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._unshare.stdout.readline() == b"\n"
        self.pid = psutil.Process(self._unshare.pid).children()[0].pid
        self._started = []

    def run(self, *command, env=None, check=True, timeout=240):
        result = subprocess.run(
            self._inside(command),
            env=self.env | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert not check or result.returncode == 0, result.stdout + result.stderr
        return result

    def start(self, *command, env=None):
        """Run in the background, with the output in a log on the host's disk."""
        log = self.disk / f"background-{len(self._started)}.log"
        with log.open("w") as file:
            self._started.append(
                subprocess.Popen(
                    self._inside(command),
                    env=self.env | (env or {}),
                    stdin=subprocess.DEVNULL,
                    stdout=file,
                    stderr=file,
                )
            )
        return log

    def wait_for_port(self, port):
        wait_until(lambda: self.run("ss", "-Hltn", f"sport = {port}").stdout, f"port {port}")

    def kill(self):
        """Pull the plug."""
        if self._unshare.poll() is None:
            os.kill(self.pid, signal.SIGKILL)
            self._unshare.communicate()
        for process in self._started:
            process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def _inside(self, command):
        enter = ["nsenter", f"--target={self.pid}", *NAMESPACES, "env", "-C", HOME]
        return [*enter, *map(str, command)]


def _install_ray_at_a_plain_path(disk):
    """`ray start` starts no worker if Python's path has a space, as a checkout's may."""
    (disk / "env").symlink_to(sys.prefix)
    python = Path("/tmp/env", Path(sys.executable).relative_to(sys.prefix))
    (disk / "bin").mkdir()
    (disk / "bin/ray").write_text(f"#!{python}\nfrom ray.scripts.scripts import main\nmain()\n")
    (disk / "bin/ray").chmod(0o755)


def connect(hub, *others):
    """Put the hosts on one network, 10.77.0.0/24, that leads nowhere else."""
    hosts = [hub, *others]
    for number, host in enumerate(hosts, 1):
        host.ip = f"10.77.0.{number}"
    hub.run("ip", "link", "add", "eth0", "type", "bridge")
    for number, host in enumerate(others):
        cable = f"ip link add port{number} type veth peer name eth0 netns {host.pid}"
        subprocess.run(["nsenter", f"--target={hub.pid}", "--net", *cable.split()], check=True)
        hub.run("ip", "link", "set", f"port{number}", "master", "eth0", "up")
    names = "".join(f"{host.ip} {host.disk.name}\n" for host in hosts)
    for host in hosts:
        (host.disk / "hosts").write_text(f"127.0.0.1 localhost\n{names}")
        host.run("ip", "address", "add", f"{host.ip}/24", "dev", "eth0")
        host.run("ip", "link", "set", "eth0", "up")
        # Ray learns its own address from the default route.
        host.run("ip", "route", "add", "default", "dev", "eth0")


def serve_s3(host, bucket):
    """Start an S3 server with one bucket, and return the setting that leads to it."""
    endpoint = f"http://{host.ip}:9000"
    host.start("python", "-m", "moto.server", "--host", host.ip, "--port", "9000")
    host.wait_for_port(9000)
    create = "import requests, sys; requests.put(sys.argv[1]).raise_for_status()"
    host.run("python", "-c", create, f"{endpoint}/{bucket}")
    return {"AWS_ENDPOINT_URL": endpoint}


def wait_until(condition, what, timeout=300):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.5)
    return result
