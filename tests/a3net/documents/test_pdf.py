import base64
import io
import zlib

import pypdf
import pytest
from pypdf._codecs._codecs import LzwCodec

from a3net import InputError
from a3net.documents import limits
from tests.documents import read, rows, where

# F is Chinese, with Latin letters half as wide. X has no map to Unicode.
FONTS = """/F << /Subtype /Type0 /BaseFont /STSong-Light /Encoding /UniGB-UCS2-H /DescendantFonts [
    << /Subtype /CIDFontType0 /BaseFont /STSong-Light /W [1 95 500]
       /CIDSystemInfo << /Registry (Adobe) /Ordering (GB1) /Supplement 2 >> >>] >>
/X << /Subtype /Type0 /BaseFont /X /Encoding /Identity-H
      /DescendantFonts [<< /Subtype /CIDFontType2 /BaseFont /X >>] >>"""


def text(x, y, string, size=10, font="F"):
    """`y` is from the top."""
    return f"BT /{font} {size} Tf {x} {800 - y} Td <{string.encode('utf-16-be').hex()}> Tj ET "


def lines(y, *strings, x=50):
    return "".join(text(x, y + 14 * n, string) for n, string in enumerate(strings))


def table(y, cells, rules="both"):
    """Columns have room for nine characters."""
    drawn = ""
    for row in cells:
        parts = [[cell[n : n + 9] for n in range(0, len(cell), 9)] for cell in row]
        height = 14 * max(map(len, parts)) + 8
        for n, part in enumerate(parts):
            drawn += lines(y + 14, *part, x=55 + 110 * n)
            box = f"{50 + 110 * n} {800 - y - height} 110"
            drawn += {"both": f"{box} {height} re S ", "across": f"{box} .5 re f ", "none": ""}[
                rules
            ]
        y += height
    return drawn


def pdf(*pages, page="", catalog="", more=(), filters=""):
    """A page is its content, or None if that is missing. The objects in `more` count from 3."""
    first = 3 + len(more)
    kids = " ".join(f"{first + 2 * n} 0 R" for n in range(len(pages)))
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {catalog} >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        *more,
    ]
    for content in pages:
        described = f"""<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 800] {page}
            /Resources << /Font << {FONTS} >> >> /Contents {len(objects) + 2} 0 R >>"""
        stream = f"<< /Length {len(content or '')} {filters} >>\nstream\n{content}\nendstream"
        objects += ["null" if content is None else described, stream]
    out, places = "%PDF-1.4\n", ""
    for number, body in enumerate(objects, 1):
        places += f"{len(out):010} 00000 n \n"
        out += f"{number} 0 obj\n{body}\nendobj\n"
    size = len(objects) + 1
    out += f"xref\n0 {size}\n0000000000 65535 f \n{places}trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{len(out)}\n%%EOF"  # noqa: E501
    return out.encode("latin-1")


FIRST, SECOND = "冷冻区的货物应当离墙堆放，其温度不得高于零下", "十九摄氏度。"


@pytest.mark.parametrize(
    "extra",
    [
        lambda n: text(50, 40, "仓储手册") + text(290, 770, f"- {n} -"),
        lambda n: text(50, 770, f"内部资料，请勿外传。 第 {n} 页 共 2 页"),
        lambda n: table(20, [["柏川食品", "编号 A-7"], ["仓储手册", f"第{n}页"]]),
        lambda n: text(50, 30, f"{'总则' if n == 1 else '细则'}", size=8),
        lambda n: "0.85 g " + text(100, 400, "内部资料", size=60),
        lambda n: "".join(f"q .8 .6 -.6 .8 {x} 0 cm {text(300, 600, '张三')} Q " for x in (0, 90)),
        lambda n: "q 0 1 -1 0 600 300 cm " + text(0, 770, "装订线") + "Q",
        lambda n: text(50, 730, "注：以库内温度计为准。", size=8) * (n == 1),
    ],
)
def test_what_stands_in_the_margins_or_behind_the_text_cuts_no_sentence(extra):
    one, two = lines(690, "各库区每天巡查两次。", FIRST), lines(110, SECOND, "冷藏区另行规定。")
    document = read("a.pdf", pdf(one + extra(1), two + extra(2)))
    body = [block.text for block in document.blocks if block.text and not block.is_aside]
    assert body == ["各库区每天巡查两次。", FIRST + SECOND, "冷藏区另行规定。"]
    assert where(document, SECOND)[:2] == ("", 2)


