import math
import random
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from a3net import Answer, Documents, InputError, Reader
from a3net.documents.blocks import Document
from a3net.documents.collection import SkippedDocument
from a3net.documents.markdown import read_markdown
from a3net.documents.passages import DocumentPassage, split
from a3net.documents.plain import read_plain
from a3net.inference.model import Decoded, Span
from a3net.text.ranking import Index, distinct, terms_of
from tests.tiny import ALPHABET, PLUS, tiny_model

READER = Reader(tiny_model(**PLUS))
QUESTION, WANTED = "鼎湖山在哪里？", "鼎湖山在肇庆。"


def filler(count, seed=0):
    choose = random.Random(seed).choices
    return ["".join(choose(ALPHABET[:20], k=25)) + "。" for _ in range(count)]


SYNTAX = ["\n\n", "\n# ", "\n- ", "\n    - ", "：\n", "\n\n|天|地|\n|-|-|\n|", "|", "\n一、"]
pieces = st.sampled_from([*filler(20), "是。", " ", "\n", "𠮷" * 200, "a b ", "！！", *SYNTAX])


@pytest.mark.parametrize("read", [Document.from_string, read_plain, read_markdown])
@given(text=st.lists(pieces, max_size=80).map("".join))
def test_passages_hold_every_sentence_and_point_back_into_one_block(read, text):
    document = read(text)
    assert read is read_markdown or document.text == text
    passages = [DocumentPassage(document, *bounds) for bounds in split(document)[0]]
    assert set("".join(p.string for p in passages)) >= set("".join(document.text.split()))
    assert all(any(s in p.string for p in passages) for s in filler(20) if s in document.text)
    for passage in passages:
        for offset in range(0, len(passage.string), 7):
            if bounds := passage.locate(offset, offset + 9):
                assert document.text[slice(*bounds)] in passage.string[offset : offset + 9]
                assert document.block_at(bounds[0]) == document.block_at(bounds[1] - 1)


def test_the_ranking_is_plain_bm25():
    strings, question = [s[: 5 + n % 20] for n, s in enumerate(filler(50))], "天地玄黄宇宙"

    def bag(string):
        return Counter([*string, *(string[n : n + 2] for n in range(len(string) - 1))])

    bags = list(map(bag, strings))
    mean = sum(own.total() for own in bags) / len(bags)

    def weight(term, own):
        having = sum(term in other for other in bags)
        idf = math.log(1 + (len(bags) - having + 0.5) / (having + 0.5))
        return idf * own[term] / (own[term] + 0.9 * (0.6 + 0.4 * own.total() / mean))

    expected = [sum(weight(term, own) for term in bag(question)) for own in bags]
    scores = Index.build(strings).scores(distinct(terms_of([question])))
    assert scores.tolist() == pytest.approx(expected, rel=1e-5)


def test_words_and_versions_match_whole():
    strings = ["v7.5.1 max_size", "V７.5.0 MAX-SIZE", "17.5.0 size max", "。"]
    scores = Index.build(strings).scores(distinct(terms_of(["7.5.0 的 max_size"])))
    assert scores[1] > scores[0] > scores[2] > scores[3] == 0


@pytest.mark.parametrize("question", [QUESTION, "肇慶？"])
def test_only_the_best_of_many_passages_or_of_a_long_one_is_read(question):
    texts = [*filler(150), WANTED, *filler(50, seed=1)]
    for passages in texts, Documents(texts), iter(texts):
        assert {a.passage for a in READER.answer(question, passages, top_k=5)} == {150}
    long = "".join(texts)
    for answer in READER.answer(question, long, top_k=5):
        assert long[answer.start : answer.end] == answer.text
        assert abs(answer.start - long.index(WANTED)) < 400


def test_an_english_text_is_cut_at_its_own_stops():
    document = read_markdown(
        "# Ovens\n\nDr. Li makes them. They last 2.5 years.\n\n- Trays\n- Racks"
    )
    [passage] = [DocumentPassage(document, *bounds) for bounds in split(document)[0]]
    assert passage.string == "Ovens. Dr. Li makes them. They last 2.5 years. Trays. Racks"
    start = document.text.index("2.5")
    assert document.text[slice(*passage.sentence(start, start + 3))] == "They last 2.5 years."


