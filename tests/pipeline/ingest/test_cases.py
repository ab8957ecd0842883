"""Files that are easily misread: each in tests/cases, then others of its kind."""

import json
import re
import shlex
from pathlib import Path

import pytest

from a3net.errors import InputError
from a3net.scoring.matching import NO_ANSWER
from pipeline.ingest import read_questions

THREE = [
    ("青溪图书馆哪一年开馆？", "青溪图书馆于1998年开馆，藏书四十万册。", ("1998年",)),
    ("仓库在哪座城市？", "公司的仓库设在宁波，每周二发货。", ("宁波",)),
    ("退货期限是多久？", "自签收之日起，七天内可以退货。", ("七天",)),
]
QUESTIONS, PASSAGES, ANSWERS = ([row[0], *row[1:]] for row in zip(*THREE, strict=True))
SPANS = "answer_start=label.0.0,answer_end=label.0.1"


def case(name):
    return (Path(__file__).parents[2] / "cases" / name).read_bytes()


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def suggestion(read, content):
    with pytest.raises(InputError, match="The first record has these paths") as refusal:
        read(content)
    return shlex.split(re.search("starting from: --columns (.*)", str(refusal.value))[1])[0]


@pytest.mark.parametrize(
    "name", ["no-offsets.json", "list-offsets.csv", "by-column.json", "paragraphs-object.json"]
)
def test_three_pairs_and_no_warning(read, pairs, name):
    assert pairs(case(name)) == THREE
    assert read(case(name))[1].warnings() == []


def test_an_offset_in_a_list_is_an_offset(read):
    questions, _ = read(case("list-offsets.csv"))
    assert [q.passages[0].marked for q in questions] == [((6, 11),), ((7, 9),), ((7, 9),)]
    [question], log = read("q,passage,answer,start\n问,甲乙甲乙,['甲' '乙'],[2 3]\n")
    assert (question.passages[0].marked, log.warnings()) == (((2, 3), (3, 4)), [])


@pytest.mark.parametrize(
    ("name", "answers"),
    [
        ("second-answer.csv", [("宁波", "浙江宁波"), ("七天",)]),
        ("numbered-answers.csv", [("宁波", "浙江宁波"), ("七天",)]),
        ("several-in-a-cell.csv", [("宁波", "浙江宁波"), ("七天", "七天内"), ("1998年",)]),
        ("number-list.csv", [("1974", "1991")]),
        ("none-in-words.csv", [("宁波",), (NO_ANSWER,)]),
    ],
)
def test_answers(pairs, name, answers):
    assert [found for _, _, found in pairs(case(name))] == answers


@pytest.mark.parametrize(
    "names",
    ["答案一,答案二", "Answer 1,Answer 2", "answer,answer.1", "answers/0/text,answers/1/text"],
)
def test_numbered_answers(pairs, names):
    assert pairs(f"问题,文章,{names}\n问,甲和乙,甲,乙\n")[0][2] == ("甲", "乙")


def test_numbered_answers_keep_their_own_offsets_in_any_layout(read):
    pair = {"question": "问", "answer1": "甲", "answer2": "乙", "answer2_start": 2}
    [question], _ = read([{"context": "乙甲乙", "qas": [pair]}])
    assert (question.passages[0].answers, question.passages[0].marked) == (("甲", "乙"), ((2, 3),))


def test_another_answer_column_is_pointed_out_and_can_be_added(read, pairs):
    table = "question,passage,answer,alt answer,answer type\n问,甲和乙,甲,乙,人\n"
    [warning] = read(table)[1].warnings()
    assert "did not read 'alt answer'; --columns" in warning
    assert pairs(table, columns="answer=answer,answer=alt answer")[0][2] == ("甲", "乙")


