import json
import os
import re
import shlex
import shutil
import signal
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from a3net.model_io import model_files
from tests import guides
from tests.commands import Started, call, call_json
from tests.tiny import PLUS, tiny_model

GUIDE, QUESTION = "answer-from-documents", "冰柜的质保是几年？"
MARKUP = "<img src=x onerror=alert(1)>"
TABLE = f"𠮷{MARKUP}标题,,\n产品,备注,质保\n电扇,无,五年\n冰柜,𠮷{MARKUP},一年\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """As the guide leaves it, with one more document."""
    folder = tmp_path_factory.mktemp("serve")
    model = tiny_model(**PLUS)
    model.threshold = 0.99
    for name in "model", "manuals":
        (folder / name).mkdir()
    for name, content in model_files(model).items():
        (folder / "model" / name).write_bytes(content)
    (folder / "manuals/prices.csv").write_text(*guides.blocks(GUIDE, "csv"), "utf-8")
    (folder / f"manuals/{MARKUP}.csv").write_text(TABLE, "utf-8")
    return folder


@pytest.fixture(scope="module")
def words(folder):
    return [folder / "model", "--document", folder / "manuals", "--index", folder / "index"]


@pytest.fixture(scope="module")
def port(folder):
    _, serving = guides.commands(GUIDE)
    serving = [folder / w if w in ("model", "manuals", "index") else w for w in serving]
    with Started(*serving, "--port", 0) as server:
        addresses = (
            re.search(r"http://127\.0\.0\.1:(\d+)/", line) for line in server.process.stderr
        )
        yield int(next(filter(None, addresses))[1])
        assert "Traceback" not in server.stop(signal.SIGINT)[2]


def send(port, body=None, path="/answer", **headers):
    connection = HTTPConnection("127.0.0.1", port)
    content = json.dumps(body).encode() if isinstance(body, dict | list) else body
    connection.request("GET" if body is None else "POST", path, content, headers)
    with connection.getresponse() as reply:
        return reply.status, reply.read().decode()


def test_the_guide_runs(folder, port, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    asking, _ = guides.commands(GUIDE)
    assert call(*asking)[1].startswith("一年")
    exec(*guides.blocks(GUIDE, "python"))
    assert capsys.readouterr().out.startswith("99元 manuals/prices.csv 2")
    _, address, _, body = shlex.split(*guides.blocks(GUIDE, "console"))
    _, reply = send(port, body.encode(), urlsplit(address).path)
    assert json.loads(reply)["answers"][0]["text"] == "399元"


def test_the_reply_is_that_of_answer(port, words):
    expected = call_json("answer", *words, "--question", QUESTION)
    status, reply = send(port, {"question": QUESTION})
    [answer] = expected["answers"]
    assert (status, json.loads(reply)) == (200, {"answers": [pytest.approx(answer)]})
    assert (answer["text"], answer["line"], answer["heading"]) == ("一年", 4, f"𠮷{MARKUP}标题")
    assert "质保：【一年】" in call("answer", *words, "--question", QUESTION)[1]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"{", 400, "JSON"),
        (b"[" * 9999, 400, "JSON"),
        ('{"question": "北京"}'.encode("gb18030"), 400, "UTF-8"),
        ({"question": "\ud800"}, 400, "JSON"),
        ([], 400, "object"),
        ({"question": 7}, 400, "question"),
        ({"question": " "}, 400, "empty"),
        ({"question": "谁" * 2001}, 400, "limit"),
        ({"question": "谁", "top_k": 0}, 400, "top_k"),
        ({"question": "谁", "document": "a.txt"}, 400, "document"),
        (b" " * 70_000, 413, "bytes"),
        (None, 405, "Method"),
    ],
    ids=range(12),
)
def test_a_bad_request_is_told_its_cause(port, body, status, cause):
    got, reply = send(port, body)
    assert (got, cause in json.loads(reply)["error"]) == (status, True)


def test_no_file_is_served_and_a_foreign_host_gets_nothing(port, words):
    for path in "/model.json", "/../model.json", "/app.py", f"/{words[0]}/model.json":
        assert send(port, path=path)[0] == 404
    assert send(port, {"question": QUESTION}, Host=f"localhost:{port}")[0] == 200
    assert send(port, {"question": QUESTION}, Host=f"localhost.example:{port}")[0] == 400


def test_a_port_in_use_is_named(port, words, capsys):
    assert call("serve", *words, "--port", port)[0] == 2
    assert f"port {port}" in capsys.readouterr().err


def test_the_page_works_by_keyboard_on_a_phone_and_shows_text_as_text(port):
    if not (chromium := shutil.which("chromium")) and not os.environ.get("CI"):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page, address = (
            browser.new_page(viewport={"width": 320, "height": 600}),
            f"http://127.0.0.1:{port}/",
        )
        expect.set_options(timeout=60_000)
        requested = []
        page.on("request", lambda request: requested.append(request.url))
        page.goto(address)
        expect(page.get_by_label("Question")).to_be_focused()
        page.keyboard.insert_text(QUESTION)
        page.keyboard.press("Enter")
        best = page.get_by_role("listitem").first
        expect(best.locator("mark")).to_have_text("一年")
        expect(best.locator(".sentence")).to_have_text(f"产品：冰柜；备注：𠮷{MARKUP}；质保：一年")
        expect(best).to_contain_text(f"{MARKUP}标题")
        expect(best).to_contain_text(f"{MARKUP}.csv, line 4")
        assert page.locator("img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 320

        page.get_by_label("Question").fill("谁来")
        for key in "Tab", "Tab", "Space", "Shift+Tab", "Enter":
            page.keyboard.press(key)
        expect(page.get_by_role("status")).to_contain_text("No answer")
        expect(page.get_by_role("listitem")).to_have_count(0)
        assert all(url.startswith(address) for url in requested)
