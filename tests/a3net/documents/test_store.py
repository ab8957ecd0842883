import os
import signal
import subprocess
import sys

import pytest

from a3net import Documents, InputError, Reader
from a3net.documents import store
from a3net.documents.collection import SkippedDocument
from tests.tiny import PLUS, tiny_model

READER = Reader(tiny_model(**PLUS))


@pytest.fixture
def folder(tmp_path):
    for name, text in ("a", "天地玄黄"), ("c", "寒来暑往"), ("e", "日月盈昃"):
        (tmp_path / f"{name}.md").write_text(
            f"# {name}\n\n{text}，谁来。\n\n## 二\n\n天黄。", "utf-8"
        )
    return tmp_path


@pytest.fixture
def parsed(monkeypatch):
    names, read = [], store.read_document
    monkeypatch.setattr(store, "read_document", lambda p, *a: names.append(p.name) or read(p, *a))
    return names


def found(folder, **options):
    documents = Documents.load(folder, **options)
    pairs = [(question, documents) for question in ("天地谁来", "宇宙", "寒来日月")]
    return [list(map(vars, answers)) for answers in READER.answer_many(pairs, top_k=9)]


def test_only_what_changed_is_read_again_and_the_answers_are_those_of_a_new_index(folder, parsed):
    index = folder / "index"  # among the documents, where it must not be taken for one
    assert found(folder, index=index) == found(folder, index=index)
    assert parsed == ["a.md", "c.md", "e.md"]

    before = (folder / "a.md").stat()
    (folder / "a.md").write_text(
        (folder / "a.md").read_text("utf-8").replace("玄黄", "宇宙"), "utf-8"
    )
    os.utime(folder / "a.md", ns=(before.st_atime_ns, before.st_mtime_ns))
    (folder / "b.txt").write_text("宇宙洪荒。", "utf-8")
    (folder / "c.md").unlink()
    (folder / "e.md").touch()
    updated = found(folder, index=index)
    assert found(folder, index=index) == updated
    assert parsed[3:] == ["a.md", "b.txt"]
    assert updated == found(folder)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-9],
        lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:],
        lambda data: data.replace(b'"format":"1"', b'"format":"9"'),
        lambda data: data.replace(b"U32", b"I32"),
    ],
)
def test_a_damaged_index_costs_only_a_rebuild(folder, parsed, damage):
    expected = found(folder, index=folder / "index")
    file = folder / "index/a3net-index.safetensors"
    file.write_bytes(damage(file.read_bytes()))
    assert found(folder, index=file.parent) == found(folder, index=file.parent) == expected
    assert len(parsed) == 6


def test_a_kill_while_writing_leaves_the_earlier_index(folder, parsed):
    found(folder, index=folder / "index")
    (folder / "b.txt").write_text("宇宙洪荒。", "utf-8")
    code = """if True:
        import resource, signal, sys
        from a3net import Documents
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
        Documents.load(sys.argv[1], index=sys.argv[1] + "/index")
    """
    assert subprocess.call([sys.executable, "-Bc", code, folder]) == -signal.SIGXFSZ
    after = found(folder, index=folder / "index")
    assert parsed[3:] == ["b.txt"]
    assert after == found(folder)


def test_a_skipped_file_is_named_every_time_and_another_encoding_reads_it_again(folder):
    (folder / "big5.txt").write_bytes("臺灣".encode("big5"))
    for _ in range(2):
        with pytest.warns(SkippedDocument, match="big5.txt"):
            assert len(Documents.load(folder, "utf-8", index=folder / "index")) == 3
    texts = list(Documents.load(folder, "big5", index=folder / "index"))
    assert "臺灣" in texts
    assert "天地玄黄" in texts[0]  # a UTF-8 file beside it


def test_a_shortage_of_memory_is_not_kept_as_the_state_of_a_file(folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("cmarkgfm.markdown_to_html_with_extensions", lambda *a: bytes(2**60))
        (folder / "b.txt").write_text("宇宙洪荒。", "utf-8")
        with pytest.warns(SkippedDocument, match="not enough memory"):
            assert len(Documents.load(folder, index=folder / "index")) == 1
    assert len(Documents.load(folder, index=folder / "index")) == 4


def test_an_index_that_other_code_made_is_not_served(folder, parsed, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(store, "_code_digest", lambda: "that of 0.2.0")
        Documents.load(folder, index=folder / "index")
    Documents.load(folder, index=folder / "index")
    assert len(parsed) == 6


def test_a_folder_that_is_not_entered_is_named(folder, tmp_path_factory, monkeypatch):
    (outside := tmp_path_factory.mktemp("outside")).joinpath("f.txt").write_text("秋收", "utf-8")
    (folder / "linked").symlink_to(outside)
    (folder / "loop").symlink_to(folder)
    (folder / "dangling.md").symlink_to(folder / "nowhere")
    (folder / "closed").mkdir()
    listing = os.scandir

    def scandir(path):  # permissions do not hold for root
        if str(path).endswith("closed"):
            raise PermissionError(13, "Permission denied", path)
        return listing(path)

    monkeypatch.setattr(os, "scandir", scandir)
    for paths, named in ([folder], {"linked"}), ([folder, folder / "linked"], set()):
        with pytest.warns(SkippedDocument) as caught:
            documents = Documents.load(paths)
        names = {str(w.message).split(f"{folder}/")[1].split()[0] for w in caught}
        assert (names, len(documents)) == ({"closed", "dangling.md", *named}, 2 + len(paths))


@pytest.mark.filterwarnings("error")
def test_a_file_that_loses_nothing_gets_no_warning(folder):
    (folder / "_index.md").write_text("---\ntitle: 目录\n---\n", "utf-8")
    (folder / "Thumbs.db").write_bytes(b"\0")
    assert len(Documents.load(folder)) == 3


def test_an_index_that_cannot_be_written_is_an_error(folder):
    with pytest.raises(InputError, match="index cannot be written"):
        Documents.load(folder, index=folder / "a.md")
