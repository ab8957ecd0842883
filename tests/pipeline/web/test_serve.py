import asyncio
import json
import os
import re
import shlex
import shutil
import signal
import socket
import threading
from http.client import HTTPConnection
from urllib.parse import parse_qs, urlsplit

import docx
import pytest
import uvicorn
from filelock import FileLock
from playwright.sync_api import expect, sync_playwright

from a3net.model_io import model_files
from pipeline.web import connection
from pipeline.web.server import listen
from tests import guides
from tests.commands import Started, call, call_json
from tests.tiny import PLUS, tiny_model

GUIDE, QUESTION = "answer-from-documents", "冰柜的质保是几年？"
MARKUP = "<img src=x onerror=alert(1)>"
TABLE = f"𠮷{MARKUP}标题,,\n产品,备注,质保\n电扇,无,五年\n冰柜,𠮷{MARKUP},一年\n"
RULES = [
    "第一条 本规则适用于网店。",
    "第二条 顾客可以退货，但下列商品除外：",
    "（一）定做的；",
    "（二）鲜活易腐的。",
    "第三条 发票另寄。",
]
HALF_A_REQUEST = b"POST /answer HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{"
DOUBTFUL = "鲜活的商品可以退货吗？"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """As the guide leaves it, with more documents."""
    folder = tmp_path_factory.mktemp("serve")
    model = tiny_model(**PLUS)
    for name in "model", "manuals":
        (folder / name).mkdir()
    for name, content in model_files(model).items():
        (folder / "model" / name).write_bytes(content)
    (folder / "manuals/prices.csv").write_text(*guides.blocks(GUIDE, "csv"), "utf-8")
    (folder / f"manuals/{MARKUP}.csv").write_text(TABLE, "utf-8")
    (folder / "manuals/photo.png").write_bytes(b"\x89PNG")
    word = docx.Document()
    for paragraph in RULES:
        word.add_paragraph(paragraph)
    word.save(folder / "manuals/rules.docx")
    (folder / "synonyms.txt").write_text(*guides.blocks(GUIDE, "text"), "utf-8")
    return folder


@pytest.fixture(scope="module")
def words(folder):
    return [folder / "model", "--document", folder / "manuals", "--index", folder / "index"]


@pytest.fixture(scope="module")
def port(folder):
    _, serving = guides.commands(GUIDE)
    serving = [
        folder / w if w in ("model", "manuals", "index", "synonyms.txt") else w for w in serving
    ]
    with Started(*serving, "--port", 0, "--allow-host", "Docs.example:8443") as server:
        addresses = (
            re.search(r"http://127\.0\.0\.1:(\d+)/", line) for line in server.process.stderr
        )
        yield (port := int(next(filter(None, addresses))[1]))
        with socket.create_connection(("127.0.0.1", port)) as stalled:
            stalled.sendall(HALF_A_REQUEST)
            send(port, path="/")
            errors = server.stop(signal.SIGINT)[2]
        assert not re.search("Traceback|ERROR|photo.png", errors)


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
    assert (status, json.loads(reply)) == (200, expected | {"answers": [pytest.approx(answer)]})
    assert (answer["text"], answer["line"], answer["heading"]) == ("一年", 4, f"𠮷{MARKUP}标题")
    assert "质保：【一年】" in call("answer", *words, "--question", QUESTION)[1]
    assert (answer["confident"], expected["related"][0]["text"]) == (True, answer["context"])


def test_a_terminal_shows_a_doubtful_answer_only_inside_the_nearest_clause(words):
    lines = call("answer", *words, "--question", DOUBTFUL)[1].splitlines()
    assert lines[0].startswith("No confident answer")
    shown = "".join(lines[1:]).replace(" ", "")
    assert "rules.docx,under“第二条”" in shown
    assert "".join(RULES[1:4]).replace(" ", "") in re.sub("[【】]", "", shown)
    assert shown.count("【") == 1
    assert "score" not in shown


def test_changed_files_are_taken_in_without_a_restart(folder, port):
    def price():
        status, reply = send(port, {"question": "水壶的售价是多少？", "abstain": True})
        return status == 200 and [answer["text"] for answer in json.loads(reply)["answers"]]

    for own in "59元", "65元":
        (path := folder / "manuals/new.csv").write_text(f"型号,售价\n水壶,{own}\n", "utf-8")
        assert price() == [own]
    path.unlink()
    assert price() == []
    (folder / "manuals").rename(folder / "away")
    status, reply = send(port, {"question": QUESTION})
    (folder / "away").rename(folder / "manuals")
    assert (status, "does not exist" in reply) == (503, True)
    assert send(port, {"question": QUESTION})[0] == 200


def test_a_stalled_client_is_dropped_and_a_slow_reply_is_waited_for(monkeypatch):
    async def slow(scope, receive, send):
        while (await receive()).get("more_body"):
            pass
        await asyncio.sleep(3 * connection.PATIENCE)
        await send({"type": "http.response.start", "status": 204})
        await send({"type": "http.response.body"})

    monkeypatch.setattr(connection, "PATIENCE", 0.5)
    config = uvicorn.Config(slow, http=connection.Connection, lifespan="off", log_config=None)
    with listen("127.0.0.1", 0) as listener:
        address, server = listener.getsockname(), uvicorn.Server(config)
        clients = [socket.create_connection(address, timeout=60) for _ in range(4)]
        requests = b"", b"GET / HT", HALF_A_REQUEST, b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"
        for client, request in zip(clients, requests, strict=True):
            client.sendall(request)
        (thread := threading.Thread(target=server.run, args=[[listener]])).start()
        try:
            assert [client.recv(12) for client in clients] == [b"", b"", b"", b"HTTP/1.1 204"]
        finally:
            server.should_exit = True
            thread.join()
            for client in clients:
                client.close()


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
    assert send(port, {"question": QUESTION}, Host="docs.example")[0] == 200
    for query, status in ("passage=-1&start=0&end=1", 400), ("passage=99&start=0&end=1", 404):
        assert send(port, path=f"/around?{query}")[0] == status