HEADER = ["城市", "住宿", "伙食", "备注"]
CELLS = [
    ["直辖市及计划单列市的城区", "520", "120", ""],
    ["省会", "430", "", "须经部门负责人书面批准"],
    ["县城", "330", "90", "凭票"],
    ["乡镇", "", "60", ""],
]
ROWS = ["；".join(f"{h}：{c}" for h, c in zip(HEADER, row, strict=True) if c) for row in CELLS]


@pytest.mark.parametrize("rules", ["both", "across", "none"])
@pytest.mark.parametrize("again", [[], [HEADER]])
def test_a_table_keeps_its_headers_across_pages_with_wrapped_and_empty_cells(rules, again):
    one = lines(600, "5. 差旅", "5.1 标准") + table(640, [HEADER, *CELLS[:2]], rules)
    two = table(80, [*again, *CELLS[2:]], rules) + lines(200, "5.2 其余费用自理。")
    document = read("a.pdf", pdf(*(text(50, 40, "员工手册") + page for page in (one, two))))
    assert rows(document) == ROWS
    assert [where(document, s)[:2] for s in ("430", "330", "自理")] == [
        ("5. 差旅 > 5.1 标准", 1),
        ("5. 差旅 > 5.1 标准", 2),
        ("5. 差旅 > 5.2", 2),
    ]


def test_a_row_that_a_page_cuts_is_one_row():
    one = table(700, [HEADER, [*CELLS[1][:3], "须经部门负责人书面"]])
    assert rows(read("a.pdf", pdf(one, table(80, [["", "", "", "批准"], CELLS[2]])))) == ROWS[1:3]


def test_a_list_with_hanging_numbers_is_no_table():
    items = ["带齐证件", "填写表格", "领取工牌"]
    page = lines(100, "1.", "2.", "3.") + lines(100, *items, x=80)
    assert read("a.pdf", pdf(page)).text == "1. 带齐证件\n2. 填写表格\n3. 领取工牌"


