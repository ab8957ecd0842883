"""`download`, against a server on loopback."""

import json
import socket
import zipfile

import pytest
from typer.testing import CliRunner

from a3net.errors import InputError
from jobs.cli import app
from pipeline.data.download import MD5, download, local_webqa
from pipeline.data.preprocess.stage import preprocess
from tests.commands import call, call_json
from tests.mirror import serving
from tests.pipeline.test_storage import bucket, s3_server  # noqa: F401


@pytest.fixture
def mirror(write_repack, monkeypatch):
    with serving(monkeypatch) as server:
        data = write_repack("a.json", 20).read_bytes()
        server.hold({f"WebQA.v1.0/data/{name}.json": data for name in ("training", "test.ann")})
        yield server


def test_bare_preprocess_downloads_once_and_names_the_licence(
    workspace, mirror, monkeypatch, capsys
):
    monkeypatch.setenv("A3NET_WEBQA_MD5", mirror.md5.upper())
    monkeypatch.setenv("A3NET_MIRROR", mirror.base + "/")
    for _ in range(2):
        summary = call_json("preprocess", "--workspace", workspace)
        assert (summary["name"], summary["splits"]["train"]["questions"]) == ("webqa", 18)
    assert capsys.readouterr().err.count("267 MB; Baidu licenses it for research only") == 1
    assert mirror.starts == [0]


@pytest.mark.parametrize("fault", ["refused", "timed out", "404", "has the MD5"])
def test_a_failed_download_shows_the_other_ways(workspace, mirror, monkeypatch, capsys, fault):
    monkeypatch.setattr("pipeline.data.fetch._FIRST_TIMEOUT", 0.05 if fault == "timed out" else 60)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if fault == "timed out":
            silent.listen()
        if fault in ("refused", "timed out"):
            monkeypatch.setenv("A3NET_MIRROR", f"http://127.0.0.1:{silent.getsockname()[1]}")
        if fault == "404":
            mirror.files.clear()
        assert call("preprocess", "--workspace", workspace) == (2, "")
    message = capsys.readouterr().err
    assert all(part in message for part in (fault, "--sample", "--train", "A3NET_MIRROR"))
    assert len(mirror.starts) <= 1
    assert not (workspace / "data").exists()


@pytest.mark.parametrize("variable", ["A3NET_MIRROR", "A3NET_WEBQA_MD5"])
def test_a_bad_variable_is_named(workspace, mirror, monkeypatch, variable):
    monkeypatch.setenv(variable, "downloads")
    with pytest.raises(InputError, match=f"{variable} takes"):
        preprocess(workspace)


def test_preprocess_takes_what_the_command_fetched(workspace, mirror):
    arguments = ["--url", mirror.url, "--md5", mirror.md5, "--workspace", str(workspace), "--json"]
    result = CliRunner().invoke(app, ["download", *arguments])
    assert json.loads(result.stdout)["location"] == str(local_webqa(workspace))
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
    with pytest.raises(InputError, match="resume from 100 bytes"):
        download(workspace, mirror.url, mirror.md5)
    assert not (workspace / "downloads/latest.json").exists()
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
    for module in ("fetch", "download"):
        monkeypatch.setattr(f"pipeline.data.{module}.LARGEST", largest)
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
