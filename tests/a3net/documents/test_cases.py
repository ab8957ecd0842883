"""Files as offices save them read as they look."""

import datetime
import io
import lzma
import zipfile

import docx
import openpyxl
import pytest
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.styles import Font

from a3net import InputError
from a3net.documents.blocks import Kind
from a3net.text.encoding import decode
from tests.documents import CASES, read, rows, saved, where


def case(name, notes=None):
    return read(name, (CASES / name).read_bytes(), notes)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("header-near-body.pdf", "不得高于零下十九摄氏度。"),
        ("second-header-line.pdf", "不得高于零下十九摄氏度。"),
        ("footer-with-number.pdf", "工本费为二十五元。"),
        ("watermark.pdf", "工本费为二十五元。"),
        ("table.pdf", "城市类别：省会城市；住宿费（元）：430；市内交通（元）：60"),
        ("table.pdf", "城市类别：直辖市及计划单列市；"),
        ("two-columns.pdf", "一次最多可以借阅图书十五册，借期为四十五天"),
        ("two-columns.pdf", "共有座位三百二十个"),
        ("rotated.pdf", "一次最多可以借阅图书十五册，借期为四十五天"),
        ("slides.pptx", "试用期为四个月。"),
        ("chinese-date.xlsx", "年度预算申报；截止日期：2031年3月16日"),
        ("two-tables.xlsx", "线路：红线；始发站：柳岸小区"),
        ("html-export.xls", "课程：测量学；学分：2；教室：求是楼115"),
        ("percent.xls", "险种：失业；费率：1.5%；生效日期：2031年6月11日"),
        ("empty-fill.xlsx", "物品：订书机；单价：18"),
        ("ticked-box.docx", "付款方式：☐现金 ☑银行转账 ☐支票"),
        ("superscript.docx", "不得超过10^4个"),
        ("articles.docx", "第三条 本办法自公布之日起施行。"),
        ("cut-character.html", "借期为四十五天"),
        ("rowspan.html", "类别：台灯；型号：L2；价格：129元"),
    ],
)
def test_a_case_gives_its_right_text(name, text):
    assert text in case(name).text


def test_a_watermark_is_no_heading():
    assert [b.text for b in case("watermark.pdf").blocks if b.kind == Kind.HEADING] == [""]


def test_a_row_says_which_of_its_cells_are_empty():
    assert [b.empty for b in case("table.pdf").blocks if "省会" in b.text] == [["伙食补助（元）"]]


def test_quoted_text_and_elapsed_hours_in_formats():
    values = [row.rpartition("数值：")[2] for row in rows(case("number-formats.xlsx"))]
    assert values == ["12.5%", "12.3456万", "100元", "36:00"]


def workbook(cells, change=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in cells:
        book.active.append(row)
    change(book.active)
    return saved(book)


MOMENT = datetime.datetime(2031, 3, 16, 14, 5, 9)
SHOWN = [
    (12.5, '0.00"元"', "12.50元"),
    (0.035, "0.0%", "3.5%"),
    (1234.4, "[$¥-804]#,##0", "¥1,234"),
    (10, "000", "010"),
    (0.1 + 0.2, "General", "0.3"),
    (1e-5, "General", "0.00001"),
    (5, 'General"台"', "5台"),
    (2.5, "0", "3"),
    (0.5, "#.##", ".5"),
    (-1234.5, "#,##0.00;(#,##0.00)", "(1,234.50)"),
    (-3, "0;[Red]0", "-3"),
    (-3, '"增"0;"减"0', "减3"),
    (0, '0.0;-0.0;"免费"', "免费"),
    (123456, r'0\.0,"万"', "12.3万"),
    (1234567, '#,##0,"千"', "1,235千"),
    (950, '[>=1000]0.0,"km";0"m"', "950m"),
    (13812345678, "000-0000-0000", "138-1234-5678"),
    (12345, "0.00E+00", "1.23E+04"),
    (2.25, "# ?/?", "2 1/4"),
    ("甲", '@"级"', "甲级"),
    (MOMENT, 'yyyy"年"m"月"', "2031年3月"),
    (MOMENT, "m/d h:mm", "3/16 14:05"),
    (MOMENT, "mm-dd-yy", "2031-03-16"),  # the built-in date, which follows the reader's region
    (MOMENT, "[$-804]aaaa", "星期日"),
    (MOMENT, '上午/下午h"时"mm"分"', "下午2时05分"),
    (MOMENT, r"[$-F800]dddd\,\ mmmm\ dd\,\ yyyy", "2031年3月16日"),
    (MOMENT.time(), "mm:ss", "05:09"),
    (0.0625, '[m]"分钟"', "90分钟"),
]


@pytest.mark.parametrize("epoch", [datetime.datetime(1899, 12, 30), datetime.datetime(1904, 1, 1)])
def test_a_workbook_shows_values_as_excel_does(epoch):
    def change(sheet):
        sheet.title, sheet.parent.epoch = "费用", epoch
        for row, (value, code, _) in enumerate(SHOWN, 1):
            sheet.cell(row, 1, value).number_format = code

    document = read("a.xlsx", workbook([], change))
    assert document.text.split("\n") == ["费用", *(text for _, _, text in SHOWN)]
    assert where(document, "010") == ("费用", None, 4)


def test_a_formula_that_was_never_calculated_is_named():
    notes = []
    assert read("a.xlsx", workbook([["合计", "=1+2"]]), notes).text.strip() == "合计"
    assert ["formulas" in note for note in notes] == [True]


def test_a_cell_keeps_superscripts_and_loses_what_is_struck_out():
    raised = CellRichText("10", TextBlock(InlineFont(vertAlign="superscript"), "9"), "/L")
    struck = CellRichText(TextBlock(InlineFont(strike=True), "80"), "60")
    cells = [["名", "量", "价"], ["甲_x000D_\n乙", raised, struck]]
    assert rows(read("a.xlsx", workbook(cells))) == ["名：甲\n乙；量：10^9/L；价：60"]


def hide(sheet):
    sheet.row_dimensions[2].hidden = sheet.column_dimensions["B"].hidden = True


HIDDEN = [["名", "底价", "售价", "色"], ["停产", 1, 2, "黑"], ["甲", 3, 4, "红"]]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.xlsx", workbook(HIDDEN, hide)),
        ("a.html", "<table><tr><th>名<th hidden>底价<th>售价<th>色<tr style='display:none'><td>停产"
                   "<td>1<tr><td>甲<td hidden>3<td>4<td>红"),
        ("a.html", "<style>@media print{.p{display:none}} .x,.y{display:none}</style><table><col>"
                   "<col class=x><tr><th>名<th>底价<th>售价<th>色<tr class=y><td>停产<tr class=p>"
                   "<td>甲<td>3<td>4<td>红"),
    ],
    ids=["workbook", "cells", "classes"],
)  # fmt: skip
def test_hidden_rows_and_columns_are_not_read(name, content):
    assert rows(read(name, content)) == ["名：甲；售价：4；色：红"]


