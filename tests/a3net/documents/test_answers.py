"""What is answered from files, with a model that is told what to read and with a trained one."""

import os

import pytest

from a3net import Documents, InputError, Reader
from a3net.documents.cues import Cues
from a3net.inference.model import Calibration, Decoded, Span
from tests.tiny import PLUS, tiny_model

# Invented, and model-labelled.
HANDBOOK = """员工手册
1. 入职
1.1. 合同期限不满一年的，试用期为一个月；合同期限一年以上不满三年的，试用期为二个月；\
合同期限三年以上的，试用期为六个月。
1.2. 员工卡遗失的，应到行政部挂失，补办工本费为 20 元。
1.3. 新员工的导师由部门负责人指定。
2. 假期
2.1. 陪产假：配偶生育的，享有 15 天假期。
2.2. 请病假须提供医院出具的诊断证明。
2.3. 年假的最小请假单位是半天，余额可以在考勤系统中查询。
3. 报销
3.1. 员工应在出差结束后 30 个自然日内提交报销单。
3.2. 纸质发票应交至财务部，由出纳保管。
3.3. 公司的差旅合作平台是云途商旅。
4. 离职
4.1. 竞业限制期限不超过12个月。
4.2. 员工不得带走客户资料。
4.3. 离职证明由人力资源部开具。
"""
TABLE = "型号,材质,售价,保修期\n茶几,橡木,699元,两年\n儿童椅,塑料,199元,\n办公椅,网布,459元,一年\n"


def reader_of(*picks):
    """Its network offers these texts, each half as likely as the one before."""

    def decode_pairs(pairs, *rest):
        return [
            Decoded(
                [
                    Span(at, at + len(pick), 0.9 / 2**n / len(picks))
                    for n, pick in enumerate(picks)
                    if (at := pair.passage.string.find(pick)) >= 0
                ],
                3.0,
            )
            for pair in pairs
        ]

    model = tiny_model(**PLUS)
    model.decode_pairs = decode_pairs
    return Reader(model)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("handbook")
    (folder / "手册.txt").write_text(HANDBOOK, "utf-8")
    (folder / "家具.csv").write_text(TABLE, "utf-8")
    (folder / "订单.md").write_text("付款方式：☐现金 ☑银行转账 ☐支票", "utf-8")
    return folder


@pytest.fixture(scope="module")
def documents(folder):
    return Documents.load(folder)


@pytest.mark.parametrize("as_file", [True, False])
@pytest.mark.parametrize(
    ("question", "picks", "expected"),
    [
        ("离职证明由谁开具？", ["4.3.", "人力资源部"], "人力资源部"),
        ("离职证明由谁开具？", ["离职证明", "人力资源部"], "人力资源部"),
        ("竞业限制期限是多久？", ["超过12个月"], "不超过12个月"),
        ("对客户资料有什么规定？", ["带走客户资料"], "不得带走客户资料"),
        ("出差结束后多久提交报销单？", ["30 个"], "30 个自然日"),
        ("发票交至财务部还是行政部？", ["财务部"], "财务部"),
    ],
)
def test_a_span_that_would_mislead_is_mended_or_dropped(
    documents, as_file, question, picks, expected
):
    assert (
        reader_of(*picks).answer(question, documents if as_file else HANDBOOK)[0].text == expected
    )


@pytest.mark.parametrize(
    ("question", "passage", "pick"),
    [
        ("他是什么人？", "他是南非总统。", "总统"),
        ("假期有多少天？", "假期有15天。", "15"),
        ("北京大学在哪里？", "学校在北京。", "北京"),
        ("桥有多长？", "3.5 公里是桥的长度。", "3.5 公里"),
        ("哪一条讲假期？", "第三条 假期有十天。", "第三条"),
    ],
)
def test_a_sound_span_of_a_string_stays(question, passage, pick):
    assert [a.text for a in reader_of(pick, passage[-2]).answer(question, passage)] == [pick]


