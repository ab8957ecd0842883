"""A real `ray up` runs cluster.yaml's mounts, set-up and start commands, over SSH, on bare hosts.

Only the provider differs from AWS. The hosts have no internet, so pip installs from wheels that
are fetched first and kept in pytest's cache.
"""

import json
import shutil
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from tests.hosts import DUMMY_AWS, HOME, PROJECT, Host, connect, needs_hosts, serve_s3, wait_until

SSHD = "/usr/sbin/sshd"
pytestmark = [
    pytest.mark.slow,
    needs_hosts,
    pytest.mark.skipif(not all(map(shutil.which, [SSHD, "rsync"])), reason="needs sshd and rsync"),
]


@pytest.fixture
def wheels(request):
    folder = request.config.cache.mkdir("wheels")
    settings = tomllib.loads((PROJECT / "pyproject.toml").read_text())
    project = settings["project"]
    wanted = project["dependencies"] + project["optional-dependencies"]["aws"]
    wanted += settings["build-system"]["requires"]
    constraints, fetched = PROJECT / "constraints.txt", folder / "fetched.txt"
    order = f"{wanted}\n{constraints.read_text()}"
    if not fetched.exists() or fetched.read_text() != order:
        fetch = [sys.executable, "-m", "pip", "wheel", "-q", "-c", constraints]
        subprocess.run([*fetch, "-w", folder, "-f", folder, *wanted], check=True)
        fetched.write_text(order)
    return folder


def boot(host, public_key, wheels):
    """Like a fresh image: Python, an SSH server, and a user with no packages."""
    (host.disk / "passwd").write_text(
        f"ubuntu:*:0:0::{HOME}:/bin/bash\nsshd:*:65534:65534::/run/sshd:/bin/false\n"
    )
    (host.disk / "authorized_keys").write_text(public_key)
    profile = DUMMY_AWS | {
        "PATH": f"{Path(sys.base_prefix, 'bin')}:/usr/sbin:/usr/bin:/sbin:/bin",
        "PIP_CONFIG_FILE": "/dev/null",
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": wheels.as_uri(),  # pip splits this at spaces
        "PIP_COMPILE": "0",
    }
    lines = [f"export {name}='{value}'\n" for name, value in profile.items()]
    (host.home / ".bash_profile").write_text("".join(lines))
    (host.home / ".bashrc").touch()
    host.run("mount", "--bind", "/tmp/passwd", "/etc/passwd")
    host.run("sh", "-c", "mount -t tmpfs none /run && mkdir /run/sshd")
    host.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "/tmp/host_key")
    options = ["AuthorizedKeysFile=/tmp/authorized_keys", "StrictModes=no", "UsePAM=no"]
    host.start(SSHD, "-De", "-f", "/dev/null", "-h", "/tmp/host_key", *(f"-o{o}" for o in options))
    host.wait_for_port(22)


def record_head(head):
    """The `local` provider never notes its own head, and the autoscaler would wait for it."""
    tags = {
        "ray-node-type": "head",
        "ray-user-node-type": "local.cluster.node",
        "ray-node-name": "ray-a3net-head",
        "ray-node-status": "up-to-date",
    }
    (head.disk / "ray").mkdir()
    state = {head.ip: {"state": "running", "tags": tags}}
    (head.disk / "ray/cluster-a3net.state").write_text(json.dumps(state))


def test_ray_up_builds_a_cluster_that_runs_a_job(tmp_path, wheels):
    with ExitStack() as stack:
        laptop, head, worker = (
            stack.enter_context(Host(tmp_path / name)) for name in ("laptop", "head", "worker")
        )
        for host in (head, worker):
            stack.callback(shutil.rmtree, host.home / "venv", ignore_errors=True)
        connect(laptop, head, worker)
        laptop.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key")
        for host in (head, worker):
            boot(host, (laptop.home / "key.pub").read_text(), wheels)
        record_head(head)

        config = yaml.safe_load((PROJECT / "cluster.yaml").read_text())
        del config["available_node_types"], config["head_node_type"]
        # This provider counts the head as one of its workers, so the second address stays unused.
        addresses = [worker.ip, "10.77.0.99"]
        config["provider"] = {"type": "local", "head_ip": head.ip, "worker_ips": addresses}
        config["auth"]["ssh_private_key"] = f"{HOME}/key"
        config["max_workers"] = 2
        (laptop.home / "cluster.yaml").write_text(yaml.safe_dump(config))

        def launcher(action, *more):
            return ["env", "-C", PROJECT, "ray", action, f"{HOME}/cluster.yaml", *more]

        def listening(host):
            return host.run("ss", "-Hltnp").stdout

        laptop.run(*launcher("up", "--yes"), timeout=1800)
        wait_until(lambda: "raylet" in listening(worker), "the head to set up its worker", 900)
        assert (worker.home / "venv/bin/a3net-pipeline").exists()
        dashboard = [line.split()[3] for line in listening(head).splitlines() if ":8265 " in line]
        assert dashboard == ["127.0.0.1:8265"]

        laptop.start(*launcher("dashboard"))
        laptop.wait_for_port(8265)
        env = serve_s3(laptop, "bucket") | {"A3NET_WORKSPACE": "s3://bucket/work"}
        job = laptop.run(
            "a3net-pipeline", "submit", "--", "preprocess", "--sample", "--json", env=env
        )
        result, _ = json.JSONDecoder().raw_decode(job.stdout[job.stdout.index("{\n") :])
        assert result["splits"]["train"]["questions"] > 0

        laptop.run(*launcher("down", "--yes"))
        wait_until(lambda: "gcs_server" not in listening(head), "the head to stop", 60)