ONE = [["部门", "事项", "地点"], ["行政部", "印章", "东楼"]]
TWO = [["线路", "始发站", "终点站"], ["红线", "柳岸", "研发园"]]


def embolden(sheet):
    for cell in *sheet[1], *sheet[4]:
        cell.font = Font(bold=True)


@pytest.mark.parametrize(
    "content",
    [
        workbook([*ONE, [], ["班车"], [], *TWO]),
        workbook([["分工表"], *ONE, ["班车安排表"], *TWO]),
        workbook([*ONE, [], *TWO], embolden),
        workbook(
            [["分工", *[None] * 3, "班车"], [*ONE[0], None, *TWO[0]], [*ONE[1], None, *TWO[1]]]
        ),
    ],
    ids=["title", "no gap", "bold", "side by side"],
)
def test_each_table_on_a_sheet_has_its_own_headers(content):
    assert rows(read("a.xlsx", content)) == [
        "部门：行政部；事项：印章；地点：东楼",
        "线路：红线；始发站：柳岸；终点站：研发园",
    ]


def test_groups_of_rows_stay_one_table():
    cells = [ONE[0], ["总部"], ONE[1], [], ["分部"], ["财务部", "报销", "西楼"], ONE[1]]
    assert rows(read("a.xlsx", workbook(cells)))[1] == "部门：财务部；事项：报销；地点：西楼"


def run(text, looks=""):
    return f"<w:r><w:rPr>{looks}</w:rPr><w:t>{text}</w:t></w:r>"


def symbol(font, code):
    return f'<w:r><w:sym w:font="{font}" w:char="{code}"/></w:r>'


def math(tag, **parts):
    inner = "".join(f"<m:{k}><m:r><m:t>{v}</m:t></m:r></m:{k}>" for k, v in parts.items())
    return f"<m:oMath><m:{tag}>{inner}</m:{tag}></m:oMath>"


RAISED = '<w:vertAlign w:val="superscript"/>'
BOX = "<w:r><w:fldChar><w:ffData><w:checkBox><w:checked/></w:checkBox></w:ffData></w:fldChar></w:r>"


@pytest.mark.parametrize(
    ("xml", "text"),
    [
        (symbol("Symbol", "F0B1") + run(5) + symbol("Symbol", "F06D") + run("m"), "±5μm"),
        (symbol("Wingdings", "F0FE") + run("R", '<w:rFonts w:ascii="Wingdings 2"/>') + BOX, "☑☑☑"),
        (run(10) + run("-", RAISED) + run(3, RAISED) + run("克"), "10^-3克"),
        (run("占") + math("f", num=1, den=3), "占1/3"),
        (run(2) + math("f", num=1, den=3), "2 1/3"),
        (math("f", num="a+b", den=2) + run("，") + math("sSup", e=10, sup=4), "(a+b)/2，10^4"),
        (run(80, "<w:strike/>") + run(70, "<w:dstrike/>") + run(6, '<w:strike w:val="0"/>'), "6"),
        (
            f'<c:AlternateContent><c:Choice Requires="new">{run("新")}</c:Choice>'
            f"<c:Fallback>{run('旧')}</c:Fallback></c:AlternateContent>",
            "旧",
        ),
    ],
    ids=lambda value: value[:9],
)
def test_word_reads_as_it_looks(xml, text):
    word = docx.Document()
    word.element.body.insert(0, parse_xml(f'<w:p {nsdecls("w", "m")} xmlns:c="c">{xml}</w:p>'))
    assert read("a.docx", saved(word)).text == text