@pytest.mark.parametrize(
    ("condition", "expected"), [("不满一年", "一个月"), ("一年以上不满三年", "二个月")]
)
def test_the_clause_whose_condition_is_quoted_beats_its_neighbour(documents, condition, expected):
    [answer] = reader_of("六个月", expected).answer(
        f"合同期限{condition}的，试用期多久？", documents
    )
    assert answer.text == expected
    assert answer.heading.endswith("1.1.")
    assert answer.context == HANDBOOK.splitlines()[2]
    assert answer.context[answer.context_offset :].startswith(expected)


@pytest.mark.parametrize(
    ("text", "question", "pick", "expected"),
    [
        ("不满八年的有7天年假，满八年的有16天。", "满八年有几天年假？", "7天", "16天"),
        ("期间为：警告，6个月；记过，9个月。", "记过的期间是多久？", "6个月", "9个月"),
        ("菌落不得超过10^4个。", "菌落最多是多少？", "10", "10^4个"),
        ("库温为-18℃。", "库温是多少？", "18", "-18℃"),
        ("罚款为1万元以上5万元以下。", "罚款多少钱？", "5万元", "1万元以上5万元以下"),
        ("留薪期不超过12个月。", "留薪期是多久？", "12个月", "不超过12个月"),
    ],
)
def test_a_figure_is_the_one_asked_about_and_comes_whole(tmp_path, text, question, pick, expected):
    (tmp_path / "a.txt").write_text(text, "utf-8")
    [answer] = reader_of(pick, expected[-3:]).answer(question, Documents.load(tmp_path))
    assert answer.text == expected


def test_a_clause_that_starts_with_its_subject_is_not_taken_for_a_field(documents):
    assert reader_of("15 天").answer("陪产假是怎样的？", documents)[0].text == "15 天"


def test_one_step_is_no_confident_answer_to_a_question_about_all(tmp_path):
    steps = "报销按以下步骤办理：\n（1）填写报销单；\n（2）上级审批；\n（3）财务付款。"
    (tmp_path / "a.txt").write_text(steps, "utf-8")
    [answer] = reader_of("填写报销单").answer("报销按什么步骤办理？", Documents.load(tmp_path))
    assert (answer.confident, answer.context) == (False, steps)


def test_an_empty_cell_gets_its_row_and_no_other_cells_value(documents):
    reader = Reader(tiny_model(**PLUS))
    assert reader.answer("儿童椅的保修期是多久？", documents, top_k=5) == []
    assert documents.search("儿童椅的保修期是多久？")[0].text.startswith("型号：儿童椅")
    assert reader.answer("办公椅的保修期是多久？", documents)[0].text == "一年"


def test_only_a_ticked_choice_answers(documents):
    answers = reader_of("现金", "支票").answer("付款方式是什么？", documents, top_k=5)
    assert [answer.text for answer in answers] == ["银行转账"]


@pytest.mark.parametrize(
    ("question", "is_figure"),
    [
        ("茶几的材质是什么？", False),
        ("多伦多大学的校训是什么？", False),
        ("几内亚的首都是哪里？", False),
        ("几何课的老师是谁？", False),
        ("多重继承有什么问题？", False),
        ("茶几有几个？", True),
        ("多伦多大学有多大？", True),
        ("今天星期几？", True),
        ("一周上几天班", True),
        ("茶几多重？", True),
    ],
)
def test_cues_match_words_and_not_parts_of_them(question, is_figure):
    cues = Cues(question)
    assert (cues.fit("橡木") < 1) == is_figure
    assert all(word in cues.subject for word in ("茶几", "多伦多大学") if word in question)


def test_runners_up_come_from_other_sentences_and_share_what_chance_is_left(documents):
    reader = reader_of("财务部", "出纳", "纸质", "报销单", "云途商旅")
    answers = reader.answer("报销的发票交到哪里？", documents, top_k=5)
    scores = [answer.score for answer in answers]
    assert len({answer.sentence for answer in answers}) == len(answers) > 1
    assert scores == sorted(scores, reverse=True)
    assert sum(scores) <= 1 + 1e-9