def test_a_few_passages_are_all_read_and_a_question_that_matches_nothing_gets_an_answer():
    assert {a.passage for a in READER.answer(QUESTION, [WANTED, "天地"], top_k=99)} == {0, 1}
    assert READER.answer("？", filler(100))


def test_repeating_a_sentence_raises_no_score():
    (spam,), rest = filler(1), WANTED
    once = READER.answer(QUESTION, [rest + spam], top_k=9)
    assert READER.answer(QUESTION, [rest + spam * 300], top_k=9) == once
    once = READER.answer(QUESTION, [rest, spam], top_k=9)
    assert READER.answer(QUESTION, [rest, *[spam] * 300], top_k=9) == once

    def best(passages):
        return max(a.score for a in READER.answer(QUESTION, passages, top_k=99) if a.text in spam)

    contexts = [f"{number}。{spam}" for number in range(10)]
    assert best(contexts) <= max(best([context]) for context in contexts) + 1e-6


def test_the_copies_of_a_sentence_in_one_passage_count_once(monkeypatch):
    text = "甲。是乙。丙。是乙。丁。是乙。在乙。"
    spans = [Span(0, 1, 0.3), *(Span(n, n + 1, 0.1) for n, c in enumerate(text) if c == "乙")]
    monkeypatch.setattr(READER._model, "decode", lambda batch, count: [Decoded(spans, 99.0)])
    scores = {answer.text: answer.score for answer in READER.answer("谁", text, top_k=9)}
    assert scores == pytest.approx({"甲": 0.3, "乙": 0.2})


@pytest.mark.parametrize("abstain", [False, True])
def test_answer_many_is_answer(abstain):
    pairs = [(s[:6], filler(n, seed=n)) for n, s in zip([0, 1, 3, 50, 2], filler(5), strict=True)]
    together = READER.answer_many(iter(pairs), top_k=3, abstain=abstain)
    for pair, answers in zip(pairs, together, strict=True):
        alone = READER.answer(*pair, top_k=3, abstain=abstain)
        assert answers == [replace(a, score=pytest.approx(a.score, rel=1e-4)) for a in alone]


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        (("谁", {"a": "天地"}), "a dict"),
        (("谁", "天地".encode()), "must be strings"),
        (("谁", None), "must be strings"),
        ("谁来", "Each pair must be"),
    ],
)
def test_what_is_not_text_is_refused(pair, message):
    with pytest.raises(InputError, match=message):
        READER.answer_many([pair])


def answers_from(folder, files, question, top_k=1):
    for name, content in files.items():
        (folder / name).write_text(content, "utf-8")
    documents = Documents.load(folder)
    answers = READER.answer(question, documents, top_k=top_k)
    for answer in answers:
        text = documents[answer.passage]
        assert text[answer.start : answer.end] == answer.text in answer.sentence
        assert text.startswith(answer.sentence, answer.sentence_start)
        assert documents.locate(answer) == (answer.document, answer.page, answer.line)
    return answers


def test_a_sentence_said_again_under_another_heading_is_read_there(tmp_path):
    text = (Path(__file__).parents[2] / "cases/repeated-sentence.txt").read_text("utf-8")
    document = Document.from_string(text)
    assert [DocumentPassage(document, *b).string for b in split(document)[0]] == [text]
    answers = answers_from(tmp_path, {"a.txt": text}, "电视的保修期是多久？", top_k=3)
    assert ("电视", "保修期为三年。", 8) in {(a.heading, a.sentence, a.line) for a in answers}


TABLE = """型号,售价,产地,负责人,上市日期,批发价
微波烤箱,599元,宁波,张三,2020年1月,500元
烤箱,399元,佛山,李四,2021年3月,300元
台灯,99元,佛山,王五,2022年5月,80元
"""


@pytest.mark.parametrize(
    ("question", "cell"),
    [
        ("烤箱的产地是哪里？", "佛山"),
        ("烤箱的批发价是多少？", "300元"),
        ("微波烤箱的售价是多少？", "599元"),
        ("臺燈由誰負責？", "王五"),
        ("台灯是什么时候推出的？", "2022年5月"),
        ("李四负责哪个型号？", "烤箱"),
    ],
)
def test_the_row_is_picked_and_then_the_cell(tmp_path, question, cell):
    files = {"a.csv": TABLE, "b.txt": "烤箱应当放在通风的地方。"}
    assert answers_from(tmp_path, files, question)[0].text == cell


