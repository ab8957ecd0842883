"""`predict` and `evaluate`, with an untrained model."""

import json
import random
from pathlib import Path

import pytest

from a3net import Documents, Reader
from a3net.model_io import model_files
from tests.commands import call, call_json
from tests.tiny import ALPHABET, PLUS, tiny_model

TABLE = "id,question,passage,answer\na,谁来？,天地玄黄，宇宙洪荒。,玄黄\nb,谁往？,寒来暑往。,暑\n"


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in "model", "data", "documents":
        (tmp_path / folder).mkdir()
    for name, content in model_files(tiny_model(**PLUS)).items():
        (tmp_path / "model" / name).write_bytes(content)
    for name in "train.csv", "test.csv":
        (tmp_path / "data" / name).write_text(TABLE, "utf-8")
    (tmp_path / "documents/a.txt").write_text("\n\n天地玄黄，谁来。", "utf-8")
    (tmp_path / "documents/b.md").write_text("寒来暑往，谁往。", "utf-8")
    return tmp_path


def lines_of(text):
    return [json.loads(line) for line in text.splitlines()]


def test_both_formats_hold_the_same_answers_and_replace_each_other(here, capsys):
    status, output = call("predict", "model", "data", "--out", "-", "--json")
    assert (status, '"answered": 2' in capsys.readouterr().err) == (0, True)
    expected = {line["id"]: line["answers"][0] for line in lines_of(output)}
    for _ in range(2):
        call_json("predict", "model", "data", "--out", "p", "--format", "squad")
        assert json.loads((here / "p").read_bytes()) == expected
        call_json("predict", "model", "data", "--out", "p")
        assert (here / "p").read_text("utf-8") == output


@pytest.mark.parametrize("content", ['{"a": "x"}', '{"id": "a", "answers": []}\n', "notes"])
def test_another_programs_file_needs_force(here, content, capsys):
    (here / "p").write_text(content)
    assert call("predict", "model", "data", "--out", "p") == (2, "")
    assert ("--force" in capsys.readouterr().err, (here / "p").read_text()) == (True, content)
    assert call_json("predict", "model", "data", "--out", "p", "--force")["answered"] == 2


@pytest.mark.parametrize(
    ("file", "out"),
    [
        ("data/test.csv", "data/test.csv"),
        ("data", "data/train.csv"),
        ("data", "model/model.json"),
        ("data", "documents/a.txt"),
    ],
)
def test_an_input_is_never_replaced(here, file, out, capsys):
    before = (here / out).read_bytes()
    assert (
        call("predict", "model", file, "--document", "documents", "--out", out, "--force")[0] == 2
    )
    assert "is an input" in capsys.readouterr().err
    assert (here / out).read_bytes() == before


@pytest.mark.parametrize(
    "questions",
    [
        "id,问题,答案\na,谁来？,玄黄\nb,谁往？,暑\n",
        "question\n谁来？\n谁往？\n",
        '{"question": "谁来？"}\n{"question": "谁往？"}\n',
        '["谁来？", "谁往？"]',
        "谁来？\n\n谁往？\n",
    ],
)
def test_questions_are_answered_from_documents(here, questions):
    (here / "q.txt").write_text(questions, "utf-8")
    assert call("predict", "model", "q.txt", "--out", "-")[0] == 2
    _, output = call("predict", "model", "q.txt", "--document", "documents", "--out", "-")
    documents, reader = Documents.load("documents"), Reader.load("model")
    for question, line in zip(["谁来？", "谁往？"], lines_of(output), strict=True):
        [answer], [span] = reader.answer(question, documents), line["spans"]
        assert (line["answers"], span["start"]) == ([answer.text], answer.start)
        assert (span["document"], span["page"], span["line"]) == documents.locate(answer)


@pytest.mark.parametrize("flags", [[], ["--document", "documents"]])
def test_evaluate_is_predict_and_score(here, flags):
    call_json("predict", "model", "data", "--out", "p", *flags)
    [right, _] = lines_of((here / "p").read_text("utf-8"))
    gold = TABLE.replace(",玄黄\n", f",{right['answers'][0]}\n").replace(",暑\n", ",别的\n")
    (here / "data/test.csv").write_text(gold, "utf-8")
    result = call_json("evaluate", "model", "data", "--metric", "cmrc", *flags)
    errors = result.pop("errors")
    assert result == call_json("score", "data", "p", "--metric", "cmrc")
    assert (result["exact"], errors["by_kind"]["other_span"]) == (50, 1)
    words = " ".join(call("evaluate", "model", "data", *flags)[1].split())
    assert "who 2 50.0 50.0" in words
    assert "Another span 谁往？ 别的 →" in words


def test_as_answer_gives_exactly_what_the_reader_does(here):
    rng, reader = random.Random(0), Reader.load("model")
    long = "。".join("".join(rng.choices(ALPHABET, k=30)) for _ in range(200))
    asked = {"天地？": [long], "玄黄？": [long[::-1], "寒来暑往。"], "宇宙？": [long[900:]]}
    rows = [(f"{q}{n}", q, text) for q, texts in asked.items() for n, text in enumerate(texts)]
    Path("q.csv").write_text(
        "\n".join(map(",".join, [("id", "question", "passage"), *rows])), "utf-8"
    )

    def places(*flags):
        lines = lines_of(call("predict", "model", "q.csv", "--out", "-", *flags)[1])
        return [(line["spans"][0]["start"], line["answers"][0]) for line in lines], lines

    expected = [reader.answer(question, text)[0] for _, question, text in rows]
    found, lines = places("--as-answer")
    assert found == [(answer.start, answer.text) for answer in expected] != places()[0]
    assert lines[1]["question_answers"] == [reader.answer("玄黄？", asked["玄黄？"])[0].text]


@pytest.mark.parametrize("passage", ["天地玄黄。", "The sky is dark and the earth is yellow."])
def test_evaluate_abstains_where_the_data_has_unanswerable_questions(here, passage):
    model = tiny_model(**PLUS)
    model.threshold = 2.0  # so that it always would
    for name, content in model_files(model).items():
        (here / "model" / name).write_bytes(content)

    def scores(answers, *flags):
        qas = [
            {"id": str(n), "question": f"{passage[:3]}{n}?", "is_impossible": not text}
            | {"answers": [{"text": text, "answer_start": 0}] * bool(text)}
            for n, text in enumerate(answers)
        ]
        data = {"data": [{"paragraphs": [{"context": passage, "qas": qas}]}]}
        Path("q.json").write_text(json.dumps(data))
        result = call_json("evaluate", "model", "q.json", *flags)
        return result["strict"]["produced"], result.get("exact", 0)

    assert scores([passage, "", "", ""]) == (0, 75)
    assert scores([passage, "", "", ""], "--no-abstain")[0] == 4
    assert scores([passage, passage])[0] == 2
