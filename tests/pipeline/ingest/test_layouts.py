import json

import pytest

from a3net.errors import InputError
from a3net.scoring.matching import NO_ANSWER
from pipeline.ingest import Passage, ReadLog, read_questions


def passages(questions):
    return [passage for question in questions for passage in question.passages]


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_every_layout_gives_the_same_pairs(write, read):
    questions, log = read(write())
    pairs = [(p.id, q.text, p.text, p.kind, p.answers) for q in questions for p in q.passages]
    assert pairs == [
        (
            "q0#00",
            "联合国成立于哪一年？",
            "联合国于1945年成立，总部在纽约。",
            "positive",
            ("1945",),
        ),
        ("q0#01", "联合国成立于哪一年？", "纽约有许多桥。", "negative", (NO_ANSWER,)),
        (
            "q1#00",
            "谁写了《边城》？",
            '他说："沈从文写了《边城》, 很好看"。',
            "positive",
            ("沈从文",),
        ),
        ("q2#00", "水的化学式是什么？", "水的化学式是 H2O；\n冰也是。", "positive", ("H2O",)),
        ("q2#01", "水的化学式是什么？", "盐溶于水。", "negative", (NO_ANSWER,)),
    ]
    assert len(questions) == (5 if "SQuAD" in log.layout else 3)
    assert log.warnings() == []


@pytest.mark.parametrize(
    ("name", "layout", "questions", "total", "positive", "skipped", "mended"),
    [
        ("formats/training.json.gz", "original", 500, 6185, 1926, {}, 0),
        ("formats/passage_list.json", "passage list", 11, 220, 96, {"no_question": 13}, 0),
        ("formats/flat_squad.json", "flat SQuAD", 103, 103, 103, {}, 0),
        ("formats/cmrc2018_trial.json", "SQuAD", 1002, 1002, 1002, {}, 5),
        ("scorer/example.ir.json.gz", "original", 200, 4000, 2119, {}, 0),
        ("webqa-mini/me_train.json", "repack", 2802, 8141, 4132, {}, 0),
        ("webqa-mini/me_validation.ann.json", "repack", 600, 600, 600, {}, 0),
        ("webqa-mini/me_test.ann.json", "repack", 1512, 1512, 1512, {}, 0),
    ],
)
def test_real_samples(real_data, name, layout, questions, total, positive, skipped, mended):
    log = ReadLog()
    read = list(read_questions(real_data / name, log))
    assert (log.layout, len(read), len(passages(read))) == (layout, questions, total)
    assert sum(passage.kind == "positive" for passage in passages(read)) == positive
    assert (log.skipped, log.mended) == (skipped, mended)


EVIDENCE = {
    "e_key": "e0",
    "evidence_tokens": ["沈", "从文", "就是", "沈从文", "沈从文"],
    "golden_answers": [["沈", "从文"], ["Shen ", "Congwen"]],
    "golden_labels": ["b", "i", "o2", "b", "b"],
    "type": "positive",
    "q-e.comm_features": [0, 0, 1, 0, 0],
    "eecom_features_list": [
        {"other_evi_key": "e0", "e-e.comm_features": [1, 1, 1, 1, 1]},
        {"other_evi_key": "e1", "e-e.comm_features": [1, 0, 0, 0, 1]},
    ],
}


def original(**changes):
    return lines({"q_key": "q", "question_tokens": ["是", "谁"], "evidences": [EVIDENCE | changes]})


def test_original_keeps_words_labels_and_features(read):
    [question], _ = read(original())
    assert (question.text, question.words) == ("是谁", ("是", "谁"))
    assert question.passages == (
        Passage(
            id="e0",
            text="沈从文就是沈从文沈从文",
            kind="positive",
            answers=("沈从文", "Shen Congwen"),
            words=("沈", "从文", "就是", "沈从文", "沈从文"),
            marked=((0, 3), (5, 8), (8, 11)),
            in_question=bytes([0, 0, 1, 0, 0]),
            in_others=(bytes([1, 0, 0, 0, 1]),),
        ),
    )


@pytest.mark.parametrize(
    ("given", "kind"),
    [
        ("hit_answer_negative", "hit_negative"),
        ("other_negative", "negative"),
        ("Other Negative", "negative"),
    ],
)
def test_type_decides_the_kind_and_leaves_the_answers(read, given, kind):
    [passage] = passages(read(original(type=given))[0])
    assert (passage.kind, passage.answers) == (kind, ("沈从文", "Shen Congwen"))


@pytest.mark.parametrize("feature", [[1], [0, 0, 2, 0, 0], [0, 0, "x", 0, 0], 5])
def test_a_feature_that_does_not_fit_is_dropped_aloud(read, feature):
    questions, log = read(original(**{"q-e.comm_features": feature}))
    assert passages(questions)[0].in_question is None
    assert "ignored a feature" in log.warnings()[0]


@pytest.mark.parametrize(
    ("start", "marked", "mended"),
    [
        (4, ((4, 6),), 0),
        ("4", ((4, 6),), 0),
        (4.0, ((4, 6),), 0),
        (1, ((0, 2),), 1),
        (3, ((4, 6),), 1),
        (10**30, ((4, 6),), 1),
        (-1, None, 0),
        ("here", None, 1),
        (None, None, 0),
    ],
)
def test_an_offset_is_mended_to_the_nearest_occurrence(read, start, marked, mended):
    answers = {"text": ["北京"], "answer_start": [start]}
    questions, log = read([{"question": "哪里", "context": "北京就是北京", "answers": answers}])
    assert (passages(questions)[0].marked, log.mended) == (marked, mended)


