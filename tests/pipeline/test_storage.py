import pickle
import resource
import socket
import subprocess
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from moto.server import DomainDispatcherApplication, ThreadedMotoServer, create_backend_app
from werkzeug.serving import make_server

from a3net.errors import InputError
from pipeline import storage
from pipeline.storage import Busy, Location, StorageUnavailable, write_together
from tests.commands import call
from tests.hosts import DUMMY_AWS


@pytest.fixture(scope="module")
def s3_server():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


@pytest.fixture
def bucket(s3_server, monkeypatch, tmp_path):
    settings = {"AWS_ENDPOINT_URL": s3_server, "XDG_CACHE_HOME": str(tmp_path / "cache")}
    for name, value in (DUMMY_AWS | settings).items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("AWS_ENDPOINT_URL_S3", raising=False)
    name = uuid.uuid4().hex
    requests.put(f"{s3_server}/{name}").raise_for_status()
    return Location(f"s3://{name}")


@pytest.fixture(params=["disk", "s3"])
def root(request, tmp_path):
    return (
        request.getfixturevalue("bucket") if request.param == "s3" else Location(tmp_path)
    ) / "w"


@pytest.mark.parametrize("name", ["plain.bin", "中文 100%+#?.bin", "not-really.gz"])
@pytest.mark.parametrize("content", [b"", b"\x00\xff\r\n"])
def test_bytes_come_back_as_written(root, name, content):
    file = root / "a" / name
    assert not file.exists()
    file.write_bytes(b"older and longer")
    file.write_bytes(content)
    assert file.read_bytes() == file.cached().read_bytes() == content
    assert (root / "a").exists()
    assert (root / "a").children() == [file]


def test_children_are_sorted_and_hide_locks(root):
    assert root.children() == []
    for name in ("b/deep/file", "c", "a"):
        (root / name).write_bytes(b"x")
    with (root / "a").lock():
        assert [child.name for child in root.children()] == ["a", "b", "c"]
    assert (root / "a").children() == []


def test_remove_takes_a_tree_and_spares_names_that_start_alike(root):
    for name in ("run/x/1", "run/2", "run2/1", "file"):
        (root / name).write_bytes(b"x")
    for name in ("run", "file", "absent"):
        (root / name).remove()
    assert [child.name for child in root.children()] == ["run2"]


def test_a_name_that_is_not_utf8_works_on_a_disk(tmp_path):
    folder = Location(tmp_path) / "\udcd6\udcd0"
    file = folder / "\udcff.json"
    file.write_bytes(b"x")
    assert [child.read_bytes() for child in folder.children()] == [b"x"]
    with pytest.raises(InputError, match="Not a directory"):
        (file / "below").read_bytes()
    assert not (file / "below").exists()
    folder.remove()
    assert not folder.exists()


def test_remove_takes_a_link_and_spares_its_target(tmp_path):
    Location(tmp_path / "kept" / "file").write_bytes(b"x")
    (tmp_path / "run").mkdir()
    for link in tmp_path / "link", tmp_path / "run" / "link":
        link.symlink_to(tmp_path / "kept")
    for name in "link", "run":
        Location(tmp_path / name).remove()
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["file", "kept"]


def test_an_absent_file_is_not_found(root):
    with pytest.raises(FileNotFoundError):
        (root / "absent").read_bytes()


def test_json_keeps_any_text(root):
    content = {"format": 1, "text": "北京\udcff\\"}
    (root / "a.json").write_json(content)
    assert (root / "a.json").read_json(1) == content


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"form', "damaged"),
        (b"\xff", "damaged"),
        (b"[]", "no format"),
        (b'{"format": 2}', "Upgrade"),
    ],
)
def test_unreadable_json_is_named(tmp_path, content, cause):
    (tmp_path / "a.json").write_bytes(content)
    with pytest.raises(InputError, match=rf"a\.json.*{cause}"):
        Location(tmp_path / "a.json").read_json(1)


def test_a_write_that_runs_out_of_room_leaves_the_old_file(tmp_path):
    file = Location(tmp_path / "checkpoint")
    file.write_bytes(b"good")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(InputError, match=r"Cannot write .*checkpoint.*free space"):
            file.write_bytes(bytes(100_000))
        with pytest.raises(InputError, match=r"Cannot write .*second"):
            write_together({file: b"new", Location(tmp_path / "second"): bytes(2000)})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"good"]