def test_a_file_embedded_in_word_is_read_in_its_place():
    word = docx.Document()
    word.add_heading("保修", 1)
    part = Part(PackURI("/word/a.html"), "text/html", "<p>三年。".encode(), word.part.package)
    link = word.part.relate_to(part, "urn:relationships/aFChunk")
    word.element.body.insert(1, parse_xml(f'<w:altChunk {nsdecls("w", "r")} r:id="{link}"/>'))
    assert where(read("a.docx", saved(word)), "三年。") == ("保修", None, 2)


@pytest.mark.parametrize("name", ["deck.pptx", "deck.odp"])
def test_slides_have_their_numbers(name):
    document = case(name)
    assert [where(document, text)[:2] for text in ("四个月", "10^4", "名：甲；价：五")] == [
        ("入职", 1),
        ("", 3),
        ("表", 5),
    ]
    assert "隐藏页" not in document.text
    assert "<number>" not in document.text


def test_older_slides_keep_superscripts_and_lose_hidden_slides():
    lines = read("a.ppt", lzma.decompress((CASES / "deck.ppt.xz").read_bytes())).text.split("\n")
    assert {"共10^6", "无标题10^4", "重2kg", "x 5^-3 H2", "表"} <= {*lines}  # kg is in italics
    assert "隐藏页" not in lines


@pytest.mark.parametrize("name", ["lists.doc", "lists.odt"])
def test_lists_keep_their_own_numerals_and_italics_are_no_superscripts(name):
    _, *items, last = case(name).text.split("\n")
    labels = ["一、", "（一）", "（二）", "1.", "（1）", "二、", "（一）"]
    assert [item.split()[0] for item in items] == labels
    assert last == "菌落不超过10^4个，重2kg，价格60元，新规。"


def test_an_e_book_keeps_superscripts():
    page = (
        '<html xmlns="http://www.w3.org/1999/xhtml"><head><style>.up{vertical-align:super}</style>'
        '</head><body><p>10<sup>4</sup>，10<span class="up">5</span>，2<i>kg</i></p></body></html>'
    )
    with zipfile.ZipFile(file := io.BytesIO(), "w") as book:
        book.writestr("mimetype", "application/epub+zip")
        book.writestr("META-INF/container.xml", '<container><rootfile full-path="a"/></container>')
        book.writestr("a", '<package><manifest><item id="p" href="p.xhtml"/></manifest>'
                           '<spine><itemref idref="p"/></spine></package>')  # fmt: skip
        book.writestr("p.xhtml", page)
    assert read("a.epub", file.getvalue()).text == "10^4，10^5，2kg"


@pytest.mark.parametrize("name", ["older.doc", "older.odt", "older.rtf"])
def test_other_word_processors_files(name):
    document = case(name)
    assert "菌落不超过10^4个，误差±5μm。" in document.text  # without struck-out and hidden text
    assert rows(document) == ["地区：省会；住宿：430；交通：60"]
    assert where(document, "菌落")[0].startswith("考勤")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.xls", "名\t价\t色\r\n甲\t5\t红\r\n".encode("utf-16")),
        ("a.xls", workbook([["名", "价", "色"], ["甲", 5, "红"]])),
        ("a.doc", "<html><table><tr><td>名<td>价<td>色<tr><td>甲<td>5<td>红"),
        ("a.doc", "MIME-Version: 1.0\nContent-Type: text/html; charset=utf-8\n\n"
                  "<table><tr><td>名<td>价<td>色<tr><td>甲<td>5<td>红"),
    ],
    ids=["tsv", "xlsx", "html", "mht"],
)  # fmt: skip
def test_an_office_file_is_read_as_what_it_is(name, content):
    assert rows(read(name, content)) == ["名：甲；价：5；色：红"]


def test_a_zip_of_something_else_is_refused():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("a", "a,b")
    with pytest.raises(InputError, match=r"no \.xlsx file"):
        read("a.xlsx", file.getvalue())


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("<script>\nvar a = 1 < 2;\n\nb()</script>\n<style>p {}</style>\n\n正文", "正文"),
        ("用 `<script>a</script>` 或 <select> 写", "用 <script>a</script> 或 写"),
        ("**注意：**保修**“一年”**，~~旧价：~~*50%*起 `a：**b`", "注意：保修“一年”，50%起 a：**b"),
        ("3. 甲\n4. 乙\n    1. 丙\n\n- [x] 丁", "3. 甲\n4. 乙\n1. 丙\n☑ 丁"),
    ],
)
def test_markdown_reads_as_it_is_shown(source, text):
    assert read("a.md", source).text == text


@pytest.mark.parametrize("saved_as", ["gbk", "utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ["学习", "保修期为三年。"])
def test_a_named_encoding_spoils_no_unicode_file(saved_as, text):
    assert decode(text.encode(saved_as), "a.txt", "gbk") == text
