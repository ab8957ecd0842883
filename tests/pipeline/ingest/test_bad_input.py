import gzip
import json
import zipfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from a3net.errors import InputError
from pipeline.ingest import limits, read_questions


def good(count):
    record = {"question": "哪里", "passage": "在北京", "answer": "北京"}
    return "".join(json.dumps({"id": n} | record) + "\n" for n in range(count))


def test_bad_records_are_counted_and_listed_with_their_place(read):
    bad = ['{"id":', '{"passage": "文"}', '{"question": "问", "passage": " "}', "[1]"]
    bad.append('{"question": "问", "passage": "文", "answer": true}')
    content = "\n".join([*bad, good(2)]).encode() + b'{"question": "\xff", "passage": "x"}\n'
    [question], log = read(content)
    assert len(question.passages) == 2
    assert log.skipped == {
        "invalid_json": 1,
        "no_question": 1,
        "no_passage": 1,
        "malformed": 2,
        "undecodable": 1,
    }
    assert [place for place, _ in log.bad] == [f"line {n}" for n in (1, 2, 3, 4, 5, 8)]
    assert "line 2: no question" in log.warnings()[0]


def test_a_bad_passage_costs_only_itself(read):
    [question], log = read([{"id": "q", "question": "问", "passages": ["一", None, "三"]}])
    assert [passage.id for passage in question.passages] == ["q#00", "q#02"]
    assert log.bad[0][0] == "record 1 (id 'q'), passage 2"


def test_a_record_of_a_document_is_named_by_its_number_and_id(read):
    entry = {"question": "问", "evidences": {"e": "文"}}
    content = json.dumps({"a": entry, "b": entry | {"question": ""}, "c": "?"}, ensure_ascii=False)
    _, log = read(content.encode().replace(b"?", b"\xff"), encoding="utf-8")
    assert [place for place, _ in log.bad] == ["record 2 (id 'b')", "record 3 (id 'c')"]
    assert log.skipped == {"no_question": 1, "undecodable": 1}
    _, log = read({"data": [{"context": "文", "qas": [{"question": "问"}, {"id": "x"}]}]})
    assert log.bad == [("record 1, question 2 (id 'x')", "no question")]


def test_a_repeated_key_loses_nothing_in_silence(read):
    first, second = (f'[{{"question": "{q}", "passage": "文"}}]' for q in "甲乙")
    questions, _ = read(f'{{"data": {first}, "data": {second}}}')
    assert [question.text for question in questions] == ["甲", "乙"]
    _, log = read(first + second.replace("}", ', "passage": "又"}'))
    assert log.skipped == {"malformed": 1}


def test_a_bad_first_article_costs_only_itself(read):
    article = {"paragraphs": [{"context": "文", "qas": [{"question": "问"}]}]}
    questions, log = read({"data": [{"title": "empty"}, article]})
    assert (len(questions), log.bad_records) == (1, 1)


def test_a_row_with_an_unquoted_separator_is_not_misread(read):
    questions, log = read('question,passage,answer\n甲,"一\n二",一\n乙,三,四,四\n')
    assert (len(questions), log.skipped, log.bad[0][0]) == (1, {"extra_cells": 1}, "line 4")


@pytest.mark.parametrize(("usable", "bad"), [(1, 20), (399, 21)])
def test_bad_records_within_either_threshold_pass(read, usable, bad):
    assert read(good(usable) + "oops\n" * bad)[1].bad_records == bad


def test_bad_records_past_both_thresholds_are_refused(read):
    questions = [json.dumps({"question": f"问{n}", "passages": ["文"] * 9}) for n in range(398)]
    with pytest.raises(InputError, match=r"more than 5%.*21 bad records:\n  line 399: not valid"):
        read("\n".join(questions) + "\noops" * 21)
    with pytest.raises(InputError, match="more than 5%"):
        read(good(398) + "oops\n" * 21)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no usable record"),
        ("[]", "no usable record"),
        ("question,passage\n", "no usable record"),
        ("question,passage\n问,\n", "line 2: no passage"),
        ("哪里,在北京,北京\n", "no header that names a question column"),
        (
            "question,passage,context\n甲,一,二\n",
            "both 'passage' and 'context' could be the passage",
        ),
        ('[{"prompt": "问", "reply": "答"}]', "prompt = '问'\n  reply = '答'\n.*--columns"),
        ('[\n{"question": "问",\n "passage": 文}]', "line 3: not valid JSON"),
        ('[ // one\n{"question": "问",},\n\n{"passage" "文"}]', "line 4: not valid JSON"),
        ('question,passage\n问,"文\n', "never closes"),
        ("question,passage,answer\n甲,一,一\n乙,二", "line 3: the file is truncated"),
        ("question,passage\n甲,一二三".encode()[:-1], "line 2: the file is truncated"),
        (good(3)[:-9], "line 3: the file is truncated"),
        (good(3).encode("utf-16")[:-1], "truncated"),
        (gzip.compress(good(3).encode(), mtime=0)[:-9], "truncated"),
        (b"PK\x03\x04 and no more", "truncated or damaged"),
        (b"PAR1\x15\x04", "Parquet"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) and value.isascii() else "",
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(content)
    assert "我的 data" in str(refusal.value)


