"""A file as people save it reads as the clean one does."""

import codecs
import gzip
import io
import json
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from a3net.errors import InputError
from pipeline.ingest import open_text


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("数据/a.txt", content)
        archive.writestr("__MACOSX/._a.txt", "")
    return buffer.getvalue()


SAVINGS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "gb18030": lambda text: text.encode("gb18030"),
    "gb18030 after much ASCII": lambda text: (" " * 600_000 + "\n" + text).encode("gb18030"),
    "blank lines": lambda text: f"\n \n{text}\n\n",
    "no last line end": lambda text: text.removesuffix("\n"),
    "comment": lambda text: f"# exported today\n{text}",
    "gzip": lambda text: gzip.compress(text.encode("gb18030")),
    "zip": zipped,
    "gzip in zip": lambda text: zipped(gzip.compress(text.encode())),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_resaved(write, read, saving):
    questions, log = read(SAVINGS[saving](write()))
    assert questions == read(write())[0]
    assert log.bad == []


TABLE = "question,passage,answer\n哪里,在北京。,北京\n何时,不知道,\n"


@pytest.mark.parametrize(
    "content",
    [
        *(TABLE.replace(",", separator) for separator in ("\t", ";", "|", "，", ", ", " | ")),
        TABLE.replace("question,passage,answer", "QUESTION,Context,Answer Text"),
        TABLE.replace("question,passage,answer", "问题,段落（必填）,答案"),
        TABLE.replace("\n", ",,\n"),
        TABLE.replace(",\n", "\n"),
        TABLE.replace("北京\n", "北京\n,,\n\n\ufeffquestion,passage,answer\n"),
        f"[导出] 问答数据,,\n\n{TABLE}",
        f"sep=,\n{TABLE}",
        ",answer,question,passage,text\n0,北京,哪里,在北京。,x\n1,,何时,不知道,y\n",
        '"question","passage","answer"\n"哪里","在北京。","北京"\n"何时","不知道",""\n',
        '{"Question": "哪里", "段落": "在北京。", "answer": ["北京"], "data": [1]},\n'
        '{"Question": "何时", "段落": "不知道", "answer": NaN}\n',
        '```json\n{"data": [\n{"q": "哪里", "text": "在北京。", "a": "北京"},\n'
        '{"q": "何时", "text": "不知道", "a": null},\n]}\n```',
    ],
)
def test_a_table_as_people_write_it(read, content):
    questions, log = read(content)
    assert questions == read(TABLE)[0]
    assert log.bad == []


def test_quotes_in_a_tsv_that_never_quotes_are_text(read):
    rows = [['"边城"是谁写的', "沈从文"], ["何时", '"大约在冬季'], ["何地", "湘西"]]
    questions, _ = read("question\tpassage\n" + "".join("\t".join(row) + "\n" for row in rows))
    assert [[q.text, q.passages[0].text] for q in questions] == rows


def test_half_an_emoji_is_replaced_and_offsets_hold(read):
    answers = [{"text": "北京", "answer_start": 3}]
    [question], log = read([{"question": "哪", "context": " \ud83d\0北京", "answers": answers}])
    [passage] = question.passages
    assert (passage.text, passage.marked) == (" \ufffd\0北京", ((3, 5),))
    assert "surrogate" in log.warnings()[0]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("question,passage\n誰寫了邊城,這是一本小說，作者是沈從文。\n", "big5"),
        ("question,passage\nOù,Le café est fermé près d'ici\n", "cp1252"),
        (TABLE, "utf-16-le"),
        (TABLE, "utf-16-be"),
        ('[{"question": "Where", "passage": "Here"}]', "utf-16-le"),
        (f"\ufeff{TABLE}", "gb18030"),
    ],
)
def test_an_unidentified_encoding_is_refused_until_it_is_named(read, text, encoding):
    with pytest.raises(InputError, match="--encoding"):
        read(text.encode(encoding))
    assert read(text.encode(encoding), encoding=encoding)[0] == read(text)[0]


@pytest.mark.parametrize("name", ["gbk2", "zip", "", "a\0"])
def test_a_name_that_is_no_text_encoding_is_refused(read, name):
    with pytest.raises(InputError, match="is no text encoding"):
        read(TABLE, encoding=name)


def test_open_text_refuses_bytes_that_do_not_decode(tmp_path):
    path = tmp_path / "vectors"
    path.write_bytes("北京在北方\n上海在东方\n".encode() + b"\xff\n")
    with (
        pytest.raises(InputError, match="vectors: this is not valid UTF-8"),
        open_text(path) as text,
    ):
        text.read()


AWKWARD = st.sampled_from([*"\"'\\,;|\t\n []{}:#/\0\u2028\x85\ufeff😀北é", "\\u", "data"])
TEXT = st.lists(AWKWARD | st.characters(exclude_categories=["Cs", "Cc"]), max_size=8).map("".join)
DATA_SETS = st.lists(
    st.tuples(
        TEXT.map("问{}？".format), st.lists(TEXT.map("{0}答案{0}".format), min_size=1, max_size=2)
    ),
    min_size=1,
    max_size=3,
    unique_by=lambda entry: entry[0],
)


@settings(max_examples=25)
@given(DATA_SETS, st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_any_text_survives(write, read, data, encoding):
    content = write([(q, [(p, "答案") for p in passages]) for q, passages in data])
    questions, log = read(content.encode(encoding))
    found = [(q.text, p.text, p.answers) for q in questions for p in q.passages]
    assert found == [(q, p, ("答案",)) for q, passages in data for p in passages]
    assert log.warnings() == []


@given(TEXT)
def test_litter_between_values_is_told_from_text(read, text):
    record = json.dumps({"question": "问", "passage": f"文{text}, ]"}, ensure_ascii=False)
    [question], log = read(f'{{"data": [ // "one"\n\u3000{record}, # last\n],}}')
    assert question.passages[0].text == f"文{text}, ]"
    assert log.notes == {"passed over a comment": 2}
