import io
import zipfile

import docx
import openpyxl
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from a3net import InputError
from tests.documents import CASES, read, rows, saved, where


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("tracked-changes.docx", "保修期为三十六个月。\n售后服务由临川维修站负责"),
        ("wrapped-runs.docx", "于2011年6月8日通车，全长940米。\n养护单位是云溪路桥公司"),
        ("numbering.docx", "第一条 读者凭证入馆。\n第二条 每人每次可借五册。\n第三条 逾期"),
        ("table-repeated-cells.docx", "产品：烤箱；保修期：一年；产地：佛山"),
        ("radicals.pdf", "白石山高一千八百米。青龙山高九百米。黄风山高二千一百米。"),
        ("cid-font-garbage.pdf", "松岭水库建成于一九七二年。"),
        ("line-wraps.pdf", "建筑师欧阳明远设计"),
        ("page-break.pdf", "开馆时间是1958年5月"),
    ],
)
def test_no_text_is_lost(name, text):
    assert text in read(name, (CASES / name).read_bytes()).text


def test_a_sentence_that_crosses_pages_has_both():
    document = read("a.pdf", (CASES / "page-break.pdf").read_bytes())
    assert [where(document, text)[1] for text in ("开馆时间", "1958")] == [1, 2]


MARKDOWN = """---
title: 手册
summary: 摘要
---

## 烤箱 {#oven}

详见[**保修**条款](https://example.com/a "提示")[^1]，容量
1~2 升，重 3~4 千克。

- 配件：
    - 烤盘

```sh
# 不是标题
bake --now
```

<table>

<tr><th>型号</th><th>功率</th><th>色</th></tr>

<tr><td>甲</td><td>九百瓦</td><td>白</td></tr>
</table>

[^1]: 脚注
"""


def test_markdown_keeps_its_structure_and_lines_and_loses_its_syntax():
    document = read("a.md", MARKDOWN)
    assert document.text.startswith(
        "烤箱\n详见保修条款，容量\n1~2 升，重 3~4 千克。\n配件：\n烤盘\n"
    )
    lines = {"条款": 8, "3~4": 9, "烤盘": 12, "bake": 16, "九百瓦": 23, "脚注": 26}
    assert {text: where(document, text) for text in lines} == {
        text: ("手册 > 烤箱", None, line) for text, line in lines.items()
    }
    above = document.above(document.block_at(document.text.index("烤盘")))
    assert [document.blocks[number].text for number in above] == ["烤箱", "配件："]


def test_a_page_is_read_as_a_browser_shows_it():
    page = """<meta charset=gb2312><title>说明</title><style>p{}</style><nav><a>首页</a></nav>
        <h2>冰箱</h2><p>由欧阳
        明远设计 &amp; <b>made</b> in
        China<script>"<p>脚本"</script><p>旧<del>值</del>10<sup>3</sup><br>次行</html><li>之后"""
    document = read("a.html", page.encode("gb18030"))
    assert document.text == "冰箱\n由欧阳明远设计 & made in China\n旧10^3\n次行\n之后"
    assert where(document, "明远") == ("说明 > 冰箱", None, 3)
    assert read("a.html", "<div>" * 5000 + "深处").text == "深处"


MENU = "".join(f"<li><a href=/{n}>栏目{n}</a>" for n in range(4))
DATELINE = "<div>发布时间：2024-01-02</div>"
BODY = "<p><b>一、总则</b><p>保修期为三年。"
BODY += "<table><tr><td>型号<td>产地<td>色<tr><td>甲<td>佛山<td>白</table>"


@pytest.mark.parametrize(
    "page",
    [
        f"<title>保修条款-网站</title><ul>{MENU}</ul><h1>保修条款</h1>{BODY}",
        f"<h2>公告</h2><ul>{MENU}</ul><div class=art_title>保修条款</div>{BODY}",
        f"<ul>{MENU}</ul><div>保修条款</div>{DATELINE}{BODY}",
        f"<p><span style='font-weight: bold'>保修</span><strong>条款</strong>{BODY}",
        f"<h1>保修条款</h1><aside><h1>广告</h1>买一送一。</aside>{BODY}",
        f"<div><nav>{MENU}</div><h1>保修<span hidden>旧</span><ruby>条<rt>t</ruby>款</h1>{BODY}",
        f"<table><tr><td><ul>{MENU}</ul><td><b>保修条款</b>{BODY}<tr><td>版权<td>备案</table>",
    ],
)
def test_an_article_has_its_title_however_the_site_lays_it_out(page):
    document = read("a.html", page)
    assert [where(document, text)[0] for text in ("三年", "佛山")] == ["保修条款 > 一、总则"] * 2
    assert rows(document) == ["型号：甲；产地：佛山；色：白"]
    assert not any("栏目" in block.text and not block.is_aside for block in document.blocks)