def test_rows_that_nearly_match_do_not_outvote_the_right_one_and_rivals_halve_its_score(tmp_path):
    lines = [f"{year},烤箱,{399 if year < 2023 else 450}元" for year in range(2018, 2024)]
    files = {"a.csv": "\n".join(["年份,型号,售价", *lines, "2023,台灯,99元"])}
    [sure] = answers_from(tmp_path, files, "2023年烤箱的售价是多少？")
    [unsure] = answers_from(tmp_path, files, "2023年的售价是多少？")
    assert sure.text == "450元"
    assert unsure.score <= 0.5 < sure.score


def test_a_cell_can_be_part_of_the_one_that_the_question_gives(tmp_path):
    files = {"a.csv": "学院,专业,地点\n法学院,法学,东楼"}
    assert answers_from(tmp_path, files, "法学院有什么专业？")[0].text == "法学"


def test_a_labelled_line_answers_as_a_cell_does(tmp_path):
    page = "# 烤箱\n- 产地：佛山\n- 电话：8251 邮编：310872\n# 台灯\n- 产地：宁波\n- 邮编：315000"
    for question, value in ("烤箱的电话是多少？", "8251"), ("台灯的邮编是多少？", "315000"):
        assert answers_from(tmp_path, {"a.md": page}, question)[0].text == value


def test_a_date_is_looked_for_when_one_is_asked_for(tmp_path):
    clauses = [f"## 第{n}节\n\n借书办法的生效不影响第{n}类读者。" for n in range(1, 20)]
    page = "\n\n".join(["# 借书办法", *clauses, "## 附则\n\n本办法自2021年3月1日起施行。"])
    assert answers_from(tmp_path, {"a.md": page}, "借书办法是哪天公布的？")[0].heading.endswith(
        "附则"
    )


def test_a_name_that_the_documents_lack_lowers_the_score(tmp_path):
    files = {"a.csv": "组件,端口,内存\nTiKV,20160,64 GB"}
    known, unknown = (
        answers_from(tmp_path, files, f"{n}的端口是多少？") for n in ("TiKV", "Redis")
    )
    assert unknown[0].score < 0.2 < 0.7 < known[0].score


def test_prose_wins_where_it_matches_better_than_a_table(tmp_path):
    files = {"a.csv": TABLE, "b.txt": "烤箱应当放在通风的地方。"}
    assert answers_from(tmp_path, files, "烤箱应当放在哪里？")[0].document.endswith("b.txt")


def test_files_are_read_and_placed_and_the_unreadable_are_named(tmp_path):
    (folder := tmp_path / "documents").mkdir()
    (folder / "sub").mkdir()
    (folder / "a.txt").write_bytes("这是第一行的内容。\r\n第二行写着甲字。".encode("gb18030"))
    (folder / "sub/b.MD").write_text("# 标题\n\n乙", "utf-8-sig")
    (tmp_path / "private.txt").write_text("别处", "utf-8")
    (folder / "link.txt").symlink_to(tmp_path / "private.txt")
    broken = {"broken.pdf", "broken.docx", "broken.xlsx", "broken.xls", "broken.txt", "photo.png"}
    for name in *broken, ".hidden.txt":
        (folder / name).write_bytes(b"\x89PNG\0")

    with pytest.warns(SkippedDocument) as caught:
        documents = Documents.load([folder, folder / "a.txt"])
    named = {str(w.message).split(f"{folder}/")[1].split()[0].strip(",") for w in caught}
    assert named == {*broken, "link.txt"}

    def place(text):
        (number,) = [n for n, own in enumerate(documents) if text in own]
        start = documents[number].index(text)
        document, page, line = documents.locate(Answer(text, 1, number, start, start + 1))
        return document.removeprefix(f"{folder}/"), page, line

    assert list(map(place, "甲乙")) == [("a.txt", None, 2), ("sub/b.MD", None, 3)]
    assert Documents.load(folder / "link.txt")[0] == "别处"
    with pytest.raises(InputError, match="nowhere does not exist"):
        Documents.load(tmp_path / "nowhere")
    with pytest.raises(InputError, match="no readable document"), pytest.warns(SkippedDocument):
        Documents.load(folder / "photo.png")