def test_ctrl_c_ends_a_request_that_is_still_being_worked_on(folder):
    (own := folder / "alone").mkdir()
    (own / "a.txt").write_text("台灯售价99元。", "utf-8")
    words = [folder / "model", "--document", own, "--index", own / ".index", "--port", 0]
    with Started("serve", *words) as server:
        port = re.search(r":(\d+)/", server.process.stderr.readline())[1]
        (own / "a.txt").write_text("台灯售价8元。", "utf-8")
        with FileLock(own / ".index/a3net-index.lock"):  # so the changed file cannot be kept
            (waiting := HTTPConnection("127.0.0.1", port)).request("GET", "/documents")
            send(port, path="/")
            status, _, errors = server.stop(signal.SIGINT)
    with waiting.getresponse() as reply:
        assert (status, reply.status, "Traceback" in errors) == (130, 503, False)


def test_a_port_in_use_is_named(port, words, capsys):
    assert call("serve", *words, "--port", port)[0] == 2
    assert f"port {port}" in capsys.readouterr().err


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")) and not os.environ.get("CI"):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        expect.set_options(timeout=60_000)
        yield playwright.chromium.launch(executable_path=chromium)


def ask(page, question):
    page.get_by_role("textbox").fill(question)
    page.keyboard.press("Enter")


@pytest.mark.parametrize("width", [320, 1100])
def test_the_page_answers_by_keyboard_or_says_that_it_is_not_sure(browser, port, width):
    page = browser.new_page(viewport={"width": width, "height": 600}, locale="en-GB")
    address, requested = f"http://127.0.0.1:{port}/", []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(address)
    expect(page.get_by_label("Question")).to_be_focused()
    page.keyboard.insert_text(QUESTION)
    page.keyboard.press("Enter")
    answers, nearest = page.locator("#answers > li"), page.locator("#related > li").first
    expect(answers.locator("mark")).to_have_text("一年")
    expect(answers.locator(".context")).to_have_text(f"产品：冰柜；备注：𠮷{MARKUP}；质保：一年")
    expect(answers).to_contain_text(f"{MARKUP}标题")
    expect(answers).to_contain_text(f"{MARKUP}.csv, row 4")
    answers.get_by_text("Show the text around it").click()
    expect(answers.locator(".around")).to_contain_text("产品：电扇")
    page.get_by_text("Searches 3 documents").click()
    expect(page.locator("#documents li")).to_contain_text(["photo.png", MARKUP, "prices", "rules"])
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == width

    ask(page, DOUBTFUL)
    expect(page.get_by_role("status")).to_have_text("No confident answer.")
    expect(answers).to_have_count(0)
    expect(page.get_by_role("heading", name="Nearest passages")).to_be_visible()
    expect(nearest.locator(".context")).to_have_text("\n".join(RULES[1:4]))
    expect(nearest.locator("mark")).to_have_count(1)
    expect(nearest.locator(".place")).to_contain_text("rules.docx, under “第二条”")
    assert page.evaluate("document.documentElement.scrollWidth") == width

    assert parse_qs(urlsplit(page.url).query) == {"q": [DOUBTFUL]}
    page.go_back()
    expect(answers.locator("mark")).to_have_text("一年")
    assert all(url.startswith(address) for url in requested)


def test_the_page_speaks_chinese_and_never_shows_a_failure_as_no_answer(browser, port):
    page = browser.new_page(viewport={"width": 320, "height": 600}, locale="zh-CN")
    page.clock.install()
    page.goto(f"http://127.0.0.1:{port}/?q={QUESTION}")
    status = page.get_by_role("status")
    expect(page.get_by_label("问题")).to_have_value(QUESTION)
    expect(page.locator("#answers")).to_contain_text("第 4 行")
    expect(page.locator("#documents summary")).to_contain_text("共 3 份文档")

    page.get_by_role("textbox").clear()
    page.keyboard.insert_text("𠮷" * 2001)
    page.keyboard.press("Enter")
    expect(status).to_contain_text("问题太长：共 2001 个字符")
    expect(page.get_by_role("textbox")).to_have_value("𠮷" * 2001)

    for failure, message in [
        (lambda route: route.fulfill(status=502, body="<h1>Bad gateway</h1>"), "HTTP 502"),
        (lambda route: route.fulfill(json={"detail": "sign in"}), "HTTP 200"),
        (lambda route: route.abort(), "无法连接"),
        (lambda route: page.clock.fast_forward(31_000), "超时"),
    ]:
        page.route("**/answer", failure, times=1)
        ask(page, QUESTION)
        expect(status).to_contain_text(re.compile(f"请求失败.*{message}"))
        expect(page.locator("ol > li")).to_have_count(0)
    ask(page, QUESTION)
    expect(status).to_have_text("找到 1 个答案。")
