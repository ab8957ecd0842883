"""A download mirror on loopback."""

import hashlib
import io
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        content = server.files.get(self.path.removeprefix("/mirror/"), b"")
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        server.starts.append(start)
        start *= server.resumes
        most = server.cuts.pop(0) if server.cuts else len(content)
        if start >= len(content):
            self.send_error(416 if start else 404)
            return
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(content) - start))
        self.end_headers()
        self.wfile.write(content[start : start + most])

    def log_message(self, *_):
        pass


class Mirror(HTTPServer):
    """Serves `files` by name. Its next answers break off after `cuts` bytes each."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.base = f"http://127.0.0.1:{self.server_port}/mirror"
        self.url = f"{self.base}/WebQA.v1.0.zip"
        self.files, self.starts, self.cuts, self.resumes = {}, [], [], True

    def hold(self, members):
        """Serve a zip of these members in WebQA's place."""
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        self.content = self.files["WebQA.v1.0.zip"] = packed.getvalue()
        self.md5 = hashlib.md5(self.content).hexdigest()


@contextmanager
def serving(monkeypatch):
    """A mirror that A3NET_MIRROR names."""
    with Mirror() as server:
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("A3NET_MIRROR", server.base)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()
