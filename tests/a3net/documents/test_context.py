from dataclasses import astuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

from a3net import Documents, InputError
from a3net.documents.blocks import Document
from a3net.documents.context import LONGEST, context_of
from a3net.documents.markdown import read_markdown
from a3net.documents.plain import read_plain

RETURNS = [
    "第二条 顾客可以在七日内退货，但下列商品除外:",
    "（一）定做的；",
    "（二）鲜活易腐的。",
    "运费由顾客承担。",
]
RULES = "\n\n".join(["# 退货规则", "第一条 本规则适用于网店。", *RETURNS, "第三条 发票另寄。"])


def shown(document, word):
    start = document.text.index(word)
    return context_of(document, start, start + len(word)).text


@pytest.mark.parametrize("word", ["七日内", "鲜活易腐", "运费"])
def test_any_part_of_a_clause_comes_with_its_number_and_its_list(word):
    assert shown(read_markdown(RULES), word) == "\n".join(RETURNS)


def test_a_row_comes_whole_after_its_lead_in_and_a_bare_list_with_its_items():
    page = "# 价格\n\n单位：元\n\n|型号|售价|\n|-|-|\n|台灯|99|\n|烤箱|399|\n\n"
    page += "# 参数\n\n- 甲\n- 乙\n\n完。"
    document = read_markdown(page)
    assert shown(document, "399") == "单位：元\n…\n型号：烤箱；售价：399"
    assert shown(document, "乙") == "甲\n乙"


def test_a_heading_comes_with_its_text_and_leads_in_if_it_ends_in_a_colon():
    page = "# 报销\n\n## 步骤如下：\n\n- 填单\n- 审批\n\n## 能开发票吗？\n\n可以。"
    assert shown(read_markdown(page), "审批") == "步骤如下：\n填单\n审批"
    assert shown(read_markdown(page), "发票") == "能开发票吗？\n可以。"


def test_a_long_list_keeps_its_lead_in_and_shows_that_it_is_cut():
    items = [f"（{n}）第{n}类物品及其配件、包装和说明书；" for n in range(1, 100)]
    document = read_plain("\n".join(["下列物品不得寄递：", *items]))
    assert shown(document, "第50类").startswith(f"下列物品不得寄递：\n…\n{items[49]}")
    opening = shown(document, "不得寄递")
    assert opening.startswith(f"下列物品不得寄递：\n{items[0]}\n{items[1]}")
    assert opening.endswith("；…")


PIECES = [
    "\n",
    "\n\n",
    "\n# ",
    "\n- ",
    "\n  - ",
    "：\n",
    "\n第一条 ",
    "\n（一）",
    "\n1.1. ",
    "\n1.2. ",
]
PIECES += ["\n\n|天|地|\n|-|-|\n|", "|", "甲乙。", " ", "𠮷" * 250, "丙丁戊己。" * 70]


@pytest.mark.parametrize("read", [Document.from_string, read_plain, read_markdown])
@given(text=st.lists(st.sampled_from(PIECES), max_size=30).map("".join), at=st.floats(0, 1))
def test_a_context_holds_its_span_where_it_says(read, text, at):
    document = read(text)
    if places := [n for n, character in enumerate(document.text) if not character.isspace()]:
        place = places[int(at * (len(places) - 1))]
        own, start, end, offset = context_of(document, place, place + 1)
        assert start <= place < end
        assert own[offset:].removesuffix("…") == document.text[start:end]
        assert end - start <= 3 * LONGEST or document.blocks[document.block_at(place)].cells


def test_search_gives_the_nearest_clauses_once_each(tmp_path):
    (tmp_path / "a.md").write_text(RULES, "utf-8")
    documents = Documents.load(tmp_path)
    best, *others = documents.search("鲜活的商品能退货吗？")
    place = str(tmp_path / "a.md"), None, 5
    assert astuple(best)[:5] == ("\n".join(RETURNS), "退货规则 > 第二条", *place)
    assert not any("鲜活" in other.text for other in others)
    assert len(documents.search("网店退货的发票", top_k=9)) == 3
    assert documents.search("zebra") == documents.search("？") == Documents([]).search("谁") == []
    [found] = Documents(["今天下雨。", "发票另寄。"]).search("发票怎么给？")
    assert (found.text, found.passage, found.document) == ("发票另寄。", 1, None)
    for question, top_k in (" ", 1), ("退货", 0):
        with pytest.raises(InputError):
            documents.search(question, top_k)