def test_s3_is_fetched_once_and_again_when_replaced(bucket):
    file = bucket / "shard.arrow"
    file.write_bytes(b"first")
    first = file.cached().stat()
    assert file.cached().stat().st_ino == first.st_ino
    file.write_bytes(b"other")  # The same size, and within the second that S3's clock counts in.
    assert file.cached().read_bytes() == b"other"


def test_a_file_that_is_being_replaced_is_read_whole(root):
    file, versions = root / "curves.json", [b"x" * size + b"." for size in range(1, 60)]
    file.write_bytes(versions[0])
    seen = set()
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(lambda: [file.write_bytes(each) for each in versions])
        while not writing.done():
            seen.add(file.read_bytes())
        writing.result()
    assert seen <= set(versions)


def test_a_missing_bucket_is_the_users_to_fix(bucket):
    with pytest.raises(InputError, match=r"Cannot write s3://.*bucket's name"):
        Location(f"{bucket}-typo/file").write_bytes(b"x")


class FaultyS3:
    """Moto behind a front that answers with `faults`, one a request, until they run out."""

    def __init__(self):
        self.faults, self.moto = [], DomainDispatcherApplication(create_backend_app)

    def __call__(self, environ, start_response):
        if not self.faults:
            return self.moto(environ, start_response)
        status, code = self.faults.pop()
        start_response(f"{status} Fault", [("Content-Type", "application/xml")])
        return [f"<Error><Code>{code}</Code></Error>".encode() if code else b""]


@pytest.fixture
def faulty(bucket, monkeypatch):
    front = FaultyS3()
    server = make_server("127.0.0.1", 0, front, threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
    yield front
    server.shutdown()
    server.server_close()


def operations(file):
    return [lambda: file.write_bytes(b"x"), file.read_bytes, file.exists, file.parent.children]


def test_s3_is_tried_again_after_more_faults_than_pyarrow_bears(bucket, faulty):
    file, results = bucket / "run" / "file", []
    for operation in operations(file):
        faulty.faults = [(503, "SlowDown"), (500, "InternalError"), (502, None), (503, None)]
        results.append(operation())
        assert not faulty.faults
    assert results == [None, b"x", True, [file]]


@pytest.mark.parametrize(
    "fault",
    [(503, "SlowDown"), (503, "ServiceUnavailable"), (500, "InternalError"), (502, None)],
)
def test_an_outage_is_not_the_users_mistake(bucket, faulty, monkeypatch, fault):
    monkeypatch.setattr(storage, "S3_RETRIES", 1)
    faulty.faults = [fault] * 100
    for operation in operations(bucket / "run" / "file"):
        with pytest.raises(StorageUnavailable) as raised:
            operation()
        assert not isinstance(raised.value, InputError | OSError)


def test_a_command_that_cannot_reach_s3_says_so(bucket, monkeypatch, capsys):
    monkeypatch.setattr(storage, "S3_RETRIES", 1)
    with socket.socket() as deaf:  # bound, so that it is ours, but not listening
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        assert call("clean", "--workspace", bucket) == (1, "")
    assert "S3 is unavailable" in capsys.readouterr().err


def test_a_refusal_is_the_users_to_fix_and_is_not_retried(bucket, faulty):
    faulty.faults = [(403, "AccessDenied")] * 5
    with pytest.raises(InputError, match="credentials"):
        (bucket / "file").write_bytes(b"x")
    assert len(faulty.faults) == 4


def test_a_lock_excludes_other_processes_and_dies_with_its_own(root):
    hold = "import sys; from pipeline.storage import Location\n"
    hold += "with Location(sys.argv[1]).lock(): print(flush=True); sys.stdin.read()"
    command = [sys.executable, "-c", hold, str(root / "run")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with pytest.raises(Busy), (root / "run").lock(wait=False):
            pass
        holder.kill()
    with (root / "run").lock(wait=False):
        pass


def test_a_location_means_the_same_in_another_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sent = pickle.dumps(Location("work") / "runs")
    monkeypatch.chdir("/")
    assert pickle.loads(sent).local == tmp_path / "work" / "runs"
    assert Location("s3://bucket//prefix/") == Location("s3://bucket") / "prefix"


@pytest.mark.parametrize("place", ["gs://bucket", "s3://", "https://example.org/x"])
def test_other_addresses_do_not_become_folders(place):
    with pytest.raises(InputError, match="s3://bucket/prefix"):
        Location(place)
