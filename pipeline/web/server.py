"""Listening on a port, and running the application there."""

import ipaddress
import socket
from collections.abc import Callable
from importlib.util import find_spec

from a3net import Documents, InputError, Reader
from pipeline.console import say, warn


def serve(
    reader: Reader,
    load: Callable[[], Documents],
    host: str,
    port: int,
    top_k: int = 1,
    abstain: bool = False,
) -> None:
    """Until it is interrupted. The port is taken before `load` is called, which can take long."""
    if not (find_spec("starlette") and find_spec("uvicorn")):
        raise InputError("Install the project with its `serve` extra: pip install '.[serve]'")
    import uvicorn

    from pipeline.web.app import make_app

    with listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        name = f"[{address}]" if ":" in address else address
        # Another site can point its own name at this machine, to read the answers from a browser.
        is_local = ipaddress.ip_address(address).is_loopback
        hosts = ["localhost", name, host.lower()] if is_local else ["*"]
        app = make_app(reader, load(), hosts, top_k, abstain)
        if not is_local:
            warn("Anyone who can reach this port can read the documents: there is no password.")
        say(f"Ask at http://{name}:{port}/ or POST to /answer. Ctrl-C stops the server.")
        config = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=5)
        uvicorn.Server(config).run([listener])


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        # An empty host would mean every interface.
        listener = socket.create_server((host or "127.0.0.1", port), family=family)
    except (OSError, TypeError) as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error}. Check --host, or try another --port."
        ) from None
    # Or each reply on a connection that is kept open would wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
