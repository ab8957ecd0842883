"""Listening on a port, and running the application there."""

import ipaddress
import re
import socket
from collections.abc import Callable, Sequence

from a3net import Documents, InputError, Reader
from pipeline.console import say, warn

# A name or address, alone or as a browser's address bar has it.
_HOST = re.compile(r"(?:https?://)?((?:\*\.)?[\w.-]+|\[[0-9a-f:]+\])(?::\d+)?(?:/.*)?")


def serve(
    reader: Reader,
    load: Callable[[], Documents],
    host: str,
    port: int,
    top_k: int = 1,
    abstain: bool = False,
    allowed_hosts: Sequence[str] = (),
) -> None:
    """Until it is interrupted. The port is taken before `load` is called, which can take long."""
    import uvicorn

    from pipeline.web.app import make_app
    from pipeline.web.connection import Connection

    names = list(map(_host_name, allowed_hosts))
    with listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        name = f"[{address}]" if ":" in address else address
        # Another site can point its own name at this machine, to read the answers from a browser.
        is_local = ipaddress.ip_address(address).is_loopback
        own = ["localhost", "127.0.0.1", name, host.lower()]
        app = make_app(reader, load(), own + names if is_local or names else ["*"], top_k, abstain)
        if not is_local:
            warn("Anyone who can reach this port can read the documents: there is no password.")
        config = uvicorn.Config(
            app,
            http=Connection,
            ws="none",
            lifespan="off",
            log_level="warning",
            timeout_graceful_shutdown=2,
        )
        say(f"Ask at http://{name}:{port}/ or POST to /answer. Ctrl-C stops the server.")
        uvicorn.Server(config).run([listener])


def _host_name(text: str) -> str:
    """As a Host header has it, without the port."""
    try:
        if match := _HOST.fullmatch(text.lower()):
            return match[1].encode("idna").decode()
    except UnicodeError:
        pass
    raise InputError(f"--allow-host takes a name such as docs.example.com, not '{text}'.")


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