def test_a_nested_table_stands_under_its_row_and_a_folded_one_is_unfolded():
    inner = "<table><tr><th>色<th>量<th>色<th>量<tr><td>红<td>1<td>蓝<td>2</table>"
    document = read("a.html", f"<table><tr><th>型号<th>产地<th>存<tr><td>甲<td>佛山<td>{inner}")
    assert rows(document) == ["型号：甲；产地：佛山", "色：红；量：1", "色：蓝；量：2"]
    assert where(document, "蓝")[0] == "甲 佛山"


def test_a_table_keeps_its_title_its_unit_and_each_group():
    document = read("a.csv", "价目表,,\n,,单位：元\n名,批发,零售\n灯,,\n甲,1,2\n炉,,\n乙,3,4")
    assert [where(document, row)[0] for row in "甲乙"] == [
        f"价目表 > 单位：元 > {group}" for group in "灯炉"
    ]


def as_html():
    return """<table><tr><td colspan=3>价目表<tr><td rowspan=2>型号<td colspan=2>价格
        <tr><td>批发<td>零售<tr><td>甲<td rowspan=2>10<td>12<tr><td>乙<td>15</table>"""


GRID = [
    ["价目表", "", ""],
    ["型号", "价格", ""],
    ["", "批发", "零售"],
    ["甲", 10, 12],
    ["乙", "", 15],
]
MERGED = [(0, 0, 0, 2), (1, 0, 2, 0), (1, 1, 1, 2), (3, 1, 4, 1)]


def as_docx():
    word = docx.Document()
    table = word.add_table(5, 3)
    for top, left, bottom, right in MERGED:
        table.cell(top, left).merge(table.cell(bottom, right))
    for top, row in enumerate(GRID):
        for left, value in enumerate(row):
            if value:
                table.cell(top, left).text = str(value)
    return saved(word)


def as_xlsx():
    book = openpyxl.Workbook()
    for row in GRID:
        book.active.append(row)
    for top, left, bottom, right in MERGED:
        book.active.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
    return saved(book)


def as_csv():
    return "价目表;;\r\n型号;价格;\r\n;批发;零售\r\n甲;10;12\r\n\r\n乙;10;15\r\n"


def as_md():
    return "# 价目表\n|型号|价格||\n|-|-|-|\n||批发|零售|\n|甲|10|12|\n|乙|10|15|"


@pytest.mark.parametrize("write", [as_html, as_docx, as_xlsx, as_csv, as_md])
def test_a_table_with_merged_cells_and_two_header_rows_is_the_same_in_every_format(write):
    document = read(write.__name__.replace("_", "."), write())
    assert rows(document) == [
        "型号：甲；价格 批发：10；价格 零售：12",
        "型号：乙；价格 批发：10；价格 零售：15",
    ]
    assert where(document, "15")[0] == "价目表"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.html", "<table><tr><th>姓名<td>张三<th>年龄<td>30<tr><th>籍贯<td colspan=3>北京"),
        ("a.csv", "姓名,张三,年龄,30\n籍贯,北京,,"),
    ],
)
def test_in_a_form_each_value_has_the_label_beside_it(name, content):
    assert rows(read(name, content)) == ["姓名：张三；年龄：30", "籍贯：北京"]


def test_a_form_is_known_by_figures_and_words_under_each_other():
    form = "姓名,张三,性别,男\n生日,1月2日,职称,教授\n籍贯,北京,电话,8251"
    assert rows(read("a.csv", form))[1] == "生日：1月2日；职称：教授"


