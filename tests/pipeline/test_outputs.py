import os
import stat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from a3net.errors import InputError
from pipeline.outputs import OutputFile, OutputFolder, is_sealed, seal
from pipeline.storage import Location
from tests.pipeline.test_storage import bucket, root, s3_server  # noqa: F401

NEW = seal("new")


def output(place, **options):
    return OutputFile(place, is_sealed, **options)


@pytest.mark.parametrize("earlier", [None, b"", seal("old")])
def test_nothing_an_empty_file_or_our_own_is_replaced(root, earlier):  # noqa: F811
    if earlier is not None:
        (root / "out").write_bytes(earlier)
    output(root / "out").write(NEW)
    assert (root / "out").read_bytes() == NEW


@pytest.mark.parametrize("earlier", [b"\xff notes", b"edited " + NEW, NEW + b"a note\n"])
def test_anything_else_needs_force(root, earlier):  # noqa: F811
    early = output(root / "out")
    (root / "out").write_bytes(earlier)
    for attempt in lambda: output(root / "out"), lambda: early.write(NEW):
        with pytest.raises(InputError, match=r"out exists.*--force"):
            attempt()
    assert (root / "out").read_bytes() == earlier
    output(root / "out", force=True).write(NEW)
    assert (root / "out").read_bytes() == NEW


@pytest.mark.parametrize("name", ["data/test", "data/../data/test", "soft", "hard", "alias/test"])
@pytest.mark.parametrize("read", ["data/test", "soft", "data", "alias"])
def test_an_input_is_never_replaced_by_any_path(tmp_path, name, read):
    file = tmp_path / "data" / "test"
    Location(file).write_bytes(b"questions")
    (tmp_path / "soft").symlink_to(file)
    (tmp_path / "hard").hardlink_to(file)
    (tmp_path / "alias").symlink_to(file.parent)
    with pytest.raises(InputError, match="is an input"):
        output(tmp_path / name, inputs=[tmp_path / read], force=True)


def test_our_own_file_may_lie_in_an_input_folder_but_not_be_the_input(tmp_path):
    for _ in range(2):
        output(tmp_path / "out", inputs=[tmp_path]).write(NEW)
    with pytest.raises(InputError, match="is an input"):
        output(tmp_path / "out", inputs=[tmp_path / "out"])


def test_a_link_is_written_through_and_permissions_are_kept(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    output(tmp_path / "link").write(NEW)
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_bytes() == NEW
    assert stat.S_IMODE((tmp_path / "real").stat().st_mode) == 0o600


@pytest.mark.parametrize("force", [False, True])
def test_a_pipe_is_written_into(tmp_path, force):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(InputError, match="nothing is reading"):
        output(pipe, force=force).write(NEW)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        output(pipe, force=force).write(NEW)
        assert reader.read() == NEW
    assert pipe.is_fifo()


def test_a_device_is_written_into():
    controller, terminal = os.openpty()
    output(os.ttyname(terminal), force=True).write(b"answers")
    assert os.read(controller, 100) == b"answers"
    os.close(controller)
    os.close(terminal)


def test_a_dash_is_standard_output(tmp_path, monkeypatch, capfdbinary):
    monkeypatch.chdir(tmp_path)
    output("-").write("北京".encode())
    assert capfdbinary.readouterr().out == "北京".encode()
    assert os.listdir(tmp_path) == []
    with pytest.raises(InputError, match="Name a folder"):
        OutputFolder("-", is_sealed, names=[])


def test_standard_output_by_another_name_is_appended_to(tmp_path, capfdbinary):
    (tmp_path / "stdout").symlink_to("/dev/fd/1")
    os.write(1, b"a log, ")
    output(tmp_path / "stdout").write(b"answers")
    assert capfdbinary.readouterr().out == b"a log, answers"


@pytest.mark.parametrize(("name", "cause"), [(".", "is a folder"), ("file/a/b", "not a folder")])
def test_an_impossible_place_is_refused_before_the_work(tmp_path, name, cause):
    (tmp_path / "file").write_text("notes")
    with pytest.raises(InputError, match=cause):
        output(tmp_path / name, force=True)


def test_a_folder_is_written_whole_and_loses_only_our_stale_files(root):  # noqa: F811
    earlier = {"a": seal("old"), "stale": seal("old"), "notes": b"mine"}
    for name, content in earlier.items():
        (root / name).write_bytes(content)
    folder = OutputFolder(root, is_sealed, names=["a"])
    with pytest.raises(InputError, match="notes exists"):
        folder.write({"a": NEW, "notes": NEW})
    assert {file.name: file.read_bytes() for file in root.children()} == earlier
    folder.write({"a": NEW})
    assert {file.name: file.read_bytes() for file in root.children()} == {
        "a": NEW,
        "notes": b"mine",
    }


@given(st.text(), st.data())
def test_a_seal_holds_until_the_text_is_edited(tmp_path_factory, text, data):
    path, sealed = tmp_path_factory.getbasetemp() / "sealed", seal(text, "<!-- {} -->")
    path.write_bytes(sealed)
    assert is_sealed(Location(path))
    place = data.draw(st.integers(0, sealed.rindex(b"\n<!--")))
    path.write_bytes(sealed[:place] + b"x" + sealed[place:])
    assert not is_sealed(Location(path))
