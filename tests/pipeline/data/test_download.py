"""`download`, against a server on loopback."""

import hashlib
import io
import json
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from typer.testing import CliRunner

from a3net.errors import InputError
from jobs.cli import app
from pipeline.data.download import MD5, download, downloaded
from pipeline.data.preprocess.stage import preprocess
from tests.pipeline.test_storage import bucket, s3_server  # noqa: F401


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        server.starts.append(start)
        start *= server.resumes
        most = server.cuts.pop(0) if server.cuts else len(server.content)
        if self.path != "/webqa.zip" or start >= len(server.content):
            self.send_error(416 if start else 404)
            return
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(server.content) - start))
        self.end_headers()
        self.wfile.write(server.content[start : start + most])

    def log_message(self, *_):
        pass


class Mirror(HTTPServer):
    """Serves `content`. Its next answers break off after `cuts` bytes each."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/webqa.zip"
        self.starts, self.cuts, self.resumes = [], [], True

    def hold(self, members):
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        self.content = packed.getvalue()
        self.md5 = hashlib.md5(self.content).hexdigest()


@pytest.fixture
def mirror(write_repack, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Mirror() as server:
        data = write_repack("a.json", 20).read_bytes()
        server.hold({f"WebQA.v1.0/data/{name}.json": data for name in ("training", "test.ann")})
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_preprocess_takes_what_the_command_fetched(workspace, mirror):
    arguments = ["--url", mirror.url, "--md5", mirror.md5, "--workspace", str(workspace), "--json"]
    result = CliRunner().invoke(app, ["download", *arguments])
    assert json.loads(result.stdout)["location"] == str(downloaded(workspace))
    dataset = preprocess(workspace)
    assert (dataset.name, len(dataset.split("train"))) == ("webqa", 18)


def test_a_second_download_fetches_nothing_and_repairs(workspace, mirror):
    file = download(workspace, mirror.url, mirror.md5).local / "WebQA.v1.0/data/training.json"
    whole = file.read_bytes()
    file.write_bytes(b"")
    download(workspace, mirror.url, mirror.md5)
    assert (mirror.starts, file.read_bytes()) == ([0], whole)


@pytest.mark.parametrize("resumes", [True, False])
def test_a_broken_connection_is_taken_up_again(workspace, mirror, resumes):
    mirror.cuts, mirror.resumes = [100, 150], resumes
    download(workspace, mirror.url, mirror.md5)
    assert mirror.starts == [0, 100, 250 if resumes else 150]


def test_a_later_command_goes_on_where_one_gave_up(workspace, mirror):
    mirror.cuts = [100, 0, 0, 0]
    with pytest.raises(InputError, match="go on from 100 bytes"):
        download(workspace, mirror.url, mirror.md5)
    with pytest.raises(InputError, match="nothing has been downloaded"):
        downloaded(workspace)
    download(workspace, mirror.url, mirror.md5)
    assert mirror.starts == [0, 100, 100, 100, 100]


def test_a_kill_after_the_last_byte_loses_nothing(workspace, mirror):
    (workspace / f"downloads/webqa-{mirror.md5[:8]}.part").write_bytes(mirror.content)
    download(workspace, mirror.url, mirror.md5)
    assert mirror.starts == [len(mirror.content)]


def test_a_wrong_checksum_keeps_nothing(workspace, mirror):
    with pytest.raises(InputError, match=f"has the MD5 {mirror.md5}, not {MD5}"):
        download(workspace, mirror.url)
    assert (workspace / "downloads").children() == []


def test_bad_addresses_and_checksums_are_named(workspace, mirror):
    for url, md5, message in [
        (mirror.url + "x", mirror.md5, "404"),
        ("webqa.zip", mirror.md5, "--url takes"),
        (mirror.url, "abc", "--md5 takes"),
    ]:
        with pytest.raises(InputError, match=message):
            download(workspace, url, md5)


@pytest.mark.parametrize("name", ["../escaped", "a\\..\\..\\escaped", "{tmp}/escaped", "link"])
def test_an_unsafe_zip_is_not_unpacked(workspace, mirror, tmp_path, name):
    member = zipfile.ZipInfo(name.format(tmp=tmp_path))
    member.external_attr = (0o120777 if name == "link" else 0o100644) << 16
    mirror.hold({"harmless": b"", member: b".."})
    with pytest.raises(InputError, match="points outside its folder"):
        download(workspace, mirror.url, mirror.md5)
    assert [*tmp_path.rglob("*escaped"), *tmp_path.rglob("harmless")] == []


@pytest.mark.parametrize(("largest", "message"), [(100, "is over"), (10_000, "holds over")])
def test_too_much_data_is_refused(workspace, mirror, monkeypatch, largest, message):
    monkeypatch.setattr("pipeline.data.download.LARGEST", largest)
    mirror.hold({"zeros": bytes(100_000)})
    with pytest.raises(InputError, match=message):
        download(workspace, mirror.url, mirror.md5)


def test_an_s3_workspace_is_downloaded_into_preprocessed_and_repaired(bucket, mirror):  # noqa: F811
    assert download(bucket, mirror.url, mirror.md5).read_bytes() == mirror.content
    dataset = preprocess(bucket)
    (dataset.location / "train-00000.arrow").write_bytes(b"half")
    with pytest.raises(InputError, match=r"s3://.*train-00000\.arrow is damaged"):
        dataset.split("train")
    assert len(preprocess(bucket).split("train")) == 18