@pytest.mark.parametrize(
    ("name", "content", "last"),
    [
        ("a.csv", "类,名,价\n灯,甲,1\n,乙,2", "类：灯；名：乙；价：2"),
        ("a.csv", "名,产地,价\n甲,佛山,1\n乙,同上,2", "名：乙；产地：佛山；价：2"),
        ("a.csv", "名,价,价\n名,批,零\n甲,1,2", "名：甲；价 批：1；价 零：2"),
        ("a.csv", "货,价,\n名,批,零\n甲,1,2", "货 名：甲；价 批：1；价 零：2"),
        ("a.csv", "名,长,宽\n甲,1,2\n炉,,\n名,瓦,升\n乙,3,4", "名：乙；瓦：3；升：4"),
        ("a.html", "<table><tr><th>名<th>长<th>宽<tr><th>甲<th>1<th>2", "名：甲；长：1；宽：2"),
        ("a.html", "<table><tr><td colspan=2>名<td>色<tr><td>灯<td>甲<td>红<tr><td>炉<td>乙<td>蓝",
         "名：炉；名：乙；色：蓝"),
    ],
)  # fmt: skip
def test_a_table_as_people_type_it_has_the_headers_that_they_mean(name, content, last):
    assert rows(read(name, content))[-1] == last


def test_a_caption_stands_over_its_table_alone():
    page = (
        "<p class=title>表 1 价目</p><table><tr><th>名<th>价<tr><td>甲<td>五</table><p>其余另议。"
    )
    assert [where(read("a.html", page), text)[0] for text in ("五", "其余")] == ["表 1 价目", ""]


def test_a_stray_quote_swallows_no_row():
    assert rows(read("a.tsv", '名\t尺寸\t色\n甲\t"5寸\t红\n乙\t6寸\t蓝\n'))[1].startswith("名：乙")


def test_word_numbers_nested_lists_and_reads_text_boxes_once():
    word = docx.Document()
    levels = "".join(
        f'<w:lvl w:ilvl="{n}"><w:start w:val="{start}"/><w:numFmt w:val="{style}"/>'
        f'<w:lvlText w:val="{text}"/></w:lvl>'
        for n, (start, style, text) in enumerate(
            [(109, "chineseCountingThousand", "第%1条"), (1, "lowerLetter", "(%2)")]
        )
    )
    for xml in (
        f'<w:abstractNum {nsdecls("w")} w:abstractNumId="90">{levels}</w:abstractNum>',
        f'<w:num {nsdecls("w")} w:numId="90"><w:abstractNumId w:val="90"/></w:num>',
    ):
        word.part.numbering_part.element.append(parse_xml(xml))
    word.add_heading("借阅", 1)
    for depth in 0, 1, 1, 0, 1:
        numbering = word.add_paragraph("文。")._p.get_or_add_pPr().get_or_add_numPr()
        numbering.get_or_add_numId().val, numbering.get_or_add_ilvl().val = 90, depth
    box = "<w:txbxContent><w:p><w:r><w:t>框内</w:t></w:r></w:p></w:txbxContent>"
    both = f"<c:Choice>{box}</c:Choice><c:Fallback>{box}</c:Fallback>"
    xml = f'<w:r {nsdecls("w")} xmlns:c="c"><c:AlternateContent>{both}</c:AlternateContent></w:r>'
    word.add_paragraph("框外")._p.append(parse_xml(xml))
    word.sections[0].footer.paragraphs[0].text = "页脚"
    document = read("a.docx", saved(word))
    labels = ["第一百零九条", "(a)", "(b)", "第一百一十条", "(a)"]
    assert document.text.split() == [
        "借阅",
        *(word for label in labels for word in (label, "文。")),
        *("框外", "框内", "页脚"),
    ]
    assert where(document, "(b)") == ("借阅 > 第一百零九条 > (b)", None, 4)


def packed():
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", bytes(21_000_000))
    return file.getvalue()


def far_cell():
    book = openpyxl.Workbook()
    book.active["XFD1000000"] = 1
    return saved(book)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.docx", packed),
        ("a.xlsx", packed),
        ("a.xlsx", far_cell),
        ("a.pptx", packed),
        ("a.odt", packed),
        ("a.csv", lambda: "a,b,c\n" * 700_000),
        ("a.md", lambda: "|a" * 1000 + "\n" + "|-" * 1000 + "\n" + "|1\n" * 2001),
        ("a.html", lambda: "<table>" + "<td>" * 2_000_001),
        ("a.html", lambda: "<table><tr><td colspan=1000 rowspan=9999>x" + "<tr>" * 3000),
        (
            "a.html",
            lambda: f"<table><tr><th>a<th>b<tr><td rowspan=999>{'x' * 30_000}" + "<tr><td>1" * 998,
        ),
    ],
)
def test_a_file_that_unpacks_to_far_more_than_its_size_is_refused(name, write):
    with pytest.raises(InputError, match=f"{name} .*limit"):
        read(name, write())
