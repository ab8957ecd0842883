"""A Hugging Face hub on loopback, with one model."""

import hashlib
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from huggingface_hub import constants

NAME = "someone/encoder"


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        hub, (*_, revision, name) = self.server, self.path.split("/")
        hub.requests.append((self.command, self.path))
        fault = hub.fault(self.command, name)
        if fault == "slow":
            hub.closing.wait()
        if fault in ("slow", "hangs up"):
            return
        commit = hub.main if revision == "main" else revision
        file = hub.commits[commit] / name if commit in hub.commits else None
        is_there = self.path.startswith(f"/{NAME}/resolve/") and file and file.is_file()
        content = file.read_bytes() if is_there else b""
        self.send_response(fault or (200 if is_there else 404))
        if not fault and not is_there and name.endswith(".json"):  # a mirror may leave it out
            self.send_header("X-Error-Code", "EntryNotFound")
        if hub.passes_xet_on and name.endswith(".safetensors"):
            self.send_header("X-Xet-Hash", hashlib.sha256(content).hexdigest())
            self.send_header("X-Xet-Refresh-Route", f"{hub.address}/xet/token")
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", hashlib.sha1(content).hexdigest())
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    do_GET = do_POST = do_HEAD

    def log_message(self, *arguments):
        pass


class Hub(ThreadingHTTPServer):
    """`fault(method, file)` gives a status, "slow", "hangs up" or None."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.commits, self.closing = [], {}, threading.Event()
        self.fault, self.passes_xet_on = lambda method, name: None, False

    def publish(self, folder):
        """Make the folder the model's latest commit, and return that."""
        self.folder, self.main = folder, hashlib.sha1(bytes(len(self.commits))).hexdigest()
        self.commits[self.main] = folder
        return self.main

    def go_down(self):
        self.fault = lambda method, name: 503


@contextmanager
def serving_hub(monkeypatch, cache):
    with Hub() as hub:
        for name, value in {
            "ENDPOINT": hub.address,
            "HUGGINGFACE_CO_URL_TEMPLATE": hub.address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(cache),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_XET": False,
            "HF_HUB_ETAG_TIMEOUT": 10,
        }.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setattr("huggingface_hub.utils._cache_assets.HF_ASSETS_CACHE", cache / "assets")
        monkeypatch.setattr("time.sleep", lambda seconds: None)
        threading.Thread(target=hub.serve_forever, args=[0.01]).start()
        try:
            yield hub
        finally:
            hub.closing.set()
            hub.shutdown()
