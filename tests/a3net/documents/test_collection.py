import math
import random
from collections import Counter
from dataclasses import replace

import docx
import pypdf
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from a3net import Answer, Documents, InputError, Reader
from a3net.documents import ranking as retrieval
from a3net.documents.collection import SkippedDocument
from a3net.documents.passages import split
from tests.tiny import ALPHABET, PLUS, tiny_model

READER = Reader(tiny_model(**PLUS))
QUESTION, WANTED = "鼎湖山在哪里？", "鼎湖山在肇庆。"


def filler(count, seed=0):
    choose = random.Random(seed).choices
    return ["".join(choose(ALPHABET[:20], k=25)) + "。" for _ in range(count)]


pieces = st.sampled_from([*filler(60), "是。", " ", "\n", "𠮷" * 200, "a b ", "！！"])


@given(st.lists(pieces, max_size=120).map("".join))
def test_passages_hold_every_sentence_and_point_back_into_the_text(text):
    passages = split(0, text)
    assert set("".join(p.string(text) for p in passages)) >= set("".join(text.split()))
    assert all(any(s in p.string(text) for p in passages) for s in filler(60) if s in text)
    for passage in passages:
        for offset, character in enumerate(passage.string(text)):
            if not character.isspace():
                assert text[slice(*passage.locate(text, offset, offset + 1))] == character


def test_the_ranking_is_plain_bm25():
    strings, question = [s[: 5 + n % 20] for n, s in enumerate(filler(200))], "天地玄黄宇宙"
    bags = [Counter(retrieval._terms(string)) for string in strings]
    mean = sum(bag.total() for bag in bags) / len(bags)

    def weight(term, bag):
        having = sum(term in other for other in bags)
        idf = math.log(1 + (len(bags) - having + 0.5) / (having + 0.5))
        return idf * bag[term] / (bag[term] + 0.9 * (0.6 + 0.4 * bag.total() / mean))

    scores = [sum(weight(term, bag) for term in set(retrieval._terms(question))) for bag in bags]
    ranked = sorted(range(200), key=lambda n: -scores[n])[: retrieval.MOST_READ]
    near = [n for n in ranked if scores[n] >= retrieval.SHARE_OF_BEST * max(scores)]
    assert retrieval.Index(strings).search(question) == near


@pytest.mark.parametrize("question", [QUESTION, "肇慶？"])
def test_only_the_best_of_many_passages_or_of_a_long_one_is_read(question):
    texts = [*filler(150), WANTED, *filler(50, seed=1)]
    for passages in texts, Documents(texts), iter(texts):
        assert {a.passage for a in READER.answer(question, passages, top_k=5)} == {150}
    long = "".join(texts)
    for answer in READER.answer(question, long, top_k=5):
        assert long[answer.start : answer.end] == answer.text
        assert abs(answer.start - long.index(WANTED)) < 400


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


def write_pdf(path, pages):
    writer = pypdf.PdfWriter()
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    font = DictionaryObject({NameObject(k): NameObject(v) for k, v in font.items()})
    for text in pages:
        page, content = writer.add_blank_page(300, 300), DecodedStreamObject()
        fonts = DictionaryObject({NameObject("/F"): font})
        page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): fonts})
        content.set_data(f"BT /F 12 Tf 20 200 Td ({text}) Tj ET".encode())
        page.replace_contents(content)
    writer.write(path)


def test_files_are_read_and_placed_and_the_unreadable_are_named(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "a.txt").write_bytes("这是第一行的内容。\r\n第二行写着甲字。".encode("gb18030"))
    (tmp_path / "sub/b.MD").write_text("# 标题\n\n乙", "utf-8-sig")
    word = docx.Document()
    word.add_paragraph("开头")
    word.add_table(1, 1).cell(0, 0).text = "丙"
    word.save(tmp_path / "c.docx")
    write_pdf(tmp_path / "d.pdf", ["first", "", "Z"])
    write_pdf(tmp_path / "scan.pdf", [""])
    for name in "broken.pdf", "broken.docx", "photo.png", ".hidden.txt":
        (tmp_path / name).write_bytes(b"\x89PNG\0")

    with pytest.warns(SkippedDocument) as caught:
        documents = Documents.load([tmp_path, tmp_path / "a.txt"])
    skipped = dict(str(w.message).split(f"{tmp_path}/")[1].split(" ", 1) for w in caught)
    assert skipped.keys() == {"broken.pdf", "broken.docx", "photo.png", "scan.pdf"}
    assert "scan" in skipped["scan.pdf"]

    def place(text):
        (number,) = [n for n, own in enumerate(documents) if text in own]
        start = documents[number].index(text)
        document, page, line = documents.locate(Answer(text, 1, number, start, start + 1))
        return document.removeprefix(f"{tmp_path}/"), page, line

    expected = [("a.txt", None, 2), ("sub/b.MD", None, 3), ("c.docx", None, 2), ("d.pdf", 3, 1)]
    assert list(map(place, "甲乙丙Z")) == expected
    with pytest.raises(InputError, match="nowhere does not exist"):
        Documents.load(tmp_path / "nowhere")
    with pytest.raises(InputError, match="no readable document"), pytest.warns(SkippedDocument):
        Documents.load(tmp_path / "scan.pdf")