@pytest.mark.parametrize(
    ("cell", "passage", "answers"),
    [
        ("甲、乙", "甲和乙", ("甲", "乙")),
        ("甲、乙", "甲、乙和丙", ("甲、乙",)),
        ("甲|丙", "甲和乙", ("甲|丙",)),
        ("甲，乙 || 乙", "甲，乙", ("甲，乙", "乙")),
        ("[甲, 乙]", "甲和乙", ("甲", "乙")),
        ("1974/1991", "1974年和1991年", ("1974", "1991")),
        ("[1974.0 3.10]", "1974年的3.10版", ("1974", "3.10")),
        ("[1974]", "1974年", ("1974",)),
        ("[1974, '甲']", "1974年的甲", ("1974", "甲")),
        ("3/4", "3个和4个", ("3/4",)),
        ("1,946", "1个和946个", ("1,946",)),
        ("2024/1/5", "于2024年1月5日开馆", ("2024年1月5日",)),
        ("1998-03-01", "于1998年3月开馆", ("1998年3月",)),
        ("3/15/2024", "于2024-03-15开馆", ("2024-03-15",)),
        ("15 Mar 2024", "于2024年3月15日开馆", ("2024年3月15日",)),
        ("45366", "于2024年3月15日开馆", ("2024年3月15日",)),
        ("01/02/2024", "2024年1月2日至2024年2月1日", ("01/02/2024",)),
        ("1.2E+04", "共12000册", ("12000",)),
        ("0.15", "增长了15%", ("15%",)),
        ("0.15", "增长了115%", ("0.15",)),
        ("12000", "共12,000册", ("12,000",)),
        ("（没有答案）", "文", (NO_ANSWER,)),
        ("No Answer", "文", (NO_ANSWER,)),
        ("无", "文", (NO_ANSWER,)),
        ("—", "文", (NO_ANSWER,)),
        ("nan", "on finance", (NO_ANSWER,)),
        ("-", "well-known", (NO_ANSWER,)),
        ("none", "It has none.", ("none",)),
        ("无答案", "此题无答案", ("无答案",)),
    ],
)
def test_an_answer_cell(pairs, cell, passage, answers):
    assert pairs(f"question\tpassage\tanswer\n问\t{passage}\t{cell}\n")[0][2] == answers


@pytest.mark.parametrize(
    "content",
    [
        case("multiple-choice.csv"),
        case("multiple-choice.csv").replace(b"label", b"answer"),
        lines([{"question": "问", "passage": "甲和乙", "a": "甲", "b": "乙"}] * 2),
    ],
    ids=["label", "answer", "json"],
)
def test_multiple_choice_is_refused_until_the_answer_is_named(read, content):
    with pytest.raises(InputError, match=r"choice.*--columns") as refusal:
        read(content)
    assert not re.search(r"answer=[Aa]\b", str(refusal.value))
    assert read(content, columns="answer=A")[0][0].passages[0].answers in [("杭州",), ("甲",)]
    assert read(content, columns="answer=")[0][0].passages[0].kind == "unlabelled"


def test_yes_and_no_are_counted_and_named(read):
    questions, log = read(case("yes-no.json"))
    assert [q.passages[0].answers for q in questions] == [("1998年",), ("YES",), ("NO",)]
    assert (log.to_json()["not_spans"], log.mended) == (2, 0)
    assert "yes or no, and not a span" in log.warnings()[0]


def test_a_yes_that_the_passage_happens_to_hold_marks_no_span(read):
    questions, log = read(
        "q,passage,answer\n是否包邮？,运费是八元,是\n他写了哪个字？,他写了是字,是\n"
    )
    assert ([q.passages[0].marked for q in questions], log.not_spans) == ([(), None], 1)


def test_a_data_frame_in_each_orientation(pairs):
    table = {"question": QUESTIONS, "context": PASSAGES, "answer": [a for (a,) in ANSWERS]}
    indexed = {name: dict(enumerate(column)) for name, column in table.items()}
    rows = list(zip(*table.values(), strict=True))
    by_row = {n: dict(zip(table, row, strict=True)) for n, row in enumerate(rows)}
    plural = dict(zip(["questions", "contexts", "answers"], table.values(), strict=True))
    for content in (indexed, by_row, plural, {"columns": list(table), "data": rows}):
        assert pairs(content) == THREE
    assert pairs({"7": by_row[0]}) == THREE[:1]
    assert pairs(rows, columns="question=0,passage=1,answer=2") == THREE
    private = dict(zip("XYZ", table.values(), strict=True))
    assert pairs(private, columns="question=X,passage=Y,answer=Z") == THREE
    with pytest.raises(InputError, match="'answer' does not have one value for each question"):
        pairs(table | {"answer": ["甲"]})


@pytest.mark.parametrize("saving", [json.dumps, lines])
def test_an_annotation_export_is_read_with_the_suggested_columns(read, pairs, saving):
    content = saving(json.loads(case("annotation-export.json")))
    columns = suggestion(read, content)
    assert columns == (
        "question=data.question,passage=data.text,answer=annotations.0.result.0.value.text"
    )
    assert pairs(content, columns=columns) == THREE
    questions, log = read(content, columns=columns)
    assert [question.passages[0].id for question in questions] == ["1", "2", "3"]
    assert "passage from 'data.text'" in log.summary()