def test_abstaining_withholds_what_is_not_confident(documents):
    reader = reader_of("不得带走客户资料")
    for question, expected in ("茶几的材质是什么？", True), ("员工可以带走客户资料吗？", False):
        [answer] = reader.answer(question, documents)
        assert answer.confident is expected
        assert reader.answer(question, documents, abstain=True) == [answer] * expected
    reader._model.calibration = Calibration(1, 0, 0)
    [answer] = reader.answer("有什么规定？", HANDBOOK)
    for margin, expected in (-0.01, True), (0.01, False):
        reader._model.threshold = answer.score + margin
        assert reader.answer("有什么规定？", HANDBOOK)[0].confident is expected


@pytest.mark.parametrize(
    "content",
    [
        "工牌 员工卡\n老婆\u3000妻子\u3000配偶\nBadge 员工卡\n".encode(),
        "# 人事\r\n\r\n工牌，员工卡，badge,,\r\n老婆、配偶 # 口语\r\n".encode("utf-8-sig"),
        "工牌,胸卡,员工卡,BADGE\n老婆=配偶\n年假,年休假,带薪休假\n".encode("gb18030"),
    ],
    ids=["spaces", "commas", "gb18030"],
)
def test_synonyms_reword_the_question(folder, tmp_path, content):
    (path := tmp_path / "synonyms.txt").write_bytes(content)
    plain, told = Documents.load(folder), Documents.load(folder, synonyms=path)
    for word, clause in ("老婆", "2.1."), ("badge", "1.2."):
        assert plain.search(f"{word}呢？") == []
        assert told.search(f"{word}呢？")[0].text.startswith(clause)
    assert told.search("badger") == []
    reader = Reader(tiny_model(**PLUS))
    for own, other in (told, plain), (Documents(HANDBOOK, synonyms=path), HANDBOOK):
        assert reader.answer("补办工牌要多少钱？", own) == reader.answer(
            "补办员工卡要多少钱？", other
        )


def test_a_faulty_file_of_synonyms_is_named(folder, tmp_path):
    with pytest.raises(InputError, match=r"words\.txt cannot be read"):
        Documents.load(folder, synonyms=(path := tmp_path / "words.txt"))
    path.write_text("工牌 员工卡\n老婆\n", "utf-8")
    with pytest.raises(InputError, match=r"words\.txt, line 2"):
        Documents.load(folder, synonyms=path)


def test_changed_files_are_noticed_even_with_their_size_and_date_kept(tmp_path):
    (path := tmp_path / "a.txt").write_text("台灯售价99元。", "utf-8")
    documents, status = Documents.load(tmp_path), path.stat()
    assert not documents.is_stale()
    while path.stat().st_ctime_ns == status.st_ctime_ns:
        path.write_text("台灯售价88元。", "utf-8")
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert documents.is_stale()
    assert (documents.refreshed()[0], documents[0]) == ("台灯售价88元。", "台灯售价99元。")


ASKED = {
    "新员工的导师由谁指定？": "部门负责人",
    "员工卡遗失了去哪里挂失？": "行政部",
    "请病假要提供什么？": "诊断证明",
    "年假余额在哪里查询？": "考勤系统",
    "纸质发票由谁保管？": "出纳",
    "差旅合作平台是哪家？": "云途商旅",
    "谁开具离职证明？": "人力资源部",
    "出差结束后多久要提交报销单？": "30 个自然日",
    "补办员工卡要多少钱？": "20 元",
    "办公椅多少钱？": "459元",
}
UNANSWERED = ["年终奖什么时候发？", "沙发的售价是多少？", "食堂在哪里？", "公司的法人是谁？"]


def test_a_trained_reader_answers_well_and_a_random_one_does_not(real_data, documents):
    if not (folder := real_data.parent / "models/open").is_dir():
        pytest.skip("needs the reader that build-reader makes, in models/open beside the data")

    def confident_and_right(reader):
        found = reader.answer_many([(question, documents) for question in ASKED])
        return sum(
            best.confident and gold in best.text and len(best.text) <= len(gold) + 5
            for [best], gold in zip(found, ASKED.values(), strict=True)
        )

    trained = Reader.load(folder)
    assert confident_and_right(Reader(tiny_model(**PLUS))) <= 3 < 7 <= confident_and_right(trained)
    assert not any(trained.answer_many([(q, documents) for q in UNANSWERED], abstain=True))