def test_a_document_cut_anywhere_is_called_truncated(read):
    qas = [{"question": "问😀", "answers": [{"text": "文", "answer_start": -1}], "x": False}]
    content = json.dumps({"data": [{"paragraphs": [{"context": "文", "qas": qas}]}]})
    for end in range(1, len(content)):
        with pytest.raises(InputError, match="truncated"):
            read(content[:end])


def test_paths_that_are_not_data_files(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.docx", "w") as archive:
        archive.writestr("[Content_Types].xml", "")
    for name, message in [("gone", "does not exist"), ("", "a folder"), ("a.docx", "another kind")]:
        with pytest.raises(InputError, match=message):
            list(read_questions(tmp_path / name))


def test_a_passage_may_reach_its_limit(write, read):
    [question], _ = read(write([("问", [("文" * limits.PASSAGE, "文")])]))
    assert len(question.passages[0].text) == limits.PASSAGE >= 100_000


@pytest.mark.parametrize(
    ("what", "record"),
    [
        ("passage", {"question": "问", "passage": "文" * (limits.PASSAGE + 1)}),
        ("question", {"question": "问" * (limits.QUESTION + 1), "passage": "文"}),
        (
            "word",
            {"question_tokens": ["问"], "evidences": [{"evidence_tokens": ["文" * 10_001]}]},
        ),
    ],
)
def test_lengths_past_a_limit_are_refused(read, what, record):
    with pytest.raises(InputError, match=f"the {what} is longer than the limit"):
        read(record)


@pytest.mark.parametrize("start", [good(2) + '{"question": "', 'question,passage\n问,"'])
@pytest.mark.parametrize("filler", ["x" * 10, "xxxxxxxxx\\n"])
def test_a_record_past_the_limit_is_refused(read, monkeypatch, start, filler):
    monkeypatch.setattr(limits, "RECORD", 1000)
    filler = filler.replace("\\n", "\n") if start.startswith("question") else filler
    with pytest.raises(InputError, match="the record is longer than the limit of 1,000"):
        read(start + filler * 200)


@pytest.mark.parametrize("before", ["", good(2)], ids=["document", "lines"])
def test_nesting_too_deep_to_decode_is_refused(read, before):
    with pytest.raises(InputError, match=r"line \d: the record is nested deeper"):
        read(f'{before}{{"question": "问", "x": {"[" * 10**6}{"]" * 10**6}}}\n')


def test_a_bomb_is_refused(read, monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "ANY_RATIO_BELOW", 100_000)
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.json", b"\n" * 1_000_000)
    for content in (gzip.compress(b"\n" * 1_000_000), (tmp_path / "bomb.zip").read_bytes()):
        with pytest.raises(InputError, match="unpacks to more than the limit"):
            read(content)


def test_the_manual_states_the_limits():
    page = (Path(__file__).parents[3] / "docs/data-files.md").read_text("utf-8")
    for limit in (limits.RECORD, limits.PASSAGE, limits.QUESTION, limits.WORD):
        assert f"| {limit:,} characters" in page
    assert f"| {limits.UNPACKED // 10**9} GB" in page
    assert f"| {limits.ROWS:,} rows" in page
    assert f"| {limits.SHEET_CELLS:,} cells" in page
    assert f"| {limits.WORKBOOK_MEMORY // 10**9} GB" in page


def check_read_or_refused(read, content):
    try:
        questions, log = read(content)
    except InputError as error:
        str(error).encode()
        return
    passages = [passage for question in questions for passage in question.passages]
    assert len({passage.id for passage in passages}) == len(passages) == log.passages > 0
    assert all(item.text.strip().encode() and item.id.encode() for item in questions + passages)


@settings(max_examples=40)
@given(st.floats(0, 1), st.integers(0, 30), st.binary(max_size=3))
def test_damaged_bytes_are_read_or_refused(write, read, where, removed, added):
    content = write().encode()
    start = int(where * len(content))
    check_read_or_refused(read, content[:start] + added + content[start + removed :])


NAMES = st.sampled_from(
    "id question passage passages answers text answer_start qas data question_tokens type "  # noqa: SIM905
    "evidence_tokens golden_answers golden_labels eecom_features_list q-e.comm_features".split()
)
VALUES = st.recursive(
    st.sampled_from([None, True, 0, 1.5, float("inf"), "", "文", "b", "\ud800", "['"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=5,
)


@settings(max_examples=150)
@given(st.integers(0, 3), NAMES, VALUES, st.booleans())
def test_a_value_of_any_type_is_read_or_refused(read, layout, name, value, inside):
    record, inner = [
        ({"question_tokens": ["问"]}, {"evidence_tokens": ["文"], "golden_answers": [["文"]]}),
        ({"question": "问"}, {"passage": "文", "answers": "文"}),
        ({"passage": "文"}, {"question": "问", "answers": "文"}),
        ({"question": "问", "passage": "文", "answers": "文"}, None),
    ][layout]
    if inner:
        record["qas" if layout == 2 else "passages"] = [inner]
    (inner if inner and inside else record)[name] = value
    check_read_or_refused(read, [record])