@pytest.mark.parametrize(
    "content",
    [
        {"items": [{"ask": q, "body": p, "hit": a[0]} for q, p, a in THREE]},
        [{"id": 1, "ask": q, "docs": [{"body": p, "hit": a[0]}]} for q, p, a in THREE],
        [{"input": {"question": q, "context": p}, "out": {"s": a[0]}} for q, p, a in THREE],
        [{"turns": [{"s": p}, {"s": q}, {"s": a[0]}]} for q, p, a in THREE],
        "标题\n用户提问,知识 片段,回复\n" + "".join(f"{q},{p},{a[0]}\n" for q, p, a in THREE),
    ],
    ids=["wrapped", "nested", "parts", "dialogue", "table"],
)
def test_a_private_layout_is_read_with_the_suggested_columns(read, pairs, content):
    assert pairs(content, columns=suggestion(read, content)) == THREE


def test_a_star_makes_a_row_of_each_question_or_passage_and_a_list_of_answers(pairs):
    docs = [{"body": "甲和乙", "hits": [{"s": "甲"}, {"s": "乙"}]}, {"body": "丙", "hits": []}]
    columns = "question=ask,passage=docs.*.body,answer=docs.*.hits.*.s"
    assert pairs([{"id": 1, "ask": "问", "docs": docs}], columns=columns) == [
        ("问", "甲和乙", ("甲", "乙")),
        ("问", "丙", (NO_ANSWER,)),
    ]


def test_a_path_takes_names_with_dots_and_enters_json_in_a_cell(pairs):
    table = 'Q\ta.b, c\tcontext\tlabel\n问\t甲和乙\t别的\t[{"text": "乙"}]\n'
    columns = "passage=a.b, c,answer=LABEL.0.text"
    assert pairs(table, columns=columns) == [("问", "甲和乙", ("乙",))]


def test_offsets_alone_give_the_answers(read, pairs):
    assert pairs(case("spans-only.jsonl"), columns=SPANS) == THREE
    assert read(case("spans-only.jsonl"), columns=SPANS)[1].warnings() == []
    assert "--columns" in read(case("spans-only.jsonl"))[1].warnings()[0]


def test_doubtful_offsets_are_reported(read):
    texts = [("😀在宁波。", [[3, 5]]), ("宁波😀", [[0, 2]]), ("无", []), ("短", [[0, 9]])]
    records = [{"q": text, "text": text, "label": label} for text, label in texts]
    questions, log = read(lines(records), columns=SPANS)
    assert [q.passages[0].answers for q in questions] == [("波。",), ("宁波",), (NO_ANSWER,)]
    bad, units, negative = log.warnings()
    assert "line 4: answer_start and answer_end are no span" in bad
    assert "UTF-16 units, as browsers do (line 1)" in units
    assert "as negative (line 3)" in negative


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("answer=lable.0", "(?s)--columns answer='lable.0' matches nothing.*label.0.0 = 6"),
        ("question=ask", "--columns question='ask' matches nothing"),
        ("answer_start=label.0.0", "answer_start.*answer_end"),
        ("qeustion=q", "Did you mean 'question'"),
        ("question", "takes FIELD=NAME"),
        ("id=a,id=b", "names the id twice"),
    ],
)
def test_a_mistake_in_columns_is_named(read, columns, message):
    with pytest.raises(InputError, match=message):
        read(case("spans-only.jsonl"), columns=columns)


def test_gbk_that_is_valid_utf8_too(pairs):
    assert pairs(case("one-row-gbk.csv"), encoding="gb18030")[0][0] == "谁写"


def test_the_log_says_which_columns_were_used(read):
    _, log = read("问题,备注,文章,答案\n问,无,文,文\n")
    assert log.summary().endswith(
        "(table, utf-8): question from '问题', passage from '文章', answer from '答案'; "
        "not read: '备注'."
    )
    assert read(case("yes-no.json"))[1].to_json()["columns"] == {
        "passage": "context",
        "question": "qas.*.question",
        "answer": "qas.*.answers",
        "id": "qas.*.id",
    }


def test_a_first_record_without_a_passage_does_not_hide_the_others(tmp_path):
    (tmp_path / "gold").write_text(lines([{"q": "甲"}, {"q": "乙", "passage": "文"}]))
    [question] = read_questions(tmp_path / "gold", need_passages=False)
    assert question.passages[0].text == "文"