def test_an_answer_that_is_not_in_its_passage_is_kept(read):
    answers = [{"text": "上海", "answer_start": 0}]
    questions, log = read([{"question": "哪里", "context": "北京", "answers": answers}])
    [passage] = passages(questions)
    assert (passage.kind, passage.answers, passage.marked) == ("positive", ("上海",), None)
    assert log.warnings() == []


def test_is_impossible_outweighs_answers(read):
    qas = [{"question": "哪里", "answers": [{"text": "北京"}], "is_impossible": True}]
    questions, _ = read({"data": [{"paragraphs": [{"context": "北京", "qas": qas}]}]})
    assert passages(questions)[0].kind == "negative"


def test_a_squad_pair_with_an_empty_question_is_kept_aloud(read):
    qas = [{"id": "a", "question": "", "answers": ["北京"]}]
    [question], log = read({"data": [{"paragraphs": [{"context": "北京", "qas": qas}]}]})
    assert question.text == "?"
    assert "question is empty" in log.warnings()[0]


@pytest.mark.parametrize(
    ("number", "passage", "answer"),
    [
        ("1945", "1945年", "1945"),
        ("1945.0", "1945年", "1945"),
        ("0", "0度", "0"),
        ("2.0", "蓝牙2.0", "2.0"),
        ("3.10", "版本3.10", "3.10"),
    ],
)
def test_numeric_answers(read, number, passage, answer):
    as_json = f'{{"id": 7, "question": "几", "passage": "{passage}", "answer": {number}}}'
    for content in (as_json, f"id,question,passage,answer\n7,几,{passage},{number}\n"):
        assert passages(read(content)[0]) == [Passage("7", passage, "positive", (answer,))]


@pytest.mark.parametrize(
    ("cell", "answers"),
    [
        ("['北京', '京']", ("北京", "京")),
        ('["北京"]', ("北京",)),
        ("['北京' '京']", ("北京", "京")),
        ("{'text': array(['北京'], dtype=object), 'answer_start': array([0])}", ("北京",)),
        ("[]", (NO_ANSWER,)),
        ("NaN", (NO_ANSWER,)),
        ("NA", ("NA",)),
        ("[1]", ("[1]",)),
        ("1,945", ("1945",)),
        ("1.946", ("1.946",)),
    ],
)
def test_what_a_data_frame_writes_in_an_answer_cell(read, cell, answers):
    questions, _ = read(f"question\tpassage\tanswer\n哪里\t北京 NA 1945 19460\t{cell}\n")
    assert passages(questions)[0].answers == answers


def test_labels_are_optional(read):
    for content in ("问题,文章\n哪里,北京\n", [{"question": "哪里", "passages": ["北京"]}]):
        questions, log = read(content)
        assert [(p.kind, p.answers) for p in passages(questions)] == [("unlabelled", ())]
        assert log.warnings() == []


def test_an_answer_column_of_unknown_name_is_pointed_out(read):
    _, log = read("question,passage,solution\n哪里,北京,北京\n")
    assert "did not read 'solution'" in log.warnings()[0]


def test_rows_gather_by_question_wherever_they_stand(read):
    questions, _ = read("q,passage\n甲,一\n乙,二\n甲,三\n")
    assert [(q.text, [p.text for p in q.passages]) for q in questions] == [
        ("甲", ["一", "三"]),
        ("乙", ["二"]),
    ]


def test_question_ids_keep_equal_questions_apart(read):
    questions, _ = read("qid,question,passage\na,甲,一\nb,甲,二\na,甲,三\n")
    assert [[p.id for p in q.passages] for q in questions] == [["a#00", "a#01"], ["b"]]


def test_made_ids_do_not_depend_on_order_or_layout(read):
    first, _ = read("question,passage\n甲,一\n乙,二\n")
    second, _ = read(
        [{"question": "乙", "passages": ["二"]}, {"question": "甲", "passages": ["一"]}]
    )
    assert first == second[::-1]
    # sha256("甲\n一")
    assert passages(first)[0].id == "q-3128412f766e#00"


def test_equal_records_without_ids_are_both_kept(read):
    questions, _ = read([{"question": "甲", "passages": ["一"]}] * 2)
    assert len({passage.id for passage in passages(questions)}) == 2


ENTRY = '{"question": "%s", "evidences": {"%s": {"evidence": "%s"}}}'


@pytest.mark.parametrize(
    "content",
    [
        "id,question,passage\nx,甲,一\nx,乙,二\n",
        "id,question,passage\nx,甲,一\nx,乙,一\n",
        "id,question,passage\nx,甲,一\nx,甲,二\n",
        "qid,question,passage\nx,甲,一\nx,乙,二\n",
        f'{{"x": {ENTRY % ("甲", "a", "一")}, "x": {ENTRY % ("乙", "b", "二")}}}',
        f'{{"a": {ENTRY % ("甲", "x", "一")}, "b": {ENTRY % ("乙", "x", "二")}}}',
        '{"a": {"question": "甲", "evidences": {"x": "一", "x": "二"}}}',
    ],
)
def test_an_id_with_two_meanings_is_refused(read, content):
    with pytest.raises(InputError, match=r"(line|record) \d.*the id 'x' is repeated"):
        read(content)


def test_an_exact_repeat_is_skipped(read):
    questions, log = read("id,question,passage\nx,甲,一\nx,甲,一\n")
    assert (len(passages(questions)), log.skipped) == (1, {"repeated": 1})


def test_a_document_that_two_questions_share_gets_two_ids(read):
    questions, log = read("qid,pid,question,passage\na,d,甲,一\nb,d,乙,一\n")
    assert [passage.id for passage in passages(questions)] == ["d", "b#d"]
    assert "repeated" in log.warnings()[0]