@pytest.mark.parametrize("by_rows", [False, True])
@pytest.mark.parametrize(
    ("turn", "rotate"), [("", 0), ("0 1 -1 0 800 0 cm ", 90), ("-1 0 0 -1 600 800 cm ", 180)]
)
def test_columns_are_read_in_order_on_a_turned_page_too(by_rows, turn, rotate):
    prose = "读者凭有效证件办理借书证，每张借书证可以借阅图书十五册，借期为四十五天，到期前可以续借一次，逾期未还的图书，按每天两角收取滞纳金。"  # noqa: E501
    parts = [(50 + n // 3 * 140, 300 + n % 3 * 14, prose[11 * n : 11 * n + 11]) for n in range(6)]
    drawn = (text(*part) for part in (sorted(parts, key=lambda p: p[1]) if by_rows else parts))
    page = turn + text(130, 270, "青岚图书馆借阅须知", 16) + "".join(drawn)
    document = read("a.pdf", pdf(page, page=f"/Rotate {rotate}"))
    assert document.text == f"青岚图书馆借阅须知\n{prose}"


def test_a_number_stays_with_the_long_clause_beside_which_it_hangs():
    clauses = [
        text(50, y, n) + lines(y, *[FIRST] * 7, SECOND, x=90)
        for n, y in [("5.1", 99), ("5.2", 220)]
    ]
    assert read("a.pdf", pdf("".join(clauses))).text.split("\n") == [
        f"{number} {FIRST * 7}{SECOND}" for number in ("5.1", "5.2")
    ]


def test_an_indented_paragraph_goes_on_after_a_sentence_that_fills_its_line():
    page = text(70, 100, FIRST + "。") + lines(114, "但解冻时除外。") + text(70, 128, SECOND)
    assert read("a.pdf", pdf(page)).text == f"{FIRST}。但解冻时除外。\n{SECOND}"


def test_vertical_text_is_read_downwards_from_the_right():
    page = "".join(
        text(500 - 14 * (n // 12), 300 + 10 * (n % 12), c) for n, c in enumerate(FIRST + SECOND)
    )
    assert read("a.pdf", pdf(page)).text == FIRST + SECOND


def test_lone_characters_are_read_whatever_fonts_the_machine_has():
    """A machine's stand-in for F often lacks either the Chinese characters or the digits."""
    places = zip("不得超过45天。", [50, 60, 70, 80, 90, 95, 100, 110], strict=True)
    page = "".join(text(x, 100, character) for character, x in places)
    assert read("a.pdf", pdf(page)).text == "不得超过45天。"


def test_a_superscript_stays_apart_from_its_number():
    page = text(50, 100, "不超过10") + text(90, 96, "4", size=7) + text(93.5, 100, "个。")
    assert read("a.pdf", pdf(page)).text == "不超过10^4个。"


@pytest.mark.parametrize(
    ("rule", "shown"),
    [
        ("80 703 10 .5 re f", "价格为 60元。"),
        ("80 702 m 90 702 l 80 704 m 90 704 l S", "价格为 60元。"),
        ("80 698 10 .5 re f", "价格为8060元。"),
        ("20 703 400 .5 re f", "价格为8060元。"),
        ("80 703 10 30 re S", "价格为8060元。"),
    ],
    ids=["struck", "twice", "underlined", "a chart's line", "a frame's edge"],
)
def test_struck_out_text_is_not_read(rule, shown):
    assert read("a.pdf", pdf(text(50, 100, "价格为8060元。") + rule)).text == shown


def test_filled_fields_stand_beside_their_labels():
    value = ("\ufeff张三").encode("utf-16-be").hex()
    fields = [
        f"<< /Subtype /Widget /FT /Tx /T (a) /V <{value}> /Rect [82 696 200 712] >>",
        "<< /Subtype /Widget /FT /Btn /T (b) /V /Yes /AS /Yes /AP << /N << /Yes 9 0 R >> >>"
        " /Rect [82 668 92 678] >>",
    ]
    content = pdf(
        text(50, 100, "姓名：") + text(50, 130, "同意："),
        page="/Annots [3 0 R 4 0 R]",
        catalog="/AcroForm << /Fields [3 0 R 4 0 R] >>",
        more=fields,
    )
    assert read("a.pdf", content).text == "姓名：张三\n同意：☑"


def test_a_bad_page_is_named_and_the_others_are_read():
    notes = []
    document = read("a.pdf", pdf(lines(100, "第一页。"), None, lines(100, "第三页。")), notes)
    assert (document.text, notes) == ("第一页。\n第三页。", ["a.pdf is damaged on page 2."])


def test_text_that_cannot_be_decoded_is_named_if_it_matters():
    garbage, notes = text(50, 700, "鼎湖", font="X"), []
    assert read("a.pdf", pdf(lines(200, "正文。"), garbage), notes).text == "正文。"
    assert ["a.pdf" in note and "page 2" in note for note in notes] == [True]
    assert (
        "第29行"
        in read("a.pdf", pdf(lines(99, *(f"第{n}行{FIRST}" for n in range(30))) + garbage)).text
    )
    with pytest.raises(InputError, match="cannot be decoded"):
        read("a.pdf", pdf(garbage))


@pytest.mark.parametrize(("size", "count"), [(40, 0), (600, 1)])
def test_a_scanned_page_is_named_and_a_logo_is_not(size, count):
    image, notes = f"{size} 0 0 {size} 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI", []
    read("a.pdf", pdf(lines(100, "正文。"), image), notes)
    assert sum("only images on page 2" in note for note in notes) == len(notes) == count


def encrypted(content, password=""):
    writer = pypdf.PdfWriter(io.BytesIO(content), incremental=False)
    writer.encrypt(password, "owner", algorithm="RC4-128")
    writer.write(file := io.BytesIO())
    return file.getvalue()


PACKINGS = {
    "/FlateDecode": zlib.compress,
    "[/ASCII85Decode /FlateDecode]": lambda data: base64.a85encode(zlib.compress(data)) + b"~>",
    "[/AHx /Fl /Fl]": lambda data: zlib.compress(zlib.compress(data)).hex().encode() + b">",
    "/LZWDecode": lambda data: LzwCodec().encode(data),
}


@pytest.mark.parametrize("filters", PACKINGS)
@pytest.mark.parametrize("lock", [bytes, encrypted])
def test_the_limit_on_unpacking_holds_however_a_stream_is_packed(monkeypatch, filters, lock):
    stream = PACKINGS[filters](lines(100, "正文。").encode() + b" " * 300_000)
    content = lock(pdf(stream.decode("latin-1"), filters=f"/Filter {filters}"))
    assert read("a.pdf", content).text == "正文。"
    monkeypatch.setattr(limits, "UNPACKED", 290_000)
    with pytest.raises(InputError, match="limit"):
        read("a.pdf", content)


def test_a_password_is_named():
    with pytest.raises(InputError, match="locked with a password"):
        read("a.pdf", encrypted(pdf(lines(100, "正文。")), "secret"))
